//! Generated programs agree before and after.
