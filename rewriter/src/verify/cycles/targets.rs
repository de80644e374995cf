//! Where a call can go.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use super::receivers;
use crate::Reliance;
use crate::il::{Listing, Op};
use crate::metadata::flags::{Access, ImplFlags, MethodFlags, TypeFlags};
use crate::model::{Availability, MethodId, MethodRef, ModuleId, Program, Type, TypeId, TypeName};
use crate::verify::calls::Site;
use crate::verify::facts::{applied_arguments, friends, function_arity, is_exported};

/// A call that can reach more classes than this counts as unknown.
const MAX_FAMILY: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Target {
    /// None of them is the end of a chain: the base class library holds no `tail.`.
    OneOf(Vec<MethodId>),
    Unknown,
    /// Metadata that was not found would tell, and the rewriter may have had it.
    Unseen,
}

const CHAIN_END: Target = Target::OneOf(Vec::new());

impl Target {
    pub fn methods(&self) -> &[MethodId] {
        if let Target::OneOf(methods) = self { methods } else { &[] }
    }
}

pub(super) struct Targets<'a> {
    pub program: &'a Program,
    relied_on: Option<&'a [Reliance]>,
    pub has_friends: bool,
    subclasses: FxHashMap<TypeId, Vec<TypeId>>,
}

impl<'a> Targets<'a> {
    /// Without a marker to say what was relied on, an executable relies on all it finds and a library on nothing.
    pub fn new(program: &'a Program, relied_on: Option<&'a [Reliance]>) -> Self {
        let mut subclasses = FxHashMap::<TypeId, Vec<TypeId>>::default();
        for id in program.types(ModuleId::MAIN) {
            if let Some(base) = program.own_type_in(program.base_token(id)) {
                subclasses.entry(base).or_default().push(id);
            }
        }
        Self { program, relied_on, has_friends: !friends(program, ModuleId::MAIN).is_empty(), subclasses }
    }

    /// Whether some other assembly can name the class.
    pub fn is_open(&self, class: TypeId) -> bool {
        let is_private = |level| self.program.type_flags(level).access() == Access::Private;
        is_exported(self.program, class) || self.has_friends && !self.program.self_and_enclosing(class).any(is_private)
    }

    fn is_listed(&self, assembly: &str) -> bool {
        self.relied_on.into_iter().flatten().any(|reliance| reliance.name.eq_ignore_ascii_case(assembly))
    }

    /// Each call that is not the end of a chain, with its position.
    pub fn of_sites(&self, method: MethodId, listing: &Listing, sites: &[Site]) -> Vec<(usize, Target)> {
        let receivers = LazyCell::new(|| receivers::exact_classes(self.program, method, listing));
        let target = |site: &Site| match self.program.resolve_uninstantiated(method.module, site.token) {
            Ok(_) if listing.prefix(site.at, Op::Constrained).is_some() => Target::Unknown,
            Ok(callee) => self.of_call(site.op, callee, || receivers.get(&site.at).copied()),
            Err(_) => Target::Unknown,
        };
        sites.iter().map(|site| (site.at, target(site))).filter(|(_, target)| *target != CHAIN_END).collect()
    }

    fn of_call(&self, op: Op, callee: &MethodRef, receiver: impl Fn() -> Option<TypeId>) -> Target {
        let program = self.program;
        if let Some(count) = applied_arguments(program, callee) {
            return receiver().map_or(Target::Unknown, |class| self.of_application(class, count, &callee.name));
        }
        if &*callee.name == "Adapt" && function_arity(program, &callee.owner).is_some() {
            return CHAIN_END;
        }
        let Some(id) = callee.definition else { return self.of_unresolved(op, callee) };
        let (flags, owner) = (program.method_flags(id), program.owner(id));
        let is_dispatched = op == Op::Callvirt
            && flags.contains(MethodFlags::VIRTUAL)
            && !flags.contains(MethodFlags::FINAL)
            && !program.type_flags(owner).contains(TypeFlags::SEALED);
        if !is_dispatched {
            return self.of_methods(vec![id]);
        }
        let classes = match receiver() {
            Some(class) => self.ancestry(class, owner),
            None => self.closed_family(owner),
        };
        classes.and_then(|classes| self.overrides(&classes, id)).map_or(Target::Unknown, |all| self.of_methods(all))
    }

    fn of_methods(&self, mut methods: Vec<MethodId>) -> Target {
        let program = self.program;
        let is_in_base_library = |id: &MethodId| program.availability(id.module) == Availability::BaseLibrary;
        let is_delegate = |id: &MethodId| {
            program.impl_flags(*id).intersects(ImplFlags::CODE_TYPE)
                || program.extends_system(program.owner(*id), "MulticastDelegate")
        };
        if methods.iter().any(is_delegate) {
            return Target::Unknown;
        }
        methods.retain(|id| !is_in_base_library(id));
        for id in methods.iter().filter(|id| !id.is_in_main()) {
            let is_trusted = match self.relied_on {
                Some(_) => self.is_listed(program.module(id.module).name()),
                None => program.availability(id.module) == Availability::Reliable,
            };
            if !is_trusted {
                return Target::Unknown;
            } else if program.is_reference_assembly(id.module) {
                return Target::Unseen;
            }
        }
        Target::OneOf(methods)
    }

