//! What running a method can do besides giving its result.
