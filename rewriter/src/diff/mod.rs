//! The methods that differ between two builds.
