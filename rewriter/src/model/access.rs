//! What code placed in the main module may name (I.8.5.3). Where the rules are subtle, the answer is no.

use super::{Code, ModuleId, Program, Ref, Type, TypeId, TypeName};
use crate::metadata::flags::Access;

impl Program {
    /// Whether a method of `host` could hold this code. With no host, it is a new top-level type.
    pub fn can_host(&self, host: Option<TypeId>, code: &Code) -> bool {
        code.locals.iter().all(|local| self.can_name_type(host, local))
            && code.references().all(|named| self.can_name(host, named))
    }

    pub fn can_name(&self, host: Option<TypeId>, named: &Ref) -> bool {
        self.can_use_member(host, named) && named.types().all(|part| self.can_name_type(host, part))
    }

    /// Leaves aside the types that it names.
    pub fn can_use_member(&self, host: Option<TypeId>, named: &Ref) -> bool {
        // Without metadata, only a member of the base library is known to be within reach: it has no friends.
        let unresolved_ok = |owner: &Type| owner.name().is_none_or(|name| self.is_in_base_library(name));
        match named {
            Ref::Method(method) => match method.definition {
                Some(id) => self.can_use(host, self.owner(id), self.method_flags(id).access()),
                None => unresolved_ok(&method.owner) && !may_be_protected(&method.name),
            },
            Ref::Field(field) => match field.definition {
                Some(id) => self.can_use(host, self.field_owner(id), self.field_flags(id).access()),
                None => unresolved_ok(&field.owner),
            },
            _ => true,
        }
    }

    pub fn can_name_type(&self, host: Option<TypeId>, named: &Type) -> bool {
        !named.any(&mut |part| match part {
            Type::Named { name: TypeName::Defined(id), .. } => !self.can_see(host, *id),
            Type::Named { name, .. } => !self.is_in_base_library(name),
            _ => false,
        })
    }

    pub fn can_see(&self, host: Option<TypeId>, id: TypeId) -> bool {
        self.self_and_enclosing(id).all(|level| {
            let access = self.type_flags(level).access();
            self.can_use(host, self.enclosing(level).unwrap_or(level), access)
        })
    }

    fn can_use(&self, host: Option<TypeId>, declarer: TypeId, access: Access) -> bool {
        match access {
            Access::Public => true,
            Access::Assembly | Access::FamilyOrAssembly => declarer.module == ModuleId::MAIN,
            Access::Private | Access::Family | Access::FamilyAndAssembly => {
                host.is_some_and(|host| self.self_and_enclosing(host).any(|outer| outer == declarer))
            }
            Access::CompilerControlled => false,
        }
    }
}

/// The protected members of `Object`, which any class can call. Those of other base classes need a `this` of a
/// derived type, and callers do not move code out of such a type unless the member was resolved.
fn may_be_protected(name: &str) -> bool {
    matches!(name, "MemberwiseClone" | "Finalize")
}
