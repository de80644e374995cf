//! Where the copies go, and whether every routine may name what it now has to.

use super::plan::{Plan, Role};
use crate::Reason;
use crate::error::Result;
use crate::metadata::flags::Access;
use crate::model::{Program, Type, TypeId, Types};

impl Plan<'_> {
    /// The type that the class of the copies is nested in, if it must be.
    pub fn find_host(&mut self) -> Result<Option<TypeId>> {
        let program = self.shared.program;
        let mut candidates = vec![None];
        for routine in &self.routines {
            if let Role::Copy(copy, template) = &routine.role {
                let owner = copy.method.definition.filter(|_| template.needs_owner).map(|method| program.owner(method));
                for candidate in [Some(program.owner(self.family.root())), owner] {
                    if !candidates.contains(&candidate) {
                        candidates.push(candidate);
                    }
                }
            }
        }
        let mut best: Option<(Option<TypeId>, Vec<usize>)> = None;
        for host in candidates {
            let failing = self.out_of_reach(host)?;
            if failing.is_empty() {
                return Ok(host);
            }
            if best.as_ref().is_none_or(|(_, fewest)| failing.len() < fewest.len()) {
                best = Some((host, failing));
            }
        }
        let (host, failing) = best.unwrap_or_default();
        self.objections.extend(failing.into_iter().map(|function| (function, Reason::OutOfReach)));
        Ok(host)
    }

    /// The functions that could not go, were the copies nested in `host`.
    fn out_of_reach(&self, host: Option<TypeId>) -> Result<Vec<usize>> {
        let program = self.shared.program;
        let home =
            |routine: usize| self.family.bodies.get(routine).map_or(host, |body| Some(program.owner(body.view.method)));
        let mut failing = Vec::new();
        for (index, routine) in self.routines.iter().enumerate() {
            let sees = |named: &Type| is_visible(program, home(index), named);
            for (_, target, _) in routine.calls() {
                if !home(target).is_none_or(|class| sees(&Type::class(class, Types::default()))) {
                    failing.push(self.routines[target].function);
                }
            }
            let has_access = match &routine.role {
                Role::Kept => continue,
                Role::Lifted => true,
                Role::Copy(copy, template) => {
                    let owner = copy.method.definition.map(|method| program.owner(method));
                    let is_inside =
                        host.is_some_and(|host| program.self_and_enclosing(host).any(|outer| Some(outer) == owner));
                    (is_inside || !template.needs_owner)
                        && copy.method.owner.arguments().iter().chain(&*copy.method.arguments).all(sees)
                }
            };
            let constraints = routine
                .variables
                .iter()
                .filter_map(|&number| self.family.variables.get(number))
                .flat_map(|variable| &variable.constraints);
            if !(has_access && self.signature(index)?.0.iter().chain(constraints).all(sees)) {
                failing.push(routine.function);
            }
        }
        Ok(failing)
    }
}

/// For a type that some code of this assembly names already.
fn is_visible(program: &Program, from: Option<TypeId>, named: &Type) -> bool {
    let is_protected = |level| !matches!(program.type_flags(level).access(), Access::Public | Access::Assembly);
    !named.any(&mut |part| match part.defined() {
        Some(id) if id.is_in_main() => !program.can_name_type(from, &Type::class(id, Types::default())),
        Some(id) => program.self_and_enclosing(id).any(is_protected),
        None => false,
    })
}
