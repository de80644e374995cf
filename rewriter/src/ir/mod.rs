//! The form of code that passes read and change: typed SSA values in blocks. See docs/code-form.md.
//!
//! [`lift`] makes a [`Function`] of a method, a [`Builder`] adds code to one, and [`lower`] makes stack code again.

mod builder;
mod edit;
mod entity;
mod function;
mod graph;
mod instruction;
mod lift;
mod liveness;
mod lower;
#[cfg(test)]
pub(crate) mod text;
mod typing;
mod validate;

pub(crate) use builder::Builder;
pub(crate) use edit::Position;
pub(crate) use entity::{Block, Entity, Inst, Region, Slot, Table, Value, entities};
pub(crate) use function::{Def, Function, Place, RegionData, RegionKind, SlotData, Unfit, Use};
pub(crate) use graph::Graph;
pub(crate) use instruction::{Edge, Home, Immediate, InstData, Values};
pub(crate) use lift::{lift, remove_trivial_parameters};
pub(crate) use liveness::split_slots;
pub(crate) use lower::{lower, remove_unreachable};
pub(crate) use typing::{Kind, can_be_declared, is_unchanged_by, kind_of};
