//! The changes to code that passes share.

pub(crate) mod fields;
pub(crate) mod inline;
pub(crate) mod instantiate;
pub(crate) mod signature;
pub(crate) mod simplify;
