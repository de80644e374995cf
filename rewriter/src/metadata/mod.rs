//! ECMA-335 metadata.
