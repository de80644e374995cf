//! One assembly, from file to file.
