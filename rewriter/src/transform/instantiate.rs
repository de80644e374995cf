//! Fills in a function's type arguments.
