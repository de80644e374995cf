//! Ordinary programs that careless weaving breaks.
