//! The PE image around the metadata.
