//! Generic equality, order and hashing.
