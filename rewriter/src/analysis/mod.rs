//! Read-only facts about a program, which the passes and the rules act on.

pub(crate) mod calls;
pub(crate) mod closures;
pub(crate) mod components;
pub(crate) mod conventions;
pub(crate) mod copying;
mod dispatch;
mod effect_set;
pub(crate) mod effects;
pub(crate) mod escape;
pub(crate) mod flow;
pub(crate) mod graph;
pub(crate) mod growth;
pub(crate) mod heat;
pub(crate) mod layout;
pub(crate) mod library;
pub(crate) mod memo;
pub(crate) mod objects;
pub(crate) mod opt_out;
pub(crate) mod read_only;
mod receivers;
pub(crate) mod structure;
pub(crate) mod temporaries;
pub(crate) mod traits;
pub(crate) mod world;
