//! `verify --run`.
