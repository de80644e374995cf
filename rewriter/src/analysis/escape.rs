//! Where an object can go.
