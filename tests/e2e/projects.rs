//! The commands, given a project, a solution or folders.
