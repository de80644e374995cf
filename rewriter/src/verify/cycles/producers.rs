//! Which instructions of a method can have pushed the first operand of another, or stored what a variable holds.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::il::{Instruction, Listing, Op, Region};
use crate::metadata::Token;
use crate::model::{ModuleId, Program};

/// The search gives up once it has copied this many values between labels.
const MAX_WORK: usize = 1 << 22;
/// A value with more producers than this counts as unknown.
const MAX_PRODUCERS: usize = 16;

/// Whether it is a local rather than an argument, and its number.
type Variable = (bool, u16);

/// The positions of the producers in order, if they are known. A local that is still null has none.
type Value = Option<Rc<[usize]>>;

#[derive(Clone, Default, PartialEq)]
struct State {
    stack: Vec<Value>,
    /// The variables that are stored to in several places, but for the locals that are still null.
    variables: BTreeMap<Variable, Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stores {
    /// The only store to a local.
    One(usize),
    Several,
    /// Its address is taken.
    Hidden,
}

struct Search<'a> {
    listing: &'a Listing,
    stores: FxHashMap<Variable, Stores>,
    entries: FxHashMap<usize, State>,
    pending: BTreeSet<usize>,
    found: Vec<Value>,
    work: usize,
}

/// By instruction: the producers of its first operand; for a load of a variable, those of what was stored.
pub(super) fn find(program: &Program, module: ModuleId, listing: &Listing) -> Option<Vec<Option<Box<[usize]>>>> {
    let (entries, pending) = Default::default();
    let found = vec![None; listing.instructions.len()];
    let mut search = Search { listing, stores: stores(listing), entries, pending, found, work: 0 };
    search.run(|instruction| program.stack_effect(module, instruction).ok())?;
    let of = |(at, instruction): (usize, &Instruction<Token>)| {
        let at = match variable_of(instruction).and_then(|variable| search.stores.get(&variable)) {
            Some(&Stores::One(store)) => store,
            _ => at,
        };
        search.found[at].as_deref().map(Box::from)
    };
    Some(listing.instructions.iter().enumerate().map(of).collect())
}

fn variable_of(instruction: &Instruction<Token>) -> Option<Variable> {
    Some((matches!(instruction.op, Op::Ldloc | Op::Ldloca | Op::Stloc), instruction.variable()?))
}

fn is_store(instruction: &Instruction<Token>) -> bool {
    matches!(instruction.op, Op::Stloc | Op::Starg)
}

fn stores(listing: &Listing) -> FxHashMap<Variable, Stores> {
    let mut stores = FxHashMap::default();
    for (at, instruction) in listing.instructions.iter().enumerate() {
        let Some(variable) = variable_of(instruction) else { continue };
        let kind = match (instruction.op, stores.get(&variable)) {
            (Op::Ldloca | Op::Ldarga, _) => Stores::Hidden,
            (Op::Ldloc | Op::Ldarg, _) | (_, Some(Stores::Hidden)) => continue,
            (Op::Stloc, None) => Stores::One(at),
            _ => Stores::Several,
        };
        stores.insert(variable, kind);
    }
    stores
}

fn either(one: &Value, other: &Value) -> Value {
    if one == other {
        return one.clone();
    }
    let all: BTreeSet<usize> = one.as_deref()?.iter().chain(other.as_deref()?).copied().collect();
    (all.len() <= MAX_PRODUCERS).then(|| all.into_iter().collect())
}

impl<'a> Search<'a> {
    fn run(&mut self, effect: impl Fn(&Instruction<Token>) -> Option<(usize, usize)>) -> Option<()> {
        let (listing, labelled) = (self.listing, self.listing.labelled());
        let arguments = self.stores.keys().filter(|(is_local, _)| !is_local).map(|&argument| (argument, None));
        self.reach(0, &State { stack: Vec::new(), variables: arguments.collect() });
        while let Some(start) = self.pending.pop_first() {
            let mut state = self.entries[&start].clone();
            for (at, instruction) in listing.instructions.iter().enumerate().skip(start) {
                self.enter_handlers(at, &state);
                self.step(at, effect(instruction)?, &mut state)?;
                if instruction.op == Op::Leave {
                    self.leave(at, &mut state);
                }
                instruction.targets().iter().for_each(|&target| self.reach(target as usize, &state));
                if self.work > MAX_WORK {
                    return None;
                } else if !instruction.op.falls_through() {
                    break;
                } else if labelled[at + 1] {
                    self.reach(at + 1, &state);
                    break;
                }
            }
        }
        Some(())
    }

    fn step(&mut self, at: usize, (pops, pushes): (usize, usize), state: &mut State) -> Option<()> {
        let instruction = &self.listing.instructions[at];
        let pops = if instruction.op == Op::Ret { state.stack.len() } else { pops };
        let first = state.stack.drain(state.stack.len().checked_sub(pops)?..).next().flatten();
        self.found[at] = match variable_of(instruction).filter(|it| self.stores.get(it) == Some(&Stores::Several)) {
            Some(variable) if is_store(instruction) => {
                state.variables.insert(variable, first.clone());
                first
            }
            Some(variable) => state.variables.get(&variable).cloned().unwrap_or_else(|| Some(Rc::default())),
            None => first,
        };
        state.stack.extend((0..pushes).map(|_| Some(Rc::from([at]))));
        Some(())
    }

    fn reach(&mut self, label: usize, state: &State) {
        self.work += 1 + state.stack.len() + state.variables.len();
        let mut merged = state.clone();
        if let Some(known) = self.entries.get(&label) {
            merged.stack = known.stack.iter().zip(&state.stack).map(|(old, new)| either(old, new)).collect();
            for (variable, old) in &known.variables {
                merged.variables.entry(*variable).and_modify(|new| *new = either(old, new)).or_insert(old.clone());
            }
            if merged == *known {
                return;
            }
        }
        self.entries.insert(label, merged);
        self.pending.insert(label);
    }

    fn regions_around(&mut self, at: usize) -> impl Iterator<Item = &'a Region<Token>> + use<'a> {
        self.work += self.listing.regions.len() / 16;
        self.listing.regions.iter().filter(move |region| (region.try_start..region.try_end).contains(&(at as u32)))
    }

    /// A handler sees the variables as they are at the start of its try block, or after any store in it.
    fn enter_handlers(&mut self, at: usize, state: &State) {
        let follows_store = at > 0 && is_store(&self.listing.instructions[at - 1]);
        let regions = self.regions_around(at).filter(|region| follows_store || region.try_start as usize == at);
        for (label, depth) in regions.flat_map(Region::entries) {
            self.reach(label as usize, &State { stack: vec![None; depth.into()], variables: state.variables.clone() });
        }
    }

    /// Forgets the variables that a `finally` on the way out may store to.
    fn leave(&mut self, at: usize, state: &mut State) {
        state.stack.clear();
        for region in self.regions_around(at) {
            let handler = &self.listing.instructions[region.handler_start as usize..region.handler_end as usize];
            state
                .variables
                .extend(handler.iter().filter(|it| is_store(it)).filter_map(variable_of).map(|it| (it, None)));
            self.work += handler.len();
        }
    }
}
