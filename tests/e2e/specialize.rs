//! The `specialize` pass.
