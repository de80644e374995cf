//! The `lift-closures` pass.
