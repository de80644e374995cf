//! Weaving a whole published application.
