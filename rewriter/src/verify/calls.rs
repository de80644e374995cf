//! The calls of a method, and names for their callees that hold in both builds.

use super::builds::Builds;
use super::facts::{applied_arguments, is_closure_class};
use crate::il::{Listing, Op};
use crate::metadata::Token;
use crate::model::{MethodId, ModuleId, Program};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    /// It has `tail.`, or is a `jmp`: the caller's frame goes.
    Prefixed,
    /// Directly before `ret`, without the prefix: only optimised code may make it a jump.
    Last,
    /// The caller has more to do.
    Waiting,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Site {
    /// The index of the instruction.
    pub at: usize,
    pub op: Op,
    pub token: Token,
    pub position: Position,
}

pub(super) fn sites(listing: &Listing) -> impl Iterator<Item = Site> + '_ {
    let calls = listing.instructions.iter().enumerate().filter(|(_, it)| it.op.is_call() || it.op == Op::Jmp);
    calls.filter_map(|(at, instruction)| {
        let next = listing.instructions[at + 1..].iter().map(|next| next.op).find(|&op| op != Op::Nop);
        let position = match next {
            _ if instruction.op == Op::Jmp || listing.prefix(at, Op::Tail).is_some() => Position::Prefixed,
            Some(Op::Ret) => Position::Last,
            _ => Position::Waiting,
        };
        Some(Site { at, op: instruction.op, token: *instruction.reference()?, position })
    })
}

/// What a call calls, as far as an honest rewrite keeps it. Overloads are not told apart.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Callee {
    /// A function value or a closure's code. Lifting turns a call of the one into a call of the other.
    Function,
    /// The target of `calli`.
    Pointer,
    Named(String),
}

impl Callee {
    /// In the original or one of its references.
    pub fn of_site(program: &Program, module: ModuleId, site: &Site) -> Self {
        match program.resolve_uninstantiated(module, site.token) {
            Ok(method) if applied_arguments(program, method).is_some() => Self::Function,
            Ok(method) => match (method.definition, method.owner.name()) {
                (Some(id), _) => Self::of_definition(program, id),
                (None, Some(owner)) => Self::Named(format!("{}::{}", program.show_type_name(owner), method.name)),
                // The type of an array changes with the type arguments of a copy.
                (None, None) => Self::Named(method.name.to_string()),
            },
            Err(_) => Self::Pointer,
        }
    }

    fn of_definition(program: &Program, id: MethodId) -> Self {
        let is_function = matches!(program.method_name(id), "Invoke" | "InvokeFast" | "DirectInvoke" | "Specialize")
            && (is_closure_class(program, program.owner(id))
                || program.method(id).is_ok_and(|method| applied_arguments(program, method).is_some()));
        if is_function { Self::Function } else { Self::Named(program.il_name(id)) }
    }

    /// What a call in the rewrite stands for. A new method stands for each of its origins, and may have none.
    pub fn all_of_new_site(builds: &Builds, site: &Site) -> Vec<Self> {
        let callee = builds.after.resolve_uninstantiated(ModuleId::MAIN, site.token);
        let Some(id) = callee.ok().and_then(|callee| callee.definition).filter(|id| id.is_in_main()) else {
            return vec![Self::of_site(&builds.after, ModuleId::MAIN, site)];
        };
        let origins = builds.old_method(id).map_or_else(|| builds.lineage.origins(id).held, |old| vec![old]);
        origins.into_iter().map(|origin| Self::of_definition(&builds.before, origin)).collect()
    }
}
