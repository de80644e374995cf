//! The exact class of the first operand of each call, where the method's own code shows it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::il::{Instruction, Listing, Op};
use crate::metadata::Token;
use crate::metadata::flags::TypeFlags;
use crate::model::{MethodId, Program, Type, TypeId};

/// The search gives up, knowing nothing, once it has copied this many values between labels.
const MAX_WORK: usize = 1 << 22;

/// Whether it is a local rather than an argument, and its number.
type Variable = (bool, u16);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Null,
    Exactly(TypeId),
    Any,
}

impl Class {
    fn or(self, other: Class) -> Class {
        match (self, other) {
            (Class::Null, known) | (known, Class::Null) => known,
            _ if self == other => self,
            _ => Class::Any,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
struct State {
    stack: Vec<Class>,
    /// Those that hold something better known than their declared type says.
    variables: BTreeMap<Variable, Class>,
}

struct Search<'a> {
    program: &'a Program,
    method: MethodId,
    listing: &'a Listing,
    locals: Vec<Type>,
    /// Variables whose address is taken.
    untracked: FxHashSet<Variable>,
    entries: FxHashMap<usize, State>,
    pending: BTreeSet<usize>,
    receivers: FxHashMap<usize, TypeId>,
    work: usize,
}

/// By the position of the call.
pub(super) fn exact_classes(program: &Program, method: MethodId, listing: &Listing) -> FxHashMap<usize, TypeId> {
    let locals = program.raw_body(method).ok().flatten().map(|body| program.resolve_locals(method.module, body.locals));
    let Some(Ok(locals)) = locals else { return FxHashMap::default() };
    let (entries, pending, receivers) = Default::default();
    let untracked = untracked(listing);
    let mut search = Search { program, method, listing, locals, untracked, entries, pending, receivers, work: 0 };
    search.run().map(|()| search.receivers).unwrap_or_default()
}

fn variable_of(instruction: &Instruction<Token>) -> Option<Variable> {
    Some((matches!(instruction.op, Op::Ldloc | Op::Ldloca | Op::Stloc), instruction.variable()?))
}

fn untracked(listing: &Listing) -> FxHashSet<Variable> {
    let addressed = listing.instructions.iter().filter(|it| matches!(it.op, Op::Ldloca | Op::Ldarga));
    addressed.filter_map(variable_of).collect()
}

impl Search<'_> {
    fn run(&mut self) -> Option<()> {
        let (listing, labelled) = (self.listing, self.listing.labelled());
        self.reach(0, &State::default());
        while let Some(start) = self.pending.pop_first() {
            let mut state = self.entries[&start].clone();
            for at in start..listing.instructions.len() {
                let instruction = &listing.instructions[at];
                self.enter_handlers(at, &state);
                self.step(at, &mut state)?;
                if instruction.op == Op::Leave {
                    self.run_finally_blocks(at, &mut state);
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

    fn reach(&mut self, label: usize, state: &State) {
        self.work += 1 + state.stack.len() + state.variables.len();
        let mut merged = state.clone();
        if let Some(known) = self.entries.get(&label) {
            merged.stack = known.stack.iter().zip(&state.stack).map(|(old, new)| old.or(*new)).collect();
            merged.variables.retain(|variable, class| {
                *class = known.variables.get(variable).map_or(Class::Any, |old| old.or(*class));
                *class != Class::Any
            });
            if merged == *known {
                return;
            }
        }
        self.entries.insert(label, merged);
        self.pending.insert(label);
    }

    /// A handler sees the variables as they are at the start of its try block, or after any store in it.
    fn enter_handlers(&mut self, at: usize, state: &State) {
        let listing = self.listing;
        let follows_store = at > 0 && matches!(listing.op(at - 1), Some(Op::Stloc | Op::Starg));
        self.work += listing.regions.len() / 16;
        for region in listing.regions.iter().filter(|region| (region.try_start..region.try_end).contains(&(at as u32)))
        {
            if follows_store || region.try_start as usize == at {
                for (label, depth) in region.entries() {
                    let stack = vec![Class::Any; depth.into()];
                    self.reach(label as usize, &State { stack, variables: state.variables.clone() });
                }
            }
        }
    }

    /// Forgets what the handlers of the blocks that are left may store.
    fn run_finally_blocks(&mut self, at: usize, state: &mut State) {
        state.stack.clear();
        for region in
            self.listing.regions.iter().filter(|region| (region.try_start..region.try_end).contains(&(at as u32)))
        {
            let handler = self.listing.instructions.get(region.handler_start as usize..region.handler_end as usize);
            let stores = handler.into_iter().flatten().filter(|it| matches!(it.op, Op::Stloc | Op::Starg));
            stores.filter_map(variable_of).for_each(|variable| _ = state.variables.remove(&variable));
            self.work += handler.map_or(0, <[_]>::len);
        }
    }

    fn step(&mut self, at: usize, state: &mut State) -> Option<()> {
        let instruction = &self.listing.instructions[at];
        let (pops, pushes) = self.program.stack_effect(self.method.module, instruction).ok()?;
        let below = state.stack.len().checked_sub(pops)?;
        let first = state.stack.get(below).copied().unwrap_or(Class::Any);
        state.stack.truncate(below);
        let variable = variable_of(instruction).filter(|variable| !self.untracked.contains(variable));
        let pushed = match (instruction.op, variable, first) {
            (Op::Stloc | Op::Starg, Some(variable), Class::Any) => return Some(_ = state.variables.remove(&variable)),
            (Op::Stloc | Op::Starg, Some(variable), _) => return Some(_ = state.variables.insert(variable, first)),
            (Op::Ldloc | Op::Ldarg, Some(variable), _) if state.variables.contains_key(&variable) => {
                state.variables[&variable]
            }
            (Op::Ldnull, ..) => Class::Null,
            (Op::Dup, ..) | (Op::Castclass | Op::Isinst, _, Class::Exactly(_)) => first,
            _ => self.declared_class(instruction).map_or(Class::Any, Class::Exactly),
        };
        match first {
            Class::Exactly(class) if instruction.op.is_call() => _ = self.receivers.insert(at, class),
            _ if instruction.op.is_call() => _ = self.receivers.remove(&at),
            _ => {}
        }
        state.stack.extend(std::iter::repeat_n(pushed, pushes));
        Some(())
    }

    /// The class that the instruction makes, or the declared type of what it pushes if that is sealed.
    fn declared_class(&self, instruction: &Instruction<Token>) -> Option<TypeId> {
        let (program, module) = (self.program, self.method.module);
        let token = instruction.reference().copied();
        let class = match instruction.op {
            Op::Newobj => return program.resolve_method(module, token?).ok()?.owner.defined(),
            Op::Castclass | Op::Isinst | Op::UnboxAny => program.resolve_type(module, token?).ok()?.defined(),
            Op::Ldfld | Op::Ldsfld => program.resolve_field(module, token?).ok()?.declared_type.defined(),
            Op::Call | Op::Callvirt => program.resolve_uninstantiated(module, token?).ok()?.signature.result.defined(),
            Op::Ldloc => self.locals.get(usize::from(instruction.variable()?))?.defined(),
            Op::Ldarg => {
                let signature = program.signature(self.method).ok()?;
                match usize::from(instruction.variable()?).checked_sub(signature.has_this.into()) {
                    Some(index) => signature.parameters.get(index)?.defined(),
                    None => Some(program.owner(self.method)),
                }
            }
            _ => None,
        };
        class.filter(|&class| program.type_flags(class).contains(TypeFlags::SEALED))
    }
}
