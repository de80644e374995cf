//! Takes the loops that the compiler writes for `[a..b]`, `[for .. -> ..]`, `Array.init` and `Array.map` for stages.
//!
//! Each becomes calls of stand-ins, which are then read like any stage. If one is left unfused, the method is
//! started on again without that loop.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::filling::Filling;
use super::links;
use super::stream::{INT64, Kind};
use crate::fsharp::collections::item_of;
use crate::il::{Op, Origin};
use crate::ir::{Builder, Function, Inst, Slot, Value};
use crate::model::{MethodRef, Program, Signature, Type, Types};
use crate::transform::inline::Copier;
use crate::transform::simplify::simplify;

const STAND_IN: &str = "loop ";

#[derive(Default)]
pub(super) struct Loops {
    /// With the place where its loop stored an item.
    stand_ins: Vec<(Kind, Option<Origin>)>,
}

impl Loops {
    pub fn lift_out(program: &Program, function: &mut Function, spared: &[Option<Origin>]) -> Self {
        links::clear_the_way(program, function);
        let mut loops = Self::default();
        for store in function.all_insts().collect::<Vec<_>>() {
            if function.is_removed(store) || spared.contains(&function[store].origin) {
                continue;
            }
            let Some(mut trial) = Filling::may_be(program, function, store).then(|| function.clone()) else { continue };
            let kept = loops.stand_ins.len();
            match Filling::read(program, &mut trial, store).and_then(|it| loops.stand_in(program, &mut trial, it)) {
                Some(()) => *function = trial,
                None => loops.stand_ins.truncate(kept),
            }
        }
        loops
    }

    pub fn kind(&self, callee: &MethodRef) -> Option<Kind> {
        Some(self.stand_ins.get(index_of(callee)?)?.0.clone())
    }

    pub fn left_in(&self, function: &Function) -> Vec<Option<Origin>> {
        function.all_insts().filter_map(|inst| Some(self.stand_ins[index_of(function[inst].callee()?)?].1)).collect()
    }

    fn call(&mut self, b: &mut Builder<'_>, kind: Kind, place: Option<Origin>, args: &[Value], result: Type) -> Value {
        let parameters = args.iter().map(|&it| b.function.type_of(it).clone()).collect();
        let name = format!("{STAND_IN}{}", self.stand_ins.len());
        self.stand_ins.push((kind, place));
        b.get(&MethodRef::planned(&name, Signature::of_static(parameters, result), Types::default()), args)
    }

    fn stand_in(&mut self, program: &Program, function: &mut Function, filling: Filling) -> Option<()> {
        let place = function[filling.store].origin;
        let (mut body, captured) = body_of(program, function, &filling)?;
        let mut b = Builder::before(program, function, filling.entry);
        b.origin = b.function[filling.maker].origin;
        let mut captures: Vec<Value> = captured.iter().map(|it| it.load(&mut b)).collect();
        let mut spent = Vec::new();
        let source = match take_mapped_array(program, b.function, &mut body, &captures, filling.count) {
            Some((index, length)) => {
                spent.extend(length);
                captures.remove(index)
            }
            None => {
                let (start, held) = (b.load(filling.variable), b.function.slots[filling.variable].held.clone());
                let step = if held == INT64 { b.long(filling.step.into()) } else { b.int(filling.step) };
                let count = b.op(Op::ConvI8, &[filling.count]);
                b.function.set_type(count, INT64);
                self.call(&mut b, Kind::Counted, place, &[start, step, count], filling.collection_of(program, &held)?)
            }
        };
        let class = filling.collection_of(program, &body.result_type)?;
        let made = self.call(&mut b, Kind::Body(Rc::new(body)), place, &[captures, vec![source]].concat(), class);
        filling.replace_result(function, made);
        spent.into_iter().for_each(|inst| function.remove(inst));
        simplify(program, function);
        if links::take_for_present(program, function, function.producer(made)?) {
            simplify(program, function);
        }
        Some(())
    }
}

fn index_of(callee: &MethodRef) -> Option<usize> {
    callee.name.strip_prefix(STAND_IN).filter(|_| callee.is_planned())?.parse().ok()
}

/// What a loop's body takes from outside.
enum Captured {
    Value(Value),
    Slot(Slot),
}

impl Captured {
    fn load(&self, b: &mut Builder<'_>) -> Value {
        match *self {
            Self::Value(value) => value,
            Self::Slot(slot) => b.load(slot),
        }
    }
}

