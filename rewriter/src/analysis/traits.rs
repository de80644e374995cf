//! What may happen while a call runs.

use super::calls::{Call, Calls};
use super::library;
use crate::model::{MethodRef, ModuleId, Program};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trait {
    /// So it may call any method again.
    RunsUnknownCode,
    /// It may loop or recur, and so walk a chain of any length.
    RunsLong,
    /// It looks at the frames of its callers.
    AsksForCaller,
}

impl Trait {
    pub const ALL: [Trait; 3] = [Trait::RunsUnknownCode, Trait::RunsLong, Trait::AsksForCaller];

    /// For a callee whose code is not read. `None` is that of a `calli`.
    pub fn is_of_unread(self, program: &Program, callee: Option<&MethodRef>, is_inert: bool) -> bool {
        match self {
            Trait::RunsUnknownCode | Trait::RunsLong => !is_inert,
            Trait::AsksForCaller => callee.is_some_and(|callee| library::looks_up_the_stack(program, callee)),
        }
    }

    /// Whether a method has the trait whatever its known callees do.
    pub(super) fn is_own(self, program: &Program, module: ModuleId, facts: &Calls) -> bool {
        let &[runs_unknown, asks] = facts.unread_calls.get_or_init(|| {
            let unread = || facts.calls.iter().filter(|call| call.target.methods().is_empty());
            let asks = |call: &Call| {
                matches!(program.member_name(module, call.token), "GetCallingAssembly" | ".ctor")
                    && program
                        .resolve_method(module, call.token)
                        .is_ok_and(|it| library::looks_up_the_stack(program, it))
            };
            [unread().any(|call| !is_harmless(program, module, call)), unread().any(asks)]
        });
        match self {
            Trait::RunsUnknownCode => runs_unknown,
            Trait::RunsLong => runs_unknown || facts.has_loop,
            Trait::AsksForCaller => asks,
        }
    }
}

/// Whether the call is to the runtime, and runs none of the program's code or only prepares an exception.
pub(super) fn is_harmless(program: &Program, module: ModuleId, call: &Call) -> bool {
    let Ok(callee) = program.resolve_method(module, call.token) else { return false };
    let Ok(constraint) = call.constraint.map(|token| program.resolve_type(module, token)).transpose() else {
        return false;
    };
    (call.leads_to_throw && library::is_runtime(program, callee))
        || library::is_inert(program, callee, constraint.as_ref())
}
