//! The `init` command.
