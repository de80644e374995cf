//! Which methods a virtual call can reach, where that can be told.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::flow::{Definition, Flow, Variable};
use super::functions::arity_of;
use crate::il::{Listing, Op};
use crate::metadata::flags::{Access, FieldFlags, MethodFlags, TypeFlags};
use crate::model::{MethodId, ModuleId, Program, Type, TypeId};

/// A call with more possible callees, or classes to look in, than this counts as unknown.
const MAX_CANDIDATES: usize = 32;

pub(super) struct Hierarchy {
    /// Other assemblies can use the main module's internals.
    has_friends: bool,
    subclasses: OnceLock<FxHashMap<TypeId, Vec<TypeId>>>,
}

impl Hierarchy {
    pub fn new(program: &Program) -> Self {
        Self {
            has_friends: !program.bearers_of(ModuleId::MAIN, "InternalsVisibleToAttribute").is_empty(),
            subclasses: OnceLock::new(),
        }
    }

    fn is_open_to_others(&self, access: Access) -> bool {
        match access {
            Access::Public | Access::Family | Access::FamilyOrAssembly => true,
            Access::Assembly | Access::FamilyAndAssembly => self.has_friends,
            Access::Private | Access::CompilerControlled => false,
        }
    }

    fn is_visible(&self, program: &Program, id: TypeId) -> bool {
        program.self_and_enclosing(id).all(|level| self.is_open_to_others(program.type_flags(level).access()))
    }

    /// Whether code that we cannot see can call this method of the main module, other than through its address.
    pub fn is_way_in(&self, program: &Program, id: MethodId) -> bool {
        let flags = program.method_flags(id);
        flags.contains(MethodFlags::VIRTUAL)
            || (self.is_open_to_others(flags.access()) && self.is_visible(program, program.owner(id)))
    }

    /// At least every method that a virtual call of `declared` can run, on an object of class `exact` if that is known.
    pub fn candidates(&self, program: &Program, declared: MethodId, exact: Option<TypeId>) -> Option<Arc<[MethodId]>> {
        let owner = program.owner(declared);
        if !declared.is_in_main() || program.type_flags(owner).contains(TypeFlags::INTERFACE) {
            return None;
        }
        let classes = match exact {
            Some(class) => {
                let ancestry =
                    std::iter::successors(Some(class), |&class| program.own_type_in(program.base_token(class)));
                let mut classes: Vec<TypeId> = ancestry.take(MAX_CANDIDATES).collect();
                classes.truncate(classes.iter().position(|&class| class == owner).filter(|_| class.is_in_main())? + 1);
                classes
            }
            None => self.closed_family(program, owner)?,
        };
        let mut candidates = Vec::new();
        for class in classes {
            // An explicit override can redirect the slot to a method of any name, which may be overridden in turn.
            for (_, overridden) in program.overrides(class) {
                if program.member_name(ModuleId::MAIN, overridden) == program.method_name(declared) {
                    return None;
                }
            }
            let is_candidate = |&method: &MethodId| {
                let flags = program.method_flags(method);
                flags.contains(MethodFlags::VIRTUAL)
                    && !flags.contains(MethodFlags::ABSTRACT)
                    && program.method_name(method) == program.method_name(declared)
            };
            candidates.extend(program.methods(class).filter(is_candidate));
        }
        let has_body = |&method: &MethodId| matches!(program.raw_body(method), Ok(Some(_)));
        ((1..=MAX_CANDIDATES).contains(&candidates.len()) && candidates.iter().all(has_body)).then(|| candidates.into())
    }

    /// A class and all its subclasses, if no other assembly can add to them.
    fn closed_family(&self, program: &Program, root: TypeId) -> Option<Vec<TypeId>> {
        let mut family = vec![root];
        for index in 0..MAX_CANDIDATES {
            let Some(&class) = family.get(index) else { return Some(family) };
            if self.is_visible(program, class) && !program.type_flags(class).contains(TypeFlags::SEALED) {
                return None;
            }
            let subclasses = self.subclasses.get_or_init(|| {
                let mut subclasses = FxHashMap::<TypeId, Vec<TypeId>>::default();
                for id in program.types(ModuleId::MAIN) {
                    program
                        .own_type_in(program.base_token(id))
                        .into_iter()
                        .for_each(|base| subclasses.entry(base).or_default().push(id));
                }
                subclasses
            });
            family.extend(subclasses.get(&class).into_iter().flatten().take(MAX_CANDIDATES));
        }
        None
    }
}

/// The exact class of the object that `producer` pushes in `method`.
pub(super) fn exact_class(
    program: &Program,
    method: MethodId,
    listing: &Listing,
    flow: &Flow,
    producer: usize,
) -> Option<TypeId> {
    let source = flow.source(listing, producer);
    let instruction = &listing.instructions[source];
    let sealed = |class: TypeId| program.type_flags(class).contains(TypeFlags::SEALED).then_some(class);
    let token = instruction.reference().copied();
    match instruction.op {
        Op::Newobj => program.resolve_method(method.module, token?).ok()?.owner.defined(),
        Op::Castclass => sealed(program.resolve_type(method.module, token?).ok().as_ref().and_then(Type::defined)?),
        Op::Ldsfld => {
            let field = program.resolve_field(method.module, token?).ok()?;
            let is_singleton = program.field_flags(field.definition?).contains(FieldFlags::INIT_ONLY)
                && field.declared_type.defined() == field.owner.defined();
            sealed(field.owner.defined().filter(|_| is_singleton)?)
        }
        Op::Ldarg
            if instruction.variable() == Some(0) && !program.method_flags(method).contains(MethodFlags::STATIC) =>
        {
            sealed(program.owner(method))
                .filter(|_| flow.definition(Variable::Argument(0), source) == Definition::Entry)
        }
        _ => None,
    }
}

/// The `Invoke` that runs when an object of exactly this class is applied to `arity` arguments.
pub(super) fn invoke_of(program: &Program, class: TypeId, arity: usize) -> Option<MethodId> {
    let base = program.type_name(class.module, program.base_token(class)).ok()?;
    let mut virtuals =
        program.methods(class).filter(|&method| program.method_flags(method).contains(MethodFlags::VIRTUAL));
    let invoke = virtuals.next().filter(|_| virtuals.next().is_none() && arity_of(program, &base) == Some(arity))?;
    // The base class is abstract, so its `Invoke` must be what the only virtual method overrides.
    (program.method_name(invoke) == "Invoke" && !program.type_flags(class).contains(TypeFlags::ABSTRACT))
        .then_some(invoke)
}
