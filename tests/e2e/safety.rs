//! Deep recursion, lazy walks and closure traps survive weaving.
