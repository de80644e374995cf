//! The F# compiler, woven, still compiles to the same bytes.
