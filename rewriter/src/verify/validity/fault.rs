//! A rule of IL that a method breaks.

use std::sync::Arc;

use crate::il::Op;
use crate::model::{MethodId, Program};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    Declaration,
    Encoding,
    Stack,
    Types,
    Regions,
    Prefixes,
    Members,
    TypeArguments,
    Access,
}

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(super) rule: Rule,
    /// The instruction and its offset.
    pub(super) place: Option<(Op, u32)>,
    /// The name of the member that the instruction uses.
    pub(super) member: Option<Arc<str>>,
    pub(super) message: String,
}

impl Fault {
    /// Whether one could be a copy of the other. Copying changes offsets and type arguments, and `callvirt` to `call`.
    pub fn is_like(&self, other: &Fault) -> bool {
        let op = |fault: &Fault| fault.place.map(|(op, _)| if op.is_call() { Op::Call } else { op });
        let same_cause = self.place.is_some() || self.message == other.message;
        // A value of the wrong type shows wherever an edit takes it. The F# compiler does mix up type parameters.
        let same_place = self.rule == Rule::Types || op(self) == op(other) && self.member == other.member && same_cause;
        self.rule == other.rule && same_place
    }

    /// Such a fault comes into a copy with the type arguments of its caller, and not with its code.
    pub fn is_of_type_argument(&self) -> bool {
        self.rule == Rule::TypeArguments
    }

    pub fn describe(&self, program: &Program, method: MethodId) -> String {
        let place = self.place.map(|(op, offset)| format!(" at IL_{offset:04x} ({})", op.name()));
        format!("{}{}: {}", program.il_name(method), place.unwrap_or_default(), self.message)
    }
}

/// A rule that was broken, at the instruction with this index if it was at one.
pub(super) type Finding = (Rule, Option<usize>, String);
