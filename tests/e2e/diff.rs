//! The `diff` command.
