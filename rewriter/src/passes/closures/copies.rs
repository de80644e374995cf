//! Plans the copies of the functions that closures are handed to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::{Edit, Plan, Role, Routine, Specialization};
use super::receivers::Receiver;
use super::template::Template;
use crate::Reason;
use crate::error::{Error, Result};
use crate::il::Op;
use crate::model::{Generics, Types};

/// Copies for one closure, and the size of a copy's type arguments. Polymorphic recursion stops at these.
const MAX_COPIES: usize = 24;
const MAX_TYPE_PARTS: usize = 64;

impl Plan<'_> {
    pub fn call_copy(&mut self, from: usize, at: usize, mut closures: Vec<(u16, usize)>, blamed: usize) -> Result<()> {
        let method = self.callee(from, at).ok_or_else(|| Error::malformed("a call names no method"))?;
        closures.sort_unstable();
        let copy = Specialization { method, closures, checks_null: self.op(from, at) == Some(Op::Callvirt) };
        let target = match self.copies.get(&copy) {
            Some(&known) => known,
            None => match self.template_for(&copy, blamed) {
                Ok(template) => {
                    self.copies.insert(copy.clone(), self.routines.len());
                    self.routines.push(Routine::new(Role::Copy(copy, template), blamed));
                    self.routines.len() - 1
                }
                Err(reason) => {
                    self.objections.push((blamed, reason));
                    return Ok(());
                }
            },
        };
        self.routines[from].edits.insert(at, Edit::Call { target, bound: Types::default() });
        Ok(())
    }

    fn template_for(&self, copy: &Specialization, blamed: usize) -> Result<Arc<Template>, Reason> {
        let Generics { of_type, of_method } = copy.method.generics();
        let made = self.routines[self.family.bodies.len()..].iter().filter(|routine| routine.function == blamed);
        if made.count() >= MAX_COPIES
            || of_type.iter().chain(of_method).any(|argument| argument.is_larger_than(MAX_TYPE_PARTS))
        {
            return Err(Reason::OverBudget);
        }
        self.shared.receivers.template(self.shared.program, copy.method.definition.ok_or(Reason::DependencyMissing)?)
    }

    /// Copies made on the way are added to the end, and edited in their turn.
    pub fn edit_copies(&mut self) -> Result<()> {
        let mut index = self.family.bodies.len();
        while let Some(Routine { role: Role::Copy(copy, template), function: blamed, .. }) = self.routines.get(index) {
            let (copy, blamed) = (copy.clone(), *blamed);
            let mut handovers: BTreeMap<usize, Vec<(u16, usize)>> =
                template.hidden_calls.iter().map(|&(at, _)| (at, Vec::new())).collect();
            for (&(argument, function), method) in copy.closures.iter().zip(copy.method.definition.iter().cycle()) {
                let receiver =
                    Receiver { method: *method, argument, arity: self.family.functions[function].first().class.arity };
                let usage = match self.shared.receivers.usage(self.shared.program, receiver) {
                    Ok(usage) => usage,
                    Err(reason) => {
                        self.objections.push((function, reason));
                        return Ok(());
                    }
                };
                let edits = &mut self.routines[index].edits;
                edits.extend(usage.carriers.iter().map(|&at| (at, Edit::Remove)));
                edits.extend(
                    usage.calls.iter().map(|&at| (at, Edit::Call { target: function + 1, bound: Types::default() })),
                );
                usage
                    .handovers
                    .iter()
                    .for_each(|(at, next)| handovers.entry(*at).or_default().push((next.argument, function)));
            }
            for (at, closures) in handovers {
                self.call_copy(index, at, closures, blamed)?;
            }
            index += 1;
        }
        Ok(())
    }
}
