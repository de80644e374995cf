//! What the values in one method were obtained from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Definition, Flow, Variable};
use crate::il::{Listing, Op};

/// A method whose values have not settled after this many sweeps is taken to walk.
const MAX_SWEEPS: usize = 16;
/// A value made from more than this many others is taken to be a step.
const MAX_INGREDIENTS: usize = 256;

/// A set of parameters, or of generic parameters. The last bit stands for all that have no bit of their own.
pub(super) type Bits = u64;

pub(super) fn bit(index: usize) -> Bits {
    1 << index.min(63)
}

/// Whether a value comes, by way of a call, from a variable that `is_start` accepts, as `cell.Rest.Force()` does.
/// Fields alone lead only to what exists already, and a new object is no step along an old one.
pub(super) fn is_step(
    listing: &Listing,
    flow: &Flow,
    value: Option<usize>,
    is_start: impl Fn(Variable) -> bool,
) -> bool {
    let (mut pending, mut seen) = (vec![(value, false)], FxHashSet::default());
    while let Some((value, after_call)) = pending.pop() {
        let Some(at) = value.filter(|_| seen.len() < MAX_INGREDIENTS) else { return true };
        let instruction = &listing.instructions[at];
        if !seen.insert((at, after_call)) || instruction.op == Op::Newobj {
            continue;
        }
        match Variable::of(instruction) {
            Some(variable) if after_call && is_start(variable) => return true,
            Some(variable) => pending.extend(flow.stores(variable).map(|store| (flow.operand(store, 0), after_call))),
            None => pending.extend(flow.operands(at).map(|operand| (operand, after_call || instruction.op.is_call()))),
        }
    }
    false
}

/// The parameter whose value on entry this is.
pub(super) fn passed_parameter(listing: &Listing, flow: &Flow, producer: usize) -> Option<usize> {
    let source = flow.source(listing, producer);
    let index = listing.instructions[source].variable().filter(|_| listing.op(source) == Some(Op::Ldarg))?;
    (flow.definition(Variable::Argument(index), source) == Definition::Entry).then_some(index.into())
}

/// The parameters that each value and variable may have been obtained from, whatever the order of the code.
pub(super) struct Origins {
    values: Vec<Bits>,
    variables: FxHashMap<Variable, Bits>,
    /// Of all the values that meet another on the stack.
    merged: Bits,
}

impl Origins {
    pub fn trace(listing: &Listing, flow: &Flow) -> Option<Self> {
        let mut origins =
            Self { values: vec![0; listing.instructions.len()], variables: FxHashMap::default(), merged: 0 };
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for (at, instruction) in listing.instructions.iter().enumerate() {
                let variable = Variable::of(instruction);
                let operands =
                    (0..flow.operands(at).len()).fold(0, |set, index| set | origins.of_operand(flow, at, index));
                let value = operands | variable.map_or(0, |variable| origins.of_variable(variable));
                if std::mem::replace(&mut origins.values[at], value) == value {
                    continue;
                }
                changed = true;
                origins.merged |= if flow.is_merged(at) { value } else { 0 };
                // A variable whose address goes to an instruction may be given anything that the instruction has.
                let addressed = flow.operands(at).flatten().map(|operand| &listing.instructions[operand]);
                let addressed =
                    addressed.filter(|operand| matches!(operand.op, Op::Ldloca | Op::Ldarga)).filter_map(Variable::of);
                variable
                    .into_iter()
                    .chain(addressed)
                    .for_each(|written| *origins.variables.entry(written).or_default() |= value);
            }
            if !changed {
                return Some(origins);
            }
        }
        None
    }

    pub fn of_variable(&self, variable: Variable) -> Bits {
        let own = if let Variable::Argument(index) = variable { bit(index.into()) } else { 0 };
        own | self.variables.get(&variable).copied().unwrap_or(0)
    }

    pub fn of_operand(&self, flow: &Flow, at: usize, index: usize) -> Bits {
        flow.operand(at, index).map_or(self.merged, |producer| self.values[producer])
    }
}
