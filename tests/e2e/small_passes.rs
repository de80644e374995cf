//! The `expand-invoke`, `native-int` and `merge-returns` passes.
