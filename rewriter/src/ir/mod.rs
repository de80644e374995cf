//! The one form of code that passes work on.
