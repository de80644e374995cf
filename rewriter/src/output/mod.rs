//! Turns an edited assembly into files.
