//! Weaving in the build.
