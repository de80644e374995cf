//! Strong names.
