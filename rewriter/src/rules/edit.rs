//! What a pass proposes: code that stands or falls together.

use crate::Pass;
use crate::findings::Finding;
use crate::metadata::flags::ImplFlags;
use crate::model::{
    Code, GenericParameter, Generics, MethodId, MethodRef, ModuleId, NewType, Signature, TypeId, Types,
};

#[derive(Default)]
pub(crate) struct Edit {
    /// What the report says if the edit is made. If it is refused, the same places get the refusal's reason.
    pub findings: Vec<(Pass, Finding)>,
    pub bodies: Vec<Body>,
    /// The class that the new methods go in.
    pub class: Option<NewType>,
    /// Closure classes that nothing creates any more. All their methods that have no body here are emptied.
    pub retired: Vec<(Pass, TypeId)>,
    /// Modules whose bodies the pass read, besides those that it took code from.
    pub relies_on: Vec<ModuleId>,
}

impl Edit {
    /// New code for one method.
    pub fn of_method(pass: Pass, id: MethodId, code: Code, findings: impl IntoIterator<Item = Finding>) -> Self {
        Self {
            findings: findings.into_iter().map(|finding| (pass, finding)).collect(),
            bodies: vec![Body::changed(pass, id, code)],
            ..Self::default()
        }
    }
}

pub(crate) struct Body {
    pub pass: Pass,
    pub home: Home,
    pub code: Code,
    /// The method whose frame this one takes the place of: itself, or what it is a copy of.
    pub own: Option<Source>,
    /// Other methods whose code it holds.
    pub merged: Vec<Source>,
}

impl Body {
    pub fn changed(pass: Pass, id: MethodId, code: Code) -> Self {
        Self { pass, home: Home::Existing(id), code, own: Some(id.into()), merged: Vec::new() }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.own.iter().chain(&self.merged)
    }
}

pub(crate) enum Home {
    Existing(MethodId),
    /// A closure's method that becomes static. Calls name it by its definition, with the new signature.
    Redeclared(MethodId, Declaration),
    /// A static method of [`Edit::class`]. Calls name it by [`MethodRef::planned`], so the name is unique in the edit.
    New(String, Declaration),
}

impl Home {
    pub fn id(&self) -> Option<MethodId> {
        match self {
            Home::Existing(id) | Home::Redeclared(id, _) => Some(*id),
            Home::New(..) => None,
        }
    }

    /// Only this edit's code calls a method that has one.
    pub fn declaration(&self) -> Option<&Declaration> {
        match self {
            Home::Existing(_) => None,
            Home::Redeclared(_, declaration) | Home::New(_, declaration) => Some(declaration),
        }
    }
}

pub(crate) struct Declaration {
    pub signature: Signature,
    /// For a redeclared method, those that it gains.
    pub generic_parameters: Vec<GenericParameter>,
    pub parameter_names: Vec<String>,
    /// Wishes, such as `AGGRESSIVE_INLINING`, on top of the flags of the body's own source. The rules may overrule them.
    pub impl_flags: ImplFlags,
}

/// A method that code was taken from, with its type arguments in the terms of the body that took it.
#[derive(Clone)]
pub(crate) struct Source {
    pub id: MethodId,
    of_type: Types,
    of_method: Types,
}

impl Source {
    /// The method as this call names it. `None` if its definition is not known.
    pub fn called(method: &MethodRef) -> Option<Self> {
        let of_type = method.owner.arguments().iter().cloned().collect();
        Some(Self { id: method.definition?, of_type, of_method: method.arguments.clone() })
    }

    pub(super) fn generics(&self) -> Option<Generics<'_>> {
        let generics = Generics { of_type: &self.of_type, of_method: &self.of_method };
        (self.of_type.len() + self.of_method.len() > 0).then_some(generics)
    }
}

impl From<MethodId> for Source {
    fn from(id: MethodId) -> Self {
        Self { id, of_type: Types::default(), of_method: Types::default() }
    }
}

/// The support class of typed comparisons. Where one of its methods tests a type, the JIT keeps one branch.
pub(crate) const COMPARISONS: &str = "<Comparisons>";

/// The support methods of a guard. An ordinary call between the two stands for a tail call while few such calls wait.
pub(crate) const HAS_ROOM: &str = "TailCallBudget.HasRoom";
pub(crate) const RETURNED: &str = "TailCallBudget.Returned";

pub(super) fn is_guard(callee: Option<&MethodRef>) -> bool {
    callee.is_some_and(|callee| callee.is_planned() && matches!(&*callee.name, HAS_ROOM | RETURNED))
}
