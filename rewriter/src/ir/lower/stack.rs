//! Decides which values wait on the stack, and where the others are loaded and stored.

use super::reloads::Reloads;
use crate::il::{Op, Origin};
use crate::ir::instruction::Home;
use crate::ir::lift::wanted_type;
use crate::ir::typing::can_be_declared;
use crate::ir::{Block, Def, Function, Inst, Slot, Table, Unfit, Value};
use crate::model::Type;

#[derive(Clone, Copy)]
pub(super) enum Step {
    /// An instruction, whose operands are on the stack.
    Run(Inst),
    Argument(u16, Option<Origin>),
    Load(Slot, Option<Origin>),
    Store(Slot, Option<Origin>),
    Pop(Option<Origin>),
}

/// A value that may still stay on the stack.
struct Waiting {
    value: Value,
    /// The first instruction of the code that computes it. `None` if it was there when the block began.
    start: Option<Inst>,
}

struct Scheduler<'a> {
    function: &'a mut Function,
    use_counts: Table<Value, u32>,
    /// The block of its latest use.
    used_in: Table<Value, Option<Block>>,
    stays: Table<Value, bool>,
    /// It is a constant, or a load of a variable that does not change meanwhile, and is written again for each use.
    is_repeated: Table<Value, bool>,
    /// What is loaded in front of each instruction.
    loads: Table<Inst, Vec<Value>>,
    reloads: Reloads,
    spills: Table<Value, Option<Slot>>,
    /// Its one parameter comes on the stack.
    is_on_stack: Table<Block, bool>,
}

pub(super) fn schedule(function: &mut Function, order: &[Block]) -> Result<Table<Block, Vec<Step>>, Unfit> {
    let mut scheduler = Scheduler {
        use_counts: function.per_value(0),
        used_in: function.per_value(None),
        stays: function.per_value(false),
        is_repeated: function.per_value(false),
        loads: function.per_inst(Vec::new()),
        reloads: Reloads::of(function, order),
        spills: function.per_value(None),
        is_on_stack: function.per_block(false),
        function,
    };
    scheduler.survey(order);
    order.iter().for_each(|&block| scheduler.settle(block));
    let mut steps = scheduler.function.per_block(Vec::new());
    steps[order[0]] = scheduler.save_arguments()?;
    for &block in order {
        scheduler.write(block, &mut steps[block])?;
    }
    Ok(steps)
}

