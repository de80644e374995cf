//! Puts a callee's code in place of a call.
