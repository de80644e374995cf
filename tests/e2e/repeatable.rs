//! The same inputs give the same bytes, and a failed run loses nothing.
