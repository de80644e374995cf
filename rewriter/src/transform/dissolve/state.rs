//! What lasts while the objects of one method are dissolved.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::objects::Shape;
use crate::analysis::world::World;
use crate::il::Op;
use crate::ir::{Function, Inst};
use crate::model::{MethodRef, TypeId};
use crate::transform::new_methods::NewMethods;
use crate::transform::signature::Packing;
use crate::transform::simplify::throw_if_null;

/// What may be done to get at an object. The rules may refuse the one and allow the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Means {
    /// Only FSharp.Core's small functions are opened.
    Local,
    Twins,
    Inlining,
}

#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    /// The object stands for one that lives on elsewhere, so it may be neither written to nor made.
    pub(super) is_stand_in: bool,
    /// How the function returns objects, if not as they are.
    pub(super) packing: Option<&'a Packing>,
    pub(super) nesting: usize,
}

pub(crate) struct Dissolver<'a> {
    pub(super) world: &'a World<'a>,
    pub(super) host: TypeId,
    pub(super) means: Means,
    pub new_methods: &'a mut NewMethods,
    pub(super) twins: Twins,
    pub(super) fuel: usize,
    /// The instructions that its steps have read.
    pub effort: usize,
    /// The effort at which the attempt that is under way is given up.
    pub(super) deadline: Option<usize>,
}

/// The instructions of a function that make an object where it has to be made.
pub(super) type Settled = BTreeSet<Inst>;

/// What a twin is a copy of, and how it differs.
#[derive(Clone, PartialEq)]
pub(super) struct Request {
    pub original: MethodRef,
    /// By argument of the original: its shape, and whether the caller goes on using the object.
    pub spread: BTreeMap<usize, (Shape, bool)>,
    pub is_packed: bool,
}

#[derive(Clone)]
pub(super) struct Twin {
    pub request: Request,
    pub method: MethodRef,
    pub packing: Option<Packing>,
}

/// Those that are finished, and those that are being written.
#[derive(Clone, Default)]
pub(super) struct Twins(pub Vec<Twin>);

impl Twins {
    pub fn called(&self, function: &Function, call: Inst) -> Option<&Twin> {
        let callee = function[call].callee().filter(|callee| callee.is_planned())?;
        self.0.iter().find(|twin| twin.method.name == callee.name)
    }

    pub fn is_called_by(&self, function: &Function, call: Inst) -> bool {
        self.called(function, call).is_some()
    }

    pub fn may_make(&self, function: &Function, call: Inst) -> bool {
        self.called(function, call).is_some_and(|twin| twin.method.signature.result.is_reference() == Some(true))
    }
}

/// Keeps the null check of a `callvirt` that is about to go.
pub(super) fn check_receiver(world: &World<'_>, function: &mut Function, call: Inst, is_needed: bool) {
    let data = &function[call];
    let is_made = |value| {
        function
            .maker(value)
            .is_some_and(|it| function[it].op == Op::Newobj || Shape::of(world.program, &function[it]).is_some())
    };
    let receiver = data.args.first().copied().filter(|&it| is_needed && data.op == Op::Callvirt && !is_made(it));
    receiver.into_iter().for_each(|receiver| throw_if_null(world.program, function, call, receiver));
}
