//! Follows the evaluation stack along every path through a method (III.1.7).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::fault::{Finding, Rule};
use super::frame::Frame;
use super::machine::Machine;
use super::values::Value;
use crate::error::Result;
use crate::il::{Handler, Op};
use crate::model::{Program, Storage, Type};

/// How many values may be carried to labels in one method. Real ones carry a few thousand at most.
const MAX_CARRIED: usize = 1 << 20;

pub(super) fn check(program: &Program, frame: &Frame<'_>, max_stack: u16, findings: &mut Vec<Finding>) -> Result<()> {
    let machine = Machine::new(program, frame, findings)?;
    let entries = vec![None; frame.listing.instructions.len()];
    let mut walk = Walk { machine, frame, entries, pending: BinaryHeap::new(), carried: 0 };
    walk.reach(0);
    for region in &frame.listing.regions {
        let thrown = match region.kind {
            Handler::Catch(class) => match program.resolve_type(frame.id.module, class)?.stored_as(Storage::Class) {
                class @ Type::Named { .. } => Value::Object(class),
                _ => Value::AnyObject,
            },
            _ => Value::AnyObject,
        };
        for (label, depth) in region.entries() {
            walk.machine.stack = vec![thrown.clone(); depth.into()];
            walk.reach(label as usize);
        }
    }
    while let Some(Reverse(start)) = walk.pending.pop() {
        walk.follow(start, max_stack.into())?;
    }
    Ok(())
}

struct Walk<'a> {
    machine: Machine<'a>,
    frame: &'a Frame<'a>,
    /// The stack at each label that has been reached.
    entries: Vec<Option<Box<[Value]>>>,
    pending: BinaryHeap<Reverse<usize>>,
    carried: usize,
}

impl Walk<'_> {
    /// Runs from one label to the next.
    fn follow(&mut self, start: usize, max_stack: usize) -> Result<()> {
        let Frame { listing, labelled, blocks, .. } = self.frame;
        self.machine.stack.clear();
        self.machine.stack.extend(self.entries[start].iter().flatten().cloned());
        for (at, instruction) in listing.instructions.iter().enumerate().skip(start) {
            if !self.machine.step(at)? {
                break;
            }
            let (op, depth) = (instruction.op, self.machine.stack.len());
            if depth > max_stack {
                self.machine.report(Rule::Stack, format!("the stack grows past its declared size of {max_stack}"));
                break;
            }
            for &target in instruction.targets() {
                self.report_regions(blocks.transfer_fault(op, at, target as usize, depth));
                self.reach(target as usize);
            }
            if !op.falls_through() {
                self.report_regions(blocks.ending_fault(op, at));
                break;
            }
            if labelled[at + 1] || at + 1 == listing.instructions.len() {
                self.report_regions(blocks.transfer_fault(Op::Nop, at, at + 1, depth));
                self.reach(at + 1);
                break;
            }
        }
        Ok(())
    }

    fn report_regions(&mut self, problem: Option<&str>) {
        if let Some(problem) = problem {
            self.machine.report(Rule::Regions, problem.to_owned());
        }
    }

    /// Brings the current stack to a label.
    fn reach(&mut self, label: usize) {
        let (typing, stack) = (self.machine.typing, &self.machine.stack);
        self.carried += stack.len();
        let problem = match self.entries.get_mut(label) {
            _ if self.carried > MAX_CARRIED => (Rule::Stack, "its branches carry too many values to check".to_owned()),
            None => (Rule::Stack, "control runs off the end of the method".to_owned()),
            Some(first @ None) => {
                *first = Some(stack.as_slice().into());
                return self.pending.push(Reverse(label));
            }
            Some(Some(known)) if known.len() != stack.len() => {
                (Rule::Stack, format!("paths meet with {} and {} values on the stack", known.len(), stack.len()))
            }
            Some(Some(known)) => {
                let (mut clash, mut has_grown) = (None, false);
                for (old, new) in known.iter_mut().zip(stack).filter(|(old, new)| old != new) {
                    let merged = typing.merge(old, new).unwrap_or_else(|| {
                        clash = Some(format!("paths meet with {} and {}", typing.show(old), typing.show(new)));
                        Value::Any
                    });
                    has_grown |= merged != *old;
                    *old = merged;
                }
                if has_grown && self.pending.peek() != Some(&Reverse(label)) {
                    self.pending.push(Reverse(label));
                }
                let Some(clash) = clash else { return };
                (Rule::Types, clash)
            }
        };
        self.machine.report(problem.0, problem.1);
    }
}
