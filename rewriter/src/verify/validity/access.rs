//! Who may use a type or member (I.8.5.3).

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::metadata::flags::Access;
use crate::model::{ModuleId, Program, Type, TypeId};
use crate::verify::facts;

/// Answers for the code of one module.
pub(super) struct Rights<'a> {
    program: &'a Program,
    module: ModuleId,
    sees_internals_of: Mutex<FxHashMap<ModuleId, bool>>,
}

impl<'a> Rights<'a> {
    pub fn new(program: &'a Program, module: ModuleId) -> Self {
        Self { program, module, sees_internals_of: Mutex::default() }
    }

    /// `user` is the class whose code asks; `None` asks for every class of the module.
    pub fn may_name(&self, user: Option<TypeId>, class: TypeId) -> bool {
        self.program.self_and_enclosing(class).all(|class| {
            let access = self.program.type_flags(class).access();
            self.may_use(user, self.program.enclosing(class).unwrap_or(class), access)
        })
    }

    /// Whether `user` may use a member that `owner` declares with this access.
    pub fn may_use(&self, user: Option<TypeId>, owner: TypeId, access: Access) -> bool {
        let program = self.program;
        // A nested class has the rights of the classes around it.
        let users = || user.into_iter().flat_map(|user| program.self_and_enclosing(user));
        let derives = |user: TypeId| {
            let is_owner = |base: Type| program.definition(&base) == Some(owner);
            program.self_type(user).is_ok_and(|user| program.self_and_bases(&user).any(is_owner))
                || program.interfaces(user).flatten().any(is_owner)
        };
        match access {
            Access::Public => true,
            Access::CompilerControlled => owner.module == self.module,
            Access::Private => users().any(|user| user == owner),
            Access::Assembly => self.sees_internals(owner.module),
            Access::Family => users().any(derives),
            Access::FamilyOrAssembly => self.sees_internals(owner.module) || users().any(derives),
            Access::FamilyAndAssembly => self.sees_internals(owner.module) && users().any(derives),
        }
    }

    fn sees_internals(&self, home: ModuleId) -> bool {
        let is_friend = || {
            let own_name = self.program.module(self.module).name();
            facts::friends(self.program, home).iter().any(|friend| friend.eq_ignore_ascii_case(own_name))
        };
        home == self.module
            || self.sees_internals_of.lock().is_ok_and(|mut known| *known.entry(home).or_insert_with(is_friend))
    }
}
