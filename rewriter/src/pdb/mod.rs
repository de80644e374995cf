//! Portable PDBs.
