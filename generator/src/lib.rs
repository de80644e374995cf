//! Seeded F# programs.
