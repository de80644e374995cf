//! Code that is excluded stays as it was.
