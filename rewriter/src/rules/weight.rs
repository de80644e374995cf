//! Estimates of a frame, on a 64-bit runtime.

use super::edit::is_guard;
use super::routine::{Routine, Site};
use crate::analysis::calls::Target;
use crate::analysis::conventions::{CallShape, Convention};
use crate::analysis::layout::{Layout, WORD};
use crate::analysis::library;
use crate::il::Op;
use crate::model::{MethodId, MethodRef, Program, Type};

/// What a struct of unknown layout counts as.
const UNKNOWN_STRUCT: u32 = 4 * WORD;
/// The return address, the frame pointer, and what alignment and the runtime take.
pub(super) const BARE_FRAME: u32 = 4 * WORD;

/// What optimised code for a method, with all that the JIT may inline into it, brings to a frame.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Weight {
    /// What cannot live in registers.
    pub bytes: u32,
    /// The arguments of its largest call. All inlined code shares that room.
    pub outgoing: u32,
    /// Places that take the address of a variable. One is enough to stop the JIT making jumps unasked.
    pub addresses: u32,
    /// Calls of code that we cannot read and that the JIT may inline.
    pub unread: u32,
}

impl Weight {
    pub const UNREAD: Self = Self { bytes: 0, outgoing: 0, addresses: 0, unread: 1 };

    /// Without the callees.
    pub fn of(program: &Program, routine: &Routine<'_>) -> Self {
        let sites = || routine.sites.iter().filter(|site| !site.is_cold);
        // A struct is made right where it is stored, or in the caller's place for the result, which the
        // runtime's helper cannot do.
        let needs_room =
            |site: &&Site| site.is_prefixed || !matches!(routine.code.op(site.at + 1), Some(Op::Stloc | Op::Ret));
        let values = routine.code.locals.iter().cloned().chain(sites().filter(needs_room).filter_map(Site::result));
        let structs = values.map(|value| size_of(program, &value)).filter(|&size| size > WORD);
        let outgoing = sites().filter(|site| !site.is_prefixed).filter_map(|site| site.callee.as_ref());
        // Four values that are no structs fit in registers, with any hidden argument beside them.
        let is_short = |callee: &MethodRef| {
            let is_scalar = |held: &Type| matches!(held, Type::Primitive(_)) || held.is_reference() == Some(true);
            callee.signature.argument_count() <= 4 && callee.signature.types().all(is_scalar)
        };
        let outgoing = outgoing.filter(|callee| !is_short(callee)).map(|callee| {
            CallShape::of(program, callee).map_or(UNKNOWN_STRUCT, |shape| Convention::SystemV.stack_bytes(&shape))
        });
        let (bytes, outgoing) = (structs.fold(0, u32::saturating_add), outgoing.max().unwrap_or(0));
        Self { bytes, outgoing, addresses: routine.addresses().count() as u32, unread: 0 }
    }

    pub fn all_bytes(self) -> u32 {
        self.bytes.saturating_add(self.outgoing)
    }

    /// For code of which the JIT keeps the one or the other.
    pub fn or(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), ..self.plus(other) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            outgoing: self.outgoing.max(other.outgoing),
            addresses: self.addresses.saturating_add(other.addresses),
            unread: self.unread.saturating_add(other.unread),
        }
    }
}

/// A callee, as the JIT might inline it.
#[derive(Clone, Copy, Default)]
pub(super) struct Inlinee {
    pub known: Option<MethodId>,
    /// What it counts as if its code is not followed.
    pub otherwise: Weight,
}

impl Inlinee {
    pub fn at(program: &Program, site: &Site) -> Self {
        let Some(callee) = site.callee.as_deref().filter(|_| !site.is_prefixed && !site.is_cold) else {
            return Self::default();
        };
        let otherwise = match site.target {
            _ if is_guard(Some(callee)) => Weight { addresses: 1, ..Weight::default() },
            _ if library::brings_no_frame(program, callee) => Weight::default(),
            // Only a profile has such a call inlined, whichever method it is in.
            Target::Unknown | Target::OneOf(_) if site.op == Op::Callvirt && !site.is_inert => Weight::default(),
            _ => Weight::UNREAD,
        };
        Self { known: if let Target::Method(id) = site.target { Some(id) } else { None }, otherwise }
    }
}

/// All that the weight of a method depends on, if the JIT may inline it.
#[derive(Default)]
pub(super) struct Outline {
    pub own: Weight,
    pub callees: Vec<Inlinee>,
    /// It tests a type, and the JIT keeps one branch.
    pub keeps_one: bool,
}

/// A method's frame as the compiler wrote it, which all edits together are measured against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Frame {
    pub optimised: u32,
    pub unoptimised: u32,
}

impl Frame {
    /// That of a typical higher-order function, for new code that takes the place of a call to one.
    pub const TYPICAL: Self = Self { optimised: 80, unoptimised: 128 };

    /// Optimised code still spills a good part of what unoptimised code gives a slot.
    pub fn with_spills(self) -> u32 {
        self.optimised.max(self.unoptimised / 2)
    }

    pub fn plus(self, bytes: u32) -> Self {
        Self { optimised: self.optimised.saturating_add(bytes), unoptimised: self.unoptimised.saturating_add(bytes) }
    }

    pub fn of(program: &Program, routine: &Routine<'_>, weight: Weight) -> Self {
        let sum = |types: &mut dyn Iterator<Item = Type>| {
            types.map(|value| size_of(program, &value)).fold(BARE_FRAME, u32::saturating_add)
        };
        let is_spilled = |result: &Type| {
            !matches!(result, Type::Primitive(_))
                && !result.name().is_some_and(|name| program.is_named(name, "System", &["Type"]))
        };
        let results = routine.sites.iter().filter(|site| !site.is_last).filter_map(Site::result).filter(is_spilled);
        let arguments = routine.method.argument_types();
        Self {
            optimised: sum(&mut arguments.iter().cloned()).saturating_add(weight.all_bytes()),
            unoptimised: sum(&mut arguments.into_iter().chain(routine.code.locals.iter().cloned()).chain(results)),
        }
    }
}

/// The bytes of an optimised frame that are the method's own doing.
pub(super) fn own_bytes(program: &Program, routine: &Routine<'_>) -> u32 {
    BARE_FRAME.saturating_add(Weight::of(program, routine).all_bytes())
}

fn size_of(program: &Program, value: &Type) -> u32 {
    if matches!(value, Type::Primitive(_)) || value.is_reference() == Some(true) {
        return WORD;
    }
    Layout::of(program, value).map_or(UNKNOWN_STRUCT, |layout| layout.size.next_multiple_of(WORD))
}
