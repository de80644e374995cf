//! The `fuse-tail-loops` pass.
