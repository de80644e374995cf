//! What other assemblies can reach, and which methods can fill a virtual slot.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::il::Op;
use crate::metadata::flags::{Access, MethodFlags, TypeFlags};
use crate::metadata::{Table, col};
use crate::model::{MethodId, ModuleId, Program, Type, TypeId};
use crate::verify::facts::{friends, is_exported, is_outward};

/// A call that can reach more classes than this counts as unknown.
const MAX_FAMILY: usize = 256;

pub(super) struct Hierarchy<'a> {
    pub program: &'a Program,
    has_friends: bool,
    /// The types that derive directly from each type, or list it as an interface.
    subtypes: FxHashMap<TypeId, Vec<TypeId>>,
    /// What implements a static abstract method is not itself virtual.
    explicit_overrides: FxHashSet<MethodId>,
}

impl<'a> Hierarchy<'a> {
    pub fn new(program: &'a Program) -> Self {
        use col::interface_impl::{CLASS, INTERFACE};
        let metadata = &program.main().metadata;
        let bases = program.types(ModuleId::MAIN).map(|id| (id, program.base_token(id)));
        let interface = |row| (TypeId::in_main(metadata.get(CLASS, row)), metadata.token(INTERFACE, row));
        let mut subtypes = FxHashMap::<TypeId, Vec<TypeId>>::default();
        for (id, above) in bases.chain(metadata.rows(Table::InterfaceImpl).map(interface)) {
            program.own_type_in(above).into_iter().for_each(|above| subtypes.entry(above).or_default().push(id));
        }
        let body =
            |row| program.resolve_method(ModuleId::MAIN, metadata.token(col::method_impl::BODY, row)).ok()?.definition;
        let explicit_overrides = metadata.rows(Table::MethodImpl).filter_map(body).collect();
        Self { program, has_friends: !friends(program, ModuleId::MAIN).is_empty(), subtypes, explicit_overrides }
    }

    /// Whether some other assembly can name a member of `class` that has this access.
    pub fn is_exposed(&self, class: TypeId, access: Access) -> bool {
        let levels = self.program.self_and_enclosing(class).map(|level| self.program.type_flags(level).access());
        let is_internal = |access| self.has_friends && matches!(access, Access::Assembly | Access::FamilyAndAssembly);
        levels.chain([access]).all(|access| is_outward(access) || is_internal(access))
    }

    /// Whether unknown code can call the method without having been given its address. Friends were compiled against
    /// the original, so they call only what `existed` there.
    pub fn is_way_in(&self, id: MethodId, existed: impl Fn() -> bool) -> bool {
        let (flags, class) = (self.program.method_flags(id), self.program.owner(id));
        flags.contains(MethodFlags::VIRTUAL)
            || self.explicit_overrides.contains(&id)
            || is_outward(flags.access()) && is_exported(self.program, class)
            || self.is_exposed(class, flags.access()) && existed()
    }

    pub fn is_dispatched(&self, op: Op, id: MethodId) -> bool {
        op == Op::Callvirt
            && self.program.method_flags(id) & (MethodFlags::VIRTUAL | MethodFlags::FINAL) == MethodFlags::VIRTUAL
            && !self.has_flag(self.program.owner(id), TypeFlags::SEALED)
    }

    fn has_flag(&self, class: TypeId, flag: TypeFlags) -> bool {
        self.program.type_flags(class).contains(flag)
    }

    /// A type and all below it, if no other assembly can add one.
    pub fn closed_family(&self, root: TypeId) -> Option<Vec<TypeId>> {
        let is_closed =
            |&class: &TypeId| self.has_flag(class, TypeFlags::SEALED) || !self.is_exposed(class, Access::Public);
        self.family(root).filter(|family| root.is_in_main() && family.iter().all(is_closed))
    }

    fn family(&self, root: TypeId) -> Option<Vec<TypeId>> {
        let (mut family, mut pending) = (BTreeSet::from([root]), vec![root]);
        while let Some(member) = pending.pop() {
            let below = self.subtypes.get(&member).into_iter().flatten().take(MAX_FAMILY);
            pending.extend(below.filter(|&&subtype| family.insert(subtype)));
            if family.len() > MAX_FAMILY {
                return None;
            }
        }
        Some(family.into_iter().collect())
    }

    /// At least every method that a call of `declared` can run on an object of one of these classes.
    pub fn overrides(&self, declared: MethodId, classes: Vec<TypeId>) -> Option<Vec<MethodId>> {
        let (program, declarer) = (self.program, self.program.owner(declared));
        let mut holders = BTreeSet::new();
        if self.has_flag(declarer, TypeFlags::INTERFACE) {
            // An interface that extends it may hold a default.
            let below = self.subtypes.get(&declarer).into_iter().flatten().copied();
            let extensions = below.filter(|&below| self.has_flag(below, TypeFlags::INTERFACE));
            holders.extend(extensions.map(|it| self.family(it)).collect::<Option<Vec<_>>>()?.concat());
            holders.retain(|&holder| self.has_flag(holder, TypeFlags::INTERFACE));
            holders.insert(declarer);
        }
        for class in classes.into_iter().filter(|&class| !self.has_flag(class, TypeFlags::INTERFACE)) {
            for base in program.self_and_bases(&program.self_type(class).ok()?).take_while(|base| *base != Type::OBJECT)
            {
                let base = program.definition(&base)?;
                if !holders.insert(base) || base == declarer || program.is_value_type(base) {
                    break;
                }
            }
        }

        // An explicit override leads to a method of any name, which may be overridden in turn.
        let redirections = holders.iter().flat_map(|&class| {
            let name = move |token| program.member_name(class.module, token);
            program.overrides(class).map(move |(body, slot)| (name(slot), name(body)))
        });
        let redirections: BTreeSet<(&str, &str)> = redirections.collect();
        let (mut names, mut pending) = (BTreeSet::new(), vec![program.method_name(declared)]);
        while let Some(name) = pending.pop() {
            if names.insert(name) {
                pending.extend(redirections.range((name, "")..).take_while(|it| it.0 == name).map(|it| it.1));
            }
        }
        let may_run = |&id: &MethodId| {
            program.method_flags(id) & (MethodFlags::VIRTUAL | MethodFlags::ABSTRACT) == MethodFlags::VIRTUAL
                && names.contains(program.method_name(id))
        };
        Some(holders.iter().flat_map(|&class| program.methods(class)).filter(may_run).collect())
    }
}
