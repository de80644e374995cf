//! What FSharp.Core's types and functions mean. They are known by name, and using them relies on no body.

pub(crate) mod collections;
pub(crate) mod comparison;
pub(crate) mod formats;
pub(crate) mod functions;
mod names;
pub(crate) mod small_functions;

pub(crate) use names::{CoreType, core_name, is_in_core};