impl Scheduler<'_> {
    fn survey(&mut self, order: &[Block]) {
        let function = &*self.function;
        let mut is_jumped_to = function.per_block(false);
        for &block in order {
            let incoming = if function.parameters(block).len() == 1 { function.incoming(block) } else { Vec::new() };
            let is_caught = incoming.iter().any(|&(from, _)| function[from].op == Op::Try);
            let is_near =
                |&(from, _): &(Inst, usize)| function.region_of(function.block_of(from)) == function.region_of(block);
            // III.1.7.5: the depth of the stack must be known from an earlier instruction.
            self.is_on_stack[block] =
                is_caught || (!incoming.is_empty() && is_jumped_to[block] && incoming.iter().all(is_near));
            function.successors(block).for_each(|next| is_jumped_to[next] = true);
            for inst in function.insts(block) {
                for value in function[inst].values() {
                    self.use_counts[value] += 1;
                    self.used_in[value] = Some(block);
                }
            }
        }
        for inst in function.all_insts() {
            let Some(result) = function.result(inst) else { continue };
            self.is_repeated[result] = function[inst].is_constant() || self.reloads.can_repeat(function, inst);
        }
    }

    fn may_stay(&self, value: Value, block: Block) -> bool {
        self.use_counts[value] == 1 && self.used_in[value] == Some(block) && !self.is_repeated[value]
    }

    fn settle(&mut self, block: Block) {
        let function = &*self.function;
        let arriving =
            function.parameters(block).iter().filter(|&&it| self.is_on_stack[block] && self.may_stay(it, block));
        let mut waiting: Vec<Waiting> = arriving.map(|&value| Waiting { value, start: None }).collect();
        for inst in function.insts(block).filter(|&inst| !function.result(inst).is_some_and(|it| self.is_repeated[it]))
        {
            let operands: Vec<Value> = function[inst].values().collect();
            // From the last operand back, each one that is waiting lets the start of the code move further up.
            let (mut start, mut height, mut loaded) = (Some(inst), waiting.len(), Vec::new());
            for (index, &operand) in operands.iter().enumerate().rev() {
                let found = waiting[..height].iter().rposition(|it| it.value == operand);
                let can_load_before = |first: Option<Inst>, &earlier: &Value| {
                    let is_below = waiting[..found.unwrap_or(0)].iter().any(|it| it.value == earlier);
                    is_below || first.is_some_and(|first| self.is_made_before(earlier, first))
                };
                match found.filter(|&at| operands[..index].iter().all(|it| can_load_before(waiting[at].start, it))) {
                    Some(at) => {
                        self.stays[operand] = true;
                        (start, height) = (waiting[at].start, at);
                    }
                    None => loaded.push((start, operand)),
                }
            }
            waiting.truncate(height);
            waiting.retain(|it| !operands.contains(&it.value) && function[inst].op != Op::Localloc);
            for (before, operand) in loaded {
                self.loads[before.expect("only what is on the stack lies under a block's parameter")].push(operand);
            }
            waiting.extend(
                function.result(inst).filter(|&it| self.may_stay(it, block)).map(|value| Waiting { value, start }),
            );
        }
    }

    fn is_made_before(&self, value: Value, inst: Inst) -> bool {
        let function = &*self.function;
        let Some(made) = function.producer(value) else { return true };
        if self.is_repeated[value] {
            return self.reloads.holds_at(function, made, inst);
        }
        function.block_of(made) != function.block_of(inst) || self.reloads.is_before(made, inst)
    }

    /// An argument that the method assigns to is copied first, if its first value is needed later.
    fn save_arguments(&mut self) -> Result<Vec<Step>, Unfit> {
        let function = &*self.function;
        let is_argument =
            |value: &Value| matches!(function.def(*value), Def::Parameter(block, _) if block == function.entry());
        let is_opening = |&inst: &Inst| function[inst].op == Op::Stloc && function[inst].args.iter().all(is_argument);
        let goes_home = |&inst: &Inst| {
            let home = function[inst].slot().and_then(|slot| function.slots[slot].home);
            matches!(home, Some(Home::Argument(index)) if function.arguments()[usize::from(index)] == function[inst].args[0])
        };
        let opening = function.insts(function.entry()).take_while(|inst| is_opening(inst) && goes_home(inst));
        let settled: Vec<Value> = opening.map(|inst| function[inst].args[0]).collect();
        let homes: Vec<_> = function.slots.keys().filter_map(|slot| function.slots[slot].home).collect();
        let mut steps = Vec::new();
        for (argument, index) in function.arguments().to_vec().into_iter().zip(0..) {
            if homes.contains(&Home::Argument(index))
                && self.use_counts[argument] > u32::from(settled.contains(&argument))
            {
                steps.extend([Step::Argument(index, None), Step::Store(self.spill(argument)?, None)]);
            }
        }
        Ok(steps)
    }

    fn spill(&mut self, value: Value) -> Result<Slot, Unfit> {
        if let Some(slot) = self.spills[value] {
            return Ok(slot);
        }
        let own = declarable(self.function, self.function.type_of(value));
        let wanted = || wanted_type(self.function, value, 0);
        let held = if own == Some(Type::OBJECT) { wanted().or(own) } else { own.or_else(wanted) };
        let slot = self.function.add_slot(held.ok_or(Unfit("a value of unknown type would need a local"))?);
        Ok(*self.spills[value].insert(slot))
    }

    fn load(&mut self, value: Value, origin: Option<Origin>) -> Result<Step, Unfit> {
        Ok(match self.function.def(value) {
            Def::Result(inst) if self.is_repeated[value] => Step::Run(inst),
            Def::Parameter(block, index) if block == self.function.entry() && self.spills[value].is_none() => {
                Step::Argument(index as u16, origin)
            }
            _ => Step::Load(self.spill(value)?, origin),
        })
    }

    /// What becomes of a value that is on top of the stack.
    fn put_away(&mut self, value: Value, origin: Option<Origin>) -> Result<Option<Step>, Unfit> {
        Ok(match self.use_counts[value] {
            0 => Some(Step::Pop(origin)),
            _ if self.stays[value] => None,
            _ => Some(Step::Store(self.spill(value)?, origin)),
        })
    }

    fn write(&mut self, block: Block, steps: &mut Vec<Step>) -> Result<(), Unfit> {
        if self.is_on_stack[block] {
            steps.extend(self.put_away(self.function.parameters(block)[0], None)?);
        }
        for inst in self.function.insts(block).collect::<Vec<_>>() {
            let (result, origin) = (self.function.result(inst), self.function[inst].origin);
            if result.is_some_and(|result| self.is_repeated[result]) {
                continue;
            }
            for value in std::mem::take(&mut self.loads[inst]).into_iter().rev() {
                steps.push(self.load(value, origin)?);
            }
            let target =
                self.function[inst].targets.first().filter(|edge| !edge.args.is_empty()).map(|edge| edge.block);
            if let Some(target) = target.filter(|&target| !self.is_on_stack[target]) {
                for parameter in self.function.parameters(target).to_vec().into_iter().rev() {
                    steps.extend(self.put_away(parameter, origin)?);
                }
            }
            steps.push(Step::Run(inst));
            if let Some(result) = result {
                steps.extend(self.put_away(result, origin)?);
            }
        }
        Ok(())
    }
}

/// A bare token does not say whether it names a class, but a signature in the same function may.
pub(super) fn declarable(function: &Function, held: &Type) -> Option<Type> {
    match held {
        _ if can_be_declared(held) => Some(held.clone()),
        Type::Vector(item) => Some(Type::vector(&declarable(function, item)?)),
        Type::ByRef(target) => Some(Type::ByRef(declarable(function, target)?.into())),
        _ => {
            let callees = function.all_insts().filter_map(|inst| function[inst].method());
            let declared = callees.flat_map(|callee| callee.instantiated().parameters);
            let mut found = None;
            function.types().cloned().chain(declared).any(|named| {
                named.any(&mut |part| {
                    found = Some(part.clone()).filter(|part| part == held && can_be_declared(part));
                    found.is_some()
                })
            });
            found
        }
    }
}
