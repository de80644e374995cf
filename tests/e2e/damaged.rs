//! Cut and damaged inputs.
