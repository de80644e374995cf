//! Read-only facts about a program, which the passes act on.

pub(crate) mod calls;
pub(crate) mod components;
pub(crate) mod conventions;
pub(crate) mod copying;
mod dispatch;
pub(crate) mod effects;
pub(crate) mod escape;
pub(crate) mod flow;
pub(crate) mod frames;
pub(crate) mod functions;
pub(crate) mod graph;
pub(crate) mod jumps;
pub(crate) mod layout;
pub(crate) mod opt_out;
mod origins;
mod receivers;
pub(crate) mod walks;
