//! The changes to code that passes share.

pub(crate) mod applications;
mod branches;
pub(crate) mod dissolve;
mod fields;
pub(crate) mod inline;
pub(crate) mod jumps;
pub(crate) mod new_methods;
mod signature;
pub(crate) mod simplify;
