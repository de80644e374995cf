//! Names for callees that hold in both builds.

use super::facts::{applied_arguments, is_closure_class};
use crate::metadata::Token;
use crate::model::{MethodId, ModuleId, Program};

/// What a call calls, as far as an honest rewrite keeps it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Callee {
    /// A function value or a closure's code. Lifting turns a call of the one into a call of the other.
    Function,
    /// The target of `calli`.
    Pointer,
    Named {
        class: String,
        name: String,
        signature: String,
    },
}

impl Callee {
    pub fn of_token(program: &Program, module: ModuleId, token: Token) -> Self {
        let Ok(method) = program.resolve_uninstantiated(module, token) else { return Self::Pointer };
        let is_closure_code = |id: MethodId| {
            matches!(&*method.name, "Invoke" | "DirectInvoke" | "Specialize")
                && is_closure_class(program, program.owner(id))
        };
        if applied_arguments(program, method).is_some() || method.definition.is_some_and(is_closure_code) {
            return Self::Function;
        }
        let class = match (method.definition, method.owner.name()) {
            (Some(id), _) => Some(program.type_full_name(program.owner(id))),
            (None, owner) => owner.map(|owner| program.show_type_name(owner)),
        };
        // The type of an array, and so the signature of its methods, changes with the type arguments of a copy.
        let signature = class.as_ref().map(|_| program.show_signature("", &method.signature)).unwrap_or_default();
        Self::Named { class: class.unwrap_or_default(), name: method.name.to_string(), signature }
    }

    pub fn of_definition(program: &Program, id: MethodId) -> Self {
        Self::of_token(program, id.module, id.token())
    }

    /// By its namespace, since `--standalone` puts FSharp.Core into the assembly itself.
    pub fn is_in_fsharp_core(&self) -> bool {
        matches!(self, Self::Named { class, .. } if class.starts_with("Microsoft.FSharp."))
    }

    /// Another method of the same class, which could take this one's place without breaking a rule of IL.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Named { class, name, signature }, Self::Named { class: c, name: n, signature: s })
            if class == c && signature == s && name != n)
    }

    /// Whether a virtual call of `slot` can run this method, going by names. An explicit override adds the interface's.
    pub fn may_fill(&self, slot: &Self) -> bool {
        matches!((self, slot), (Self::Named { name, .. }, Self::Named { name: wanted, .. })
            if name.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with(['.', '-'])))
    }
}