    fn of_unresolved(&self, op: Op, callee: &MethodRef) -> Target {
        let external = match &callee.owner {
            Type::Named { name: TypeName::External(external), .. } => external,
            Type::Named { .. } | Type::TypeParameter(_) | Type::MethodParameter(_) => return Target::Unknown,
            object if *object == Type::OBJECT && op == Op::Callvirt && &*callee.name != "GetType" => {
                return Target::Unknown;
            }
            _ => return CHAIN_END,
        };
        if !external.in_base_library {
            return if self.is_listed(&external.assembly.name) { Target::Unseen } else { Target::Unknown };
        }
        // The base class library names its interfaces so, without exception.
        let name = external.path.last().map_or(&[][..], |name| name.as_bytes());
        let is_interface = matches!(name, [b'I', b'A'..=b'Z', b'a'..=b'z', ..]);
        match op {
            _ if is_interface || &*callee.name == "Invoke" => Target::Unknown,
            Op::Callvirt => Target::Unseen,
            _ => CHAIN_END,
        }
    }

    /// A closure of exactly this class is applied to `count` arguments.
    fn of_application(&self, class: TypeId, count: usize, how: &str) -> Target {
        let program = self.program;
        let name = if how == "Specialize" { how } else { "Invoke" };
        let is_applied = |&id: &MethodId| {
            program.method_flags(id).contains(MethodFlags::VIRTUAL)
                && program.method_name(id) == name
                && program.signature(id).is_ok_and(|signature| signature.parameters.len() == count)
        };
        let applied: Vec<MethodId> = program.methods(class).filter(is_applied).collect();
        match program.base(class).and_then(|base| function_arity(program, &base)) {
            _ if program.overrides(class).next().is_some() => Target::Unknown,
            Some(arity) if arity == count && !applied.is_empty() => self.of_methods(applied),
            // Too few arguments only make another closure.
            Some(arity) if arity > count && applied.is_empty() => CHAIN_END,
            _ => Target::Unknown,
        }
    }

    /// From `class` up to `declarer`, or through all its bases if that is an interface.
    fn ancestry(&self, class: TypeId, declarer: TypeId) -> Option<Vec<TypeId>> {
        let (program, mut classes) = (self.program, Vec::new());
        for base in program.self_and_bases(&program.self_type(class).ok()?) {
            if base == Type::OBJECT {
                return Some(classes);
            }
            classes.push(program.definition(&base)?);
            if classes.last() == Some(&declarer) {
                return Some(classes);
            }
        }
        None
    }

    /// A class and all its subclasses, if no other assembly can add one.
    fn closed_family(&self, root: TypeId) -> Option<Vec<TypeId>> {
        let is_closed = |class: TypeId| {
            let flags = self.program.type_flags(class);
            class.is_in_main()
                && !flags.contains(TypeFlags::INTERFACE)
                && (flags.contains(TypeFlags::SEALED) || !self.is_open(class))
        };
        let mut family = vec![root];
        for next in 0..MAX_FAMILY {
            let Some(&class) = family.get(next) else { return Some(family) };
            is_closed(class).then_some(())?;
            family.extend(self.subclasses.get(&class).into_iter().flatten().take(MAX_FAMILY));
        }
        None
    }

    /// The methods of these classes that may fill the slot of `declared`.
    fn overrides(&self, classes: &[TypeId], declared: MethodId) -> Option<Vec<MethodId>> {
        let program = self.program;
        let (name, mut found) = (program.method_name(declared), Vec::new());
        for &class in classes {
            let is_override = |&id: &MethodId| {
                let flags = program.method_flags(id);
                flags.contains(MethodFlags::VIRTUAL)
                    && !flags.contains(MethodFlags::ABSTRACT)
                    && program.method_name(id) == name
            };
            found.extend(program.methods(class).filter(is_override));
            for (body, _) in
                program.overrides(class).filter(|&(_, slot)| program.member_name(class.module, slot) == name)
            {
                let body = program.resolve_method(class.module, body).ok()?.definition?;
                // Where the slot is redirected, the method that it leads to may be overridden in turn.
                let is_final = program.method_flags(body).contains(MethodFlags::FINAL)
                    || program.method_flags(body).access() == Access::Private
                    || classes.len() == 1;
                found.push(is_final.then_some(body)?);
            }
        }
        (!found.is_empty()).then_some(found)
    }
}
