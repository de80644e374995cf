//! Method bodies.
