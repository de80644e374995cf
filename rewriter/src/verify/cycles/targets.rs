//! Where a call can go.

use std::collections::BTreeSet;

use super::dispatch::Hierarchy;
use super::receivers::Receivers;
use crate::Reliance;
use crate::il::{Listing, Op};
use crate::metadata::flags::{ImplFlags, MethodFlags};
use crate::model::{Availability, MethodId, MethodRef, Program, Type, TypeId, TypeName};
use crate::verify::calls::Site;
use crate::verify::facts::{applied_arguments, function_arity};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Target {
    /// None at all is the end of a chain: the base class library holds no `tail.`.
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
    pub hierarchy: &'a Hierarchy<'a>,
    receivers: Receivers<'a>,
}

impl<'a> Targets<'a> {
    /// Without a marker to say what was relied on, an executable relies on all it finds and a library on nothing.
    pub fn new(hierarchy: &'a Hierarchy<'a>, relied_on: Option<&'a [Reliance]>) -> Self {
        let program = hierarchy.program;
        Self { program, relied_on, hierarchy, receivers: Receivers::new(program, hierarchy) }
    }

    fn is_listed(&self, assembly: &str) -> bool {
        self.relied_on.into_iter().flatten().any(|reliance| reliance.name.eq_ignore_ascii_case(assembly))
    }

    /// Each call that is not the end of a chain, with its position.
    pub fn of_sites(&self, method: MethodId, listing: &Listing, sites: &[Site]) -> Vec<(usize, Target)> {
        let target = |site: &Site| match self.program.resolve_uninstantiated(method.module, site.token) {
            Ok(_) if listing.prefix(site.at, Op::Constrained).is_some() => Target::Unknown,
            Ok(callee) => self.of_call(site.op, callee, || self.receivers.of_call(method, site.at)),
            Err(_) => Target::Unknown,
        };
        sites.iter().map(|site| (site.at, target(site))).filter(|(_, target)| *target != CHAIN_END).collect()
    }

    fn of_call(&self, op: Op, callee: &MethodRef, receivers: impl Fn() -> Option<BTreeSet<TypeId>>) -> Target {
        let program = self.program;
        if let Some(count) = applied_arguments(program, callee) {
            let applied = |class| self.applied(class, count, &callee.name);
            let methods = receivers().and_then(|classes| classes.into_iter().map(applied).collect::<Option<Vec<_>>>());
            return methods.map_or(Target::Unknown, |methods| self.of_methods(methods.concat()));
        }
        if &*callee.name == "Adapt" && function_arity(program, &callee.owner).is_some() {
            return CHAIN_END;
        }
        if only_stores_or_fetches(program, callee) {
            return CHAIN_END;
        }
        let Some(id) = callee.definition else { return self.of_unresolved(op, callee) };
        if !self.hierarchy.is_dispatched(op, id) {
            return self.of_methods(vec![id]);
        }
        let exact = receivers().and_then(|classes| self.hierarchy.overrides(id, classes.into_iter().collect()));
        let methods = exact.or_else(|| self.hierarchy.overrides(id, self.hierarchy.closed_family(program.owner(id))?));
        methods.map_or(Target::Unknown, |methods| self.of_methods(methods))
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

    /// What runs last when a closure of exactly this class is applied to `count` arguments.
    fn applied(&self, class: TypeId, count: usize, how: &str) -> Option<Vec<MethodId>> {
        let program = self.program;
        let name = if how == "Specialize" { how } else { "Invoke" };
        let is_applied = |&id: &MethodId| {
            program.method_flags(id).contains(MethodFlags::VIRTUAL)
                && program.method_name(id) == name
                && program.signature(id).is_ok_and(|signature| signature.parameters.len() == count)
        };
        let applied: Vec<MethodId> = program.methods(class).filter(is_applied).collect();
        let arity = function_arity(program, &program.base(class)?)?;
        // Too few arguments only make another closure.
        let is_whole = if applied.is_empty() { arity > count } else { arity >= count };
        let is_redirected = |(_, slot)| program.member_name(class.module, slot) == name;
        (is_whole && !program.overrides(class).any(is_redirected)).then_some(applied)
    }
}

/// What makes or takes apart one of FSharp.Core's unions or a `ref` cell, in any version.
fn only_stores_or_fetches(program: &Program, callee: &MethodRef) -> bool {
    const HOLDERS: [&str; 6] =
        ["FSharpRef`", "FSharpOption`", "FSharpValueOption`", "FSharpResult`", "FSharpChoice`", "FSharpList`"];
    let Some(name) = callee.owner.name().filter(|name| program.home_of(name) == "FSharp.Core") else { return false };
    let class = match name {
        TypeName::Defined(id) => program.type_simple_name(*id),
        TypeName::External(external) => external.path.last().map_or("", String::as_str),
    };
    HOLDERS.iter().any(|holder| class.starts_with(holder))
        && (matches!(&*callee.name, "Some" | "Cons")
            || callee.name.starts_with("New")
            || callee.name.starts_with("get_")
            || callee.name.starts_with("set_"))
}
