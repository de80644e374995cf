//! Plans the copies of the functions that closures are handed to.

use rustc_hash::FxHashMap;

use super::family::{ClosureId, RoutineId};
use super::plan::{Handed, Handovers, Plan, Role, Routine, Specialization, Step};
use super::receivers::Receiver;
use crate::Reason;
use crate::il::Op;
use crate::ir::Inst;
use crate::model::{Generics, Types};
use crate::reason::require;

/// Copies for one closure, and the size of a copy's type arguments. Polymorphic recursion stops at these.
const MAX_COPIES: usize = 24;
const MAX_TYPE_PARTS: usize = 64;

impl Plan<'_> {
    /// A copy may hand its closures on, and so call for more.
    pub fn add_copies(&mut self, mut pending: Handovers) {
        let mut made = FxHashMap::default();
        while let Some(((from, call), mut closures)) = pending.pop_first() {
            closures.sort_unstable();
            let is_copy = self.routines[from].copy().is_some();
            let blamed = closures.first().filter(|_| !is_copy).map_or(self.routines[from].closure, |first| first.1);
            if let Err(reason) = self.call_copy((from, call), closures, blamed, &mut made, &mut pending) {
                self.objections.push((blamed, reason));
            }
        }
    }

    fn call_copy(
        &mut self,
        (from, call): (RoutineId, Inst),
        closures: Handed,
        blamed: ClosureId,
        made: &mut FxHashMap<Specialization, RoutineId>,
        pending: &mut Handovers,
    ) -> Result<(), Reason> {
        let (data, method) = (&self.function(from)[call], self.callee(from, call).ok_or(Reason::UnsupportedShape)?);
        let stays = |(index, _): &(usize, _)| closures.iter().all(|(gone, _)| gone != index);
        let arguments = data.args.iter().copied().enumerate().filter(stays).map(|(_, value)| value).collect();
        let copy = Specialization { method, closures, checks_null: data.op == Op::Callvirt };
        let target = made.get(&copy).copied().map_or_else(|| self.add_copy(&copy, blamed, pending), Ok)?;
        made.insert(copy, target);
        self.routines[from].steps.insert(call, Step::Call { target, bound: Types::default(), arguments });
        Ok(())
    }

    fn add_copy(
        &mut self,
        copy: &Specialization,
        blamed: ClosureId,
        pending: &mut Handovers,
    ) -> Result<RoutineId, Reason> {
        let (program, receivers) = (self.shared.program, self.shared.receivers);
        let Generics { of_type, of_method } = copy.method.generics();
        let earlier = self.routines.iter().filter(|(_, it)| it.copy().is_some() && it.closure == blamed);
        let is_large = of_type.iter().chain(of_method).any(|argument| argument.is_larger_than(MAX_TYPE_PARTS));
        require(earlier.count() < MAX_COPIES && !is_large, Reason::OverBudget)?;
        let method = copy.method.definition.ok_or(Reason::DependencyMissing)?;
        let template = receivers.template(program, method)?;
        let id = self.routines.push(Routine::new(Role::Copy(copy.clone(), template.clone()), blamed));
        pending.extend(template.hidden_calls.iter().map(|&(call, _)| ((id, call), Vec::new())));
        for &(argument, closure) in &copy.closures {
            let arity = self.family.closures[closure].first().class.arity;
            let (usage, steps) =
                (receivers.usage(program, Receiver { method, argument, arity })?, &mut self.routines[id].steps);
            steps.extend(usage.carriers.iter().map(|&inst| (inst, Step::Remove)));
            for given in &usage.calls {
                let arguments = given.arguments.clone();
                steps.insert(given.call, Step::Call { target: closure.code(), bound: Types::default(), arguments });
            }
            for (call, next) in &usage.handovers {
                pending.entry((id, *call)).or_default().push((next.argument, closure));
            }
        }
        Ok(id)
    }
}
