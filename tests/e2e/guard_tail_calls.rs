//! The `guard-tail-calls` pass.
