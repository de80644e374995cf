//! Changes what a function takes and returns.
