//! Folds what is known, and drops what is unused.