/// The code that computes an item, as a function of what it captures and then of the loop's variable.
fn body_of(program: &Program, function: &Function, filling: &Filling) -> Option<(Function, Vec<Captured>)> {
    let blocks = &filling.body;
    let insts: Vec<Inst> = blocks.iter().flat_map(|&block| function.insts(block)).collect();
    let is_inside = |inst: Inst| blocks.contains(&function.block_of(inst));
    let values: BTreeSet<Value> = insts.iter().flat_map(|&inst| function[inst].values()).collect();
    let outer_values = values.into_iter().filter(|&it| !blocks.contains(&function.defining_block(it)));
    let mut captured: Vec<Captured> = outer_values.map(Captured::Value).collect();
    let slots: BTreeSet<_> = insts.iter().filter_map(|&inst| function[inst].slot()).collect();
    for slot in slots.into_iter().filter(|&slot| slot != filling.variable && Some(slot) != filling.collector(function))
    {
        let (inside, outside): (Vec<Inst>, Vec<Inst>) =
            function.accesses(slot).into_iter().partition(|&it| is_inside(it));
        if outside.is_empty() {
            // It must not carry a value from lap to lap.
            (!function.slots[slot].may_be_unset
                || function.is_addressed(slot) && inside.iter().any(|&it| function[it].op == Op::Stloc))
            .then_some(())?;
        } else {
            (inside.iter().all(|&it| function[it].op == Op::Ldloc) && !function.is_addressed(slot)).then_some(())?;
            captured.push(Captured::Slot(slot));
        }
    }
    let type_of = |it: &Captured| match *it {
        Captured::Value(value) => function.type_of(value).clone(),
        Captured::Slot(slot) => function.slots[slot].held.clone(),
    };
    let parameters = captured.iter().chain([&Captured::Slot(filling.variable)]).map(type_of).collect::<Vec<_>>();
    let mut body = Function::new(parameters, filling.item.clone());
    let (entry, arguments, mut copy) = (body.entry(), body.arguments().to_vec(), Copier::default());
    for (captured, &argument) in captured.iter().chain([&Captured::Slot(filling.variable)]).zip(&arguments) {
        match *captured {
            Captured::Value(value) => _ = copy.values.insert(value, argument),
            Captured::Slot(slot) => {
                let own = copy.slot(&mut body, function, slot);
                Builder::at_end(program, &mut body, entry).store(own, argument);
            }
        }
    }
    let end = body.add_block(None);
    copy.blocks.insert(function.block_of(filling.store), end);
    let first = copy.blocks(&mut body, function, blocks, entry);
    Builder::at_end(program, &mut body, entry).jump(first);
    body.place_after(end, body.blocks().last()?);
    let mut b = Builder::at_end(program, &mut body, end);
    let item = b.coerce(*copy.values.get(function[filling.store].args.last()?)?, &filling.item);
    b.ret(Some(item));
    simplify(program, &mut body);
    // It may have set aside the array that it filled.
    let is_used: Vec<bool> = arguments.iter().map(|&it| body.is_used(it)).collect();
    for index in (0..captured.len()).rev().filter(|&index| !is_used[index]) {
        captured.remove(index);
        body.replace_argument(index, &[]);
    }
    let counts = captured.iter().any(|it| matches!(*it, Captured::Slot(slot) if slot == filling.counter));
    (!counts).then_some((body, captured))
}

/// If the body uses its index only to read the array whose length is the count, makes it take that item instead.
/// Returns which capture the array was, and the instructions that took its length.
fn take_mapped_array(
    program: &Program,
    function: &Function,
    body: &mut Function,
    captures: &[Value],
    count: Value,
) -> Option<(usize, [Inst; 2])> {
    let narrowing =
        function.producer(count).filter(|&it| function[it].op == Op::ConvI4 && function.uses(count).len() == 1)?;
    let length = function.producer(function[narrowing].args[0]).filter(|&it| function[it].op == Op::Ldlen)?;
    let [used] = body.uses(*body.arguments().last()?)[..] else { return None };
    let (read, is_read) = (used.inst, body[used.inst].reads_item());
    let position = body.arguments().iter().position(|it| body[read].args.first() == Some(it)).filter(|_| is_read)?;
    let (array, held) = (body.arguments()[position], body.type_of(body.arguments()[position]).clone());
    let is_same = function.source(*captures.get(position)?) == function.source(function[length].args[0]);
    let item = item_of(&held).filter(|_| matches!(held, Type::Vector(_)))?;
    // Nothing of the body may run before the read.
    (is_same && body.uses(array).len() == 1 && body.first_inst(body.entry()) == Some(read)).then_some(())?;
    let result = body.result(read)?;
    let given = body.add_parameter(body.entry(), item);
    body.replace_uses(result, given);
    body.remove(read);
    body.replace_argument(captures.len(), &[]);
    body.replace_argument(position, &[]);
    simplify(program, body);
    Some((position, [narrowing, length]))
}
