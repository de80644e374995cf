//! Which methods a virtual call can reach, where that can be told.
//!
//! The object's class is one of a known set of the main module: either the exact class is known, or the called method's
//! class or interface is closed. It is closed if no type that derives from it or implements it, itself included, is
//! both visible to other assemblies and unsealed.
//!
//! The call then reaches a virtual method of those classes or their bases that has the called method's name, or that
//! explicitly overrides a method of such a name. It stays unknown if other code could fill the slot: a default
//! interface method, or a base class in another assembly.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fsharp::functions::arity_of;
use crate::metadata::flags::{Access, MethodFlags, TypeFlags};
use crate::metadata::{Table, Token, col};
use crate::model::{MethodId, ModuleId, Program, TypeId};

/// A call with more possible callees, or classes to look in, than this counts as unknown.
const MAX_CANDIDATES: usize = 32;

pub(super) struct Hierarchy {
    /// Other assemblies can use the main module's internals.
    has_friends: bool,
    /// The bodies of explicit overrides. One that implements a static abstract method is not itself virtual.
    overriders: FxHashSet<Token>,
    /// The types that directly derive from each type of the main module, or list it as an interface.
    subtypes: OnceLock<FxHashMap<TypeId, Vec<TypeId>>>,
}

impl Hierarchy {
    pub fn new(program: &Program) -> Self {
        let metadata = &program.main().metadata;
        let body = |row| metadata.token(col::method_impl::BODY, row);
        Self {
            has_friends: !program.bearers_of(ModuleId::MAIN, "InternalsVisibleToAttribute").is_empty(),
            overriders: metadata.rows(Table::MethodImpl).map(body).collect(),
            subtypes: OnceLock::new(),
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

    /// Whether other assemblies can name a member of the main module.
    pub fn is_exposed(&self, program: &Program, owner: TypeId, access: Access) -> bool {
        self.is_open_to_others(access) && self.is_visible(program, owner)
    }

    /// Whether code that we cannot see can call this method of the main module, other than through its address.
    pub fn is_way_in(&self, program: &Program, id: MethodId) -> bool {
        let flags = program.method_flags(id);
        flags.contains(MethodFlags::VIRTUAL)
            || self.overriders.contains(&id.token())
            || self.is_exposed(program, program.owner(id), flags.access())
    }

    /// At least every method that a virtual call of `declared` can run, on an object of class `exact` if that is known.
    pub fn candidates(&self, program: &Program, declared: MethodId, exact: Option<TypeId>) -> Option<Arc<[MethodId]>> {
        let owner = program.owner(declared);
        if !declared.is_in_main() || exact.is_some_and(|class| !class.is_in_main()) {
            return None;
        }
        let mut classes = match exact {
            Some(class) => vec![class],
            None => self.family(program, owner, |class| self.is_closed(program, class))?,
        };
        if is_interface(program, owner) && self.has_default_methods(program, owner) {
            return None;
        }
        add_bases(program, &mut classes, owner)?;

        let names = overriding_names(program, &classes, program.method_name(declared))?;
        let is_candidate =
            |&method: &MethodId| is_concrete_virtual(program, method) && names.contains(&program.method_name(method));
        let candidates: Vec<_> =
            classes.iter().flat_map(|&class| program.methods(class)).filter(is_candidate).collect();
        let has_body = |&method: &MethodId| matches!(program.raw_body(method), Ok(Some(_)));
        ((1..=MAX_CANDIDATES).contains(&candidates.len()) && candidates.iter().all(has_body)).then(|| candidates.into())
    }

    fn is_closed(&self, program: &Program, class: TypeId) -> bool {
        program.type_flags(class).contains(TypeFlags::SEALED) || !self.is_visible(program, class)
    }

    /// Whether the interface, or one that extends it, may hold code.
    fn has_default_methods(&self, program: &Program, interface: TypeId) -> bool {
        let is_bare = |member| {
            !is_interface(program, member) || !program.methods(member).any(|id| is_concrete_virtual(program, id))
        };
        self.family(program, interface, is_bare).is_none()
    }

    /// A type and all its subtypes in the main module, if they are few and `accept` takes each.
    fn family(&self, program: &Program, root: TypeId, accept: impl Fn(TypeId) -> bool) -> Option<Vec<TypeId>> {
        let mut family = vec![root];
        for index in 0..MAX_CANDIDATES {
            let Some(&member) = family.get(index) else { return Some(family) };
            if !accept(member) {
                return None;
            }
            let subtypes = self.subtypes.get_or_init(|| subtypes(program)).get(&member);
            for subtype in subtypes.into_iter().flatten().take(MAX_CANDIDATES) {
                if !family.contains(subtype) {
                    family.push(*subtype);
                }
            }
        }
        None
    }
}

fn is_interface(program: &Program, id: TypeId) -> bool {
    program.type_flags(id).contains(TypeFlags::INTERFACE)
}

fn is_concrete_virtual(program: &Program, id: MethodId) -> bool {
    program.method_flags(id) & (MethodFlags::VIRTUAL | MethodFlags::ABSTRACT) == MethodFlags::VIRTUAL
}

fn subtypes(program: &Program) -> FxHashMap<TypeId, Vec<TypeId>> {
    use col::interface_impl::{CLASS, INTERFACE};
    let metadata = &program.main().metadata;
    let derived = program.types(ModuleId::MAIN).map(|id| (id, program.base_token(id)));
    let implementer = |row| (TypeId::in_main(metadata.get(CLASS, row)), metadata.token(INTERFACE, row));
    let mut subtypes = FxHashMap::<TypeId, Vec<TypeId>>::default();
    for (id, supertype) in derived.chain(metadata.rows(Table::InterfaceImpl).map(implementer)) {
        if let Some(supertype) = program.own_type_in(supertype) {
            subtypes.entry(supertype).or_default().push(id);
        }
    }
    subtypes
}

/// Adds the bases of each class up to `declarer`. Fails at a base of another assembly that might hold the code.
fn add_bases(program: &Program, classes: &mut Vec<TypeId>, declarer: TypeId) -> Option<()> {
    for index in 0..MAX_CANDIDATES {
        let Some(&class) = classes.get(index) else { return Some(()) };
        if class == declarer || is_interface(program, class) {
            continue;
        }
        match program.own_type_in(program.base_token(class)) {
            Some(base) if !classes.contains(&base) => classes.push(base),
            None if !program.extends_system(class, "Object") && !program.is_value_type(class) => return None,
            _ => {}
        }
    }
    None
}

/// An explicit override redirects a slot to a method of any name, which may be overridden in turn.
fn overriding_names<'a>(program: &'a Program, classes: &[TypeId], declared: &'a str) -> Option<Vec<&'a str>> {
    let name_of = |token| program.member_name(ModuleId::MAIN, token);
    let mut names = vec![declared];
    for index in 0..MAX_CANDIDATES {
        let Some(&name) = names.get(index) else { return Some(names) };
        for (body, overridden) in classes.iter().flat_map(|&class| program.overrides(class)) {
            if name_of(overridden) == name && !names.contains(&name_of(body)) {
                names.push(name_of(body));
            }
        }
    }
    None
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
