//! Checks that one assembly is a sound rewrite of another.
