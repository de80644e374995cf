//! Read-only facts about a program.
