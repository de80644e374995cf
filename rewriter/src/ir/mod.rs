//! The form of code that passes read and change: typed SSA values in blocks. See docs/code-form.md.
//!
//! [`lift`] makes a [`Function`] of a method, a [`Builder`] adds code to one, and [`lower`] makes stack code again.
#![allow(dead_code, unused_imports)]

mod builder;
mod edit;
mod entity;
mod function;
mod graph;
mod instruction;
mod lift;
mod lower;
mod typing;

pub(crate) use builder::{Builder, OpenTry};
pub(crate) use edit::Position;
pub(crate) use entity::{Block, Inst, Region, Slot, Table, Value};
pub(crate) use function::{Def, Function, Place, RegionData, RegionKind, SlotData, Unfit, Use};
pub(crate) use graph::Graph;
pub(crate) use instruction::{Edge, Home, Immediate, InstData, Prefixes};
pub(crate) use lift::{lift, lift_code};
pub(crate) use lower::lower;
pub(crate) use typing::{Kind, can_be_declared, kind_of};
