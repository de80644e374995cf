//! Instructions: IL's own, with values in place of the stack.
//!
//! `args` are what the IL instruction pops, deepest first. These differ from IL:
//!
//! - There is no `nop`, `dup`, `pop`, `ldarg`, `ldarga`, `starg`, `leave` or prefix. An edge out of a region is a `leave`.
//! - `ldloc`, `stloc` and `ldloca` name a [`Slot`].
//! - A conditional branch has the targets `[taken, not taken]`, and `switch` has its cases and then the default.
//! - A call with `prefixes.tail` ends its block, and has no result.
//! - [`Op::Try`] and [`Op::Zero`] are added.

use std::sync::Arc;

use smallvec::SmallVec;

use super::entity::{Block, Slot, Value};
use crate::il::{Op, Origin};
use crate::model::{FieldRef, MethodRef, Ref, Type};

pub(crate) type Values = SmallVec<[Value; 4]>;

/// A variable of the method that was lifted. Lowering puts a slot back there if it can.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Home {
    Argument(u16),
    Local(u16),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Immediate {
    None,
    /// An integer, or the bits of a float.
    Number(i64),
    Slot(Slot),
    Ref(Ref),
}

impl From<Slot> for Immediate {
    fn from(slot: Slot) -> Self {
        Self::Slot(slot)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Prefixes {
    pub tail: bool,
    pub volatile: bool,
    pub readonly: bool,
    pub unaligned: Option<u8>,
    pub constrained: Option<Arc<Type>>,
}

/// A jump, with a value for each parameter of its target. The edges to handlers pass nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Edge {
    pub block: Block,
    pub args: Values,
}

impl Edge {
    pub fn new(block: Block, args: &[Value]) -> Self {
        Self { block, args: SmallVec::from_slice(args) }
    }
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        Self::new(block, &[])
    }
}

#[derive(Debug, Clone)]
pub(crate) struct InstData {
    pub op: Op,
    pub args: Values,
    pub immediate: Immediate,
    pub prefixes: Prefixes,
    pub targets: Vec<Edge>,
    pub origin: Option<Origin>,
}

impl InstData {
    pub fn new(op: Op, args: &[Value]) -> Self {
        Self {
            op,
            args: SmallVec::from_slice(args),
            immediate: Immediate::None,
            prefixes: Prefixes::default(),
            targets: Vec::new(),
            origin: None,
        }
    }

    pub fn jump(edge: impl Into<Edge>) -> Self {
        Self::new(Op::Br, &[]).to(vec![edge.into()])
    }

    pub fn with(self, immediate: Immediate) -> Self {
        Self { immediate, ..self }
    }

    pub fn naming(self, named: Ref) -> Self {
        self.with(Immediate::Ref(named))
    }

    pub fn to(self, targets: Vec<Edge>) -> Self {
        Self { targets, ..self }
    }

    pub fn at(self, origin: Option<Origin>) -> Self {
        Self { origin, ..self }
    }

    pub fn reference(&self) -> Option<&Ref> {
        if let Immediate::Ref(named) = &self.immediate { Some(named) } else { None }
    }

    pub fn method(&self) -> Option<&Arc<MethodRef>> {
        if let Some(Ref::Method(method)) = self.reference() { Some(method) } else { None }
    }

    /// The method of a `call` or `callvirt`.
    pub fn callee(&self) -> Option<&Arc<MethodRef>> {
        self.method().filter(|_| self.op.is_call())
    }

    pub fn field(&self) -> Option<&Arc<FieldRef>> {
        if let Some(Ref::Field(field)) = self.reference() { Some(field) } else { None }
    }

    pub fn named_type(&self) -> Option<&Type> {
        if let Some(Ref::Type(named)) = self.reference() { Some(named) } else { None }
    }

    /// The class that it names, or names a member of.
    pub fn class(&self) -> Option<&Type> {
        self.method().map(|it| &it.owner).or(self.field().map(|it| &it.owner)).or(self.named_type())
    }

    pub fn slot(&self) -> Option<Slot> {
        if let Immediate::Slot(slot) = self.immediate { Some(slot) } else { None }
    }

    pub fn number(&self) -> Option<i64> {
        if let Immediate::Number(number) = self.immediate { Some(number) } else { None }
    }

    /// Whether it reads an item of an array.
    pub fn reads_item(&self) -> bool {
        self.op.name().starts_with("ldelem") && self.op != Op::Ldelema
    }

    pub fn is_tail_call(&self) -> bool {
        self.prefixes.tail
    }

    pub fn is_terminator(&self) -> bool {
        self.prefixes.tail || !self.targets.is_empty() || !self.op.falls_through()
    }

    /// Whether it gives the same value wherever it stands, and does nothing else.
    pub fn is_constant(&self) -> bool {
        use Op::*;
        matches!(self.op, Ldnull | LdcI4 | LdcI8 | LdcR4 | LdcR8 | Ldstr | Zero | Ldloca)
    }

    /// Its operands, then what its edges pass.
    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        self.args.iter().chain(self.targets.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args.iter_mut().chain(self.targets.iter_mut().flat_map(|edge| &mut edge.args))
    }
}
