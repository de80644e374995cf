//! Replaces an object by its fields.
