//! The `strip-tail` pass.
