//! Writes a stream as code that does what its enumerator did: open, move to the next item, read that, and close.
//!
//! All its state is in variables, so the four can go wherever the consumer had them, and more than once.

use rustc_hash::FxHashMap;

use super::literals;
use super::operands::constant;
use super::splice::splice;
use super::stream::{Kind, Machine, Stream, generic};
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, Stage};
use crate::fsharp::functions::{applier, curried};
use crate::il::Op;
use crate::ir::{Block, Builder, Edge, Function, InstData, RegionKind, Slot, Value};
use crate::model::{MethodRef, Program, Storage, Type};
use crate::transform::inline::Copier;

/// Where an operand is, if not in the value that the stream names.
#[derive(Clone)]
pub(super) enum Held {
    Value(Value),
    Slot(Slot),
    /// It is cleared when the stream has been opened.
    Once(Slot),
    /// It is made again for each use.
    Constant(InstData),
}

#[derive(Default)]
pub(super) struct Writer {
    variables: FxHashMap<(usize, &'static str), Slot>,
    /// By stream, and variable of its own code.
    lasting: FxHashMap<(usize, Slot), Slot>,
    /// By stream and operand.
    pub held: FxHashMap<(usize, usize), Held>,
}

pub(super) fn apply(b: &mut Builder<'_>, applied: Value, declared: &Type, given: &[Value]) -> Option<Value> {
    let invoke = applier(b.program, &curried(b.program, declared, given.len())?)?;
    Some(b.get(&invoke, &[&[applied], given].concat()))
}

pub(super) fn inside_option(b: &mut Builder<'_>, option: Value) -> Option<Value> {
    let getter = CoreType::OPTION.member(b.program, b.function.type_of(option).arguments(), "get_Value", 0)?;
    b.call(Op::Call, getter, &[option])
}

impl Writer {
    pub fn variable(&mut self, b: &mut Builder<'_>, stream: &Stream, name: &'static str, held: &Type) -> Slot {
        *self.variables.entry((stream.id, name)).or_insert_with(|| b.variable(held.clone()))
    }

    pub fn get(&mut self, b: &mut Builder<'_>, stream: &Stream, name: &'static str, held: &Type) -> Value {
        let slot = self.variable(b, stream, name, held);
        b.load(slot)
    }

    pub fn set(&mut self, b: &mut Builder<'_>, stream: &Stream, name: &'static str, held: &Type, value: Value) {
        let slot = self.variable(b, stream, name, held);
        b.store(slot, value);
    }

    pub fn number(&mut self, b: &mut Builder<'_>, stream: &Stream, name: &'static str) -> Value {
        self.get(b, stream, name, &Type::INT32)
    }

    pub fn set_number(&mut self, b: &mut Builder<'_>, stream: &Stream, name: &'static str, number: i32) {
        let number = b.int(number);
        self.set(b, stream, name, &Type::INT32, number);
    }

    /// Moves the index on, which starts at -1.
    pub fn step(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Value {
        let index = self.variable(b, stream, "index", &Type::INT32);
        b.increase(index, 1);
        b.load(index)
    }

    pub fn set_item(&mut self, b: &mut Builder<'_>, stream: &Stream, item: Value) {
        self.set(b, stream, "item", &stream.item, item);
    }

    pub fn operand(&self, b: &mut Builder<'_>, stream: &Stream, index: usize) -> Value {
        match self.held.get(&(stream.id, index)) {
            None => stream.operands[index],
            Some(&Held::Value(value)) => value,
            Some(&(Held::Slot(slot) | Held::Once(slot))) => b.load(slot),
            Some(Held::Constant(data)) => b.value(data.clone()),
        }
    }

    pub fn keep(&mut self, b: &mut Builder<'_>, place: (usize, usize), value: Value, held: &Type) {
        let slot = match self.held.get(&place) {
            Some(&Held::Slot(slot)) => slot,
            _ => b.variable(held.clone()),
        };
        b.store(slot, value);
        self.held.insert(place, Held::Slot(slot));
    }

    /// Puts the operands in variables, for a stream that is moved on where they are out of reach. They are values of
    /// `code`, and `copy_of` gives them here.
    pub fn keep_operands(
        &mut self,
        b: &mut Builder<'_>,
        stream: &Stream,
        code: &Function,
        copy_of: impl Fn(Value) -> Option<Value>,
    ) -> Option<()> {
        for stream in stream.all() {
            for (index, (&operand, held)) in stream.operands.iter().zip(stream.operand_types(b.program)).enumerate() {
                match constant(b.program, code, operand) {
                    Some(data) => _ = self.held.insert((stream.id, index), Held::Constant(data)),
                    None => self.keep(b, (stream.id, index), copy_of(operand)?, &held),
                }
            }
        }
        Some(())
    }

    fn lasting(&mut self, b: &mut Builder<'_>, stream: &Stream, machine: &Machine, slot: Slot) -> Slot {
        *self.lasting.entry((stream.id, slot)).or_insert_with(|| b.variable(machine.step.slots[slot].held.clone()))
    }

    /// Gives a stage's function its arguments.
    pub fn apply(&self, b: &mut Builder<'_>, stream: &Stream, given: &[Value]) -> Option<Value> {
        let Kind::Stage(stage, callee) = &stream.kind else { return None };
        let (index, _) = stage.function()?;
        let applied = self.operand(b, stream, index);
        apply(b, applied, &callee.argument_types()[index], given)
    }

    fn enumerator(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Option<(Slot, Type)> {
        let class = generic(b.program, "IEnumerator`1", &stream.item)?;
        Some((self.variable(b, stream, "enumerator", &class), class))
    }

    pub fn open(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Option<()> {
        match &stream.kind {
            Kind::Whole(Module::Seq) => {
                let (sequence, (slot, _)) = (self.operand(b, stream, 0), self.enumerator(b, stream)?);
                let (class, result) = (
                    generic(b.program, "IEnumerable`1", &stream.item)?,
                    generic(b.program, "IEnumerator`1", &Type::TypeParameter(0))?,
                );
                let enumerator = b.get(&MethodRef::of_instance(&class, "GetEnumerator", &[], result), &[sequence]);
                b.store(slot, enumerator);
            }
            Kind::Whole(Module::List) => {
                let (list, class) = (self.operand(b, stream, 0), list_of(b.program, stream)?);
                self.set(b, stream, "rest", &class, list);
            }
            Kind::Whole(Module::Array) | Kind::Characters | Kind::Items(_) => self.set_number(b, stream, "index", -1),
            Kind::Counted | Kind::Stage(Stage::Range, _) => self.open_range(b, stream),
            Kind::Machine(machine) => {
                for &slot in &machine.lasting {
                    let first = match machine.captures.get(&slot) {
                        Some(&index) => self.operand(b, stream, index),
                        None => b.zero(&machine.step.slots[slot].held),
                    };
                    let own = self.lasting(b, stream, machine, slot);
                    b.store(own, first);
                }
            }
            Kind::Body(_) => self.open(b, &stream.inputs[0])?,
            Kind::Stage(stage, _) => self.open_stage(b, stream, *stage)?,
        }
        if let Some(&Held::Once(slot)) = self.held.get(&(stream.id, 0)) {
            let null = b.null();
            b.store(slot, null);
        }
        Some(())
    }

    /// Goes on if there is an item, and else to `done`.
    pub fn next(&mut self, b: &mut Builder<'_>, stream: &Stream, done: Block) -> Option<()> {
        match &stream.kind {
            Kind::Whole(Module::Seq) => {
                let (slot, _) = self.enumerator(b, stream)?;
                let class = b.program.core_type("System.Collections", "IEnumerator", Storage::Class)?;
                let enumerator = b.load(slot);
                let has_item = b.get(&MethodRef::of_instance(&class, "MoveNext", &[], Type::BOOLEAN), &[enumerator]);
                b.jump_if(Op::Brfalse, &[has_item], done);
            }
            Kind::Whole(Module::List) => {
                let (program, class) = (b.program, list_of(b.program, stream)?);
                let getter = |name| CoreType::LIST.member(program, class.arguments(), name, 0);
                let list = self.get(b, stream, "rest", &class);
                let rest = b.get(&getter("get_TailOrNull")?, &[list]);
                b.jump_if(Op::Brfalse, &[rest], done);
                let item = b.get(&getter("get_HeadOrDefault")?, &[list]);
                self.set_item(b, stream, item);
                self.set(b, stream, "cell", &class, list);
                self.set(b, stream, "rest", &class, rest);
            }
            Kind::Whole(Module::Array) | Kind::Characters => {
                let (index, whole) = (self.step(b, stream), self.operand(b, stream, 0));
                let length = match stream.kind {
                    Kind::Characters => {
                        b.get(&MethodRef::of_instance(&Type::STRING, "get_Length", &[], Type::INT32), &[whole])
                    }
                    _ => {
                        let length = b.op(Op::Ldlen, &[whole]);
                        b.op(Op::ConvI4, &[length])
                    }
                };
                // Unsigned, it spares the read its own check.
                b.jump_if(Op::BgeUn, &[index, length], done);
            }
            Kind::Items(_) => {
                let place = (self.step(b, stream), stream.operands.len());
                let item = literals::pick(b, place, &stream.item, done, |b, index| self.operand(b, stream, index));
                self.set_item(b, stream, item);
            }
            Kind::Counted | Kind::Stage(Stage::Range, _) => self.next_of_range(b, stream, done)?,
            Kind::Machine(machine) => {
                let mut copy = Copier::default();
                copy.slots.extend(machine.lasting.iter().map(|&slot| (slot, self.lasting(b, stream, machine, slot))));
                let has_yielded = splice(b, &machine.step, &[], &mut copy)?;
                b.jump_if(Op::Brfalse, &[has_yielded], done);
            }
            Kind::Body(code) => {
                let item = self.pull(b, &stream.inputs[0], done)?;
                let given: Vec<Value> =
                    (0..stream.operands.len()).map(|it| self.operand(b, stream, it)).chain([item]).collect();
                let mapped = splice(b, code, &given, &mut Copier::default())?;
                self.set_item(b, stream, mapped);
            }
            Kind::Stage(stage, _) => self.next_of_stage(b, stream, *stage, done)?,
        }
        Some(())
    }

    /// Moves on, and gives 1 if there is an item and else 0.
    pub fn has_next(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Option<Value> {
        let (done, known) = (b.block(), b.block());
        self.next(b, stream, done)?;
        for (number, next) in [(1, done), (0, known)] {
            let number = b.int(number);
            b.jump(Edge::new(known, &[number]));
            b.switch_to(next);
        }
        Some(b.parameter(known, Type::INT32))
    }

    pub fn pull(&mut self, b: &mut Builder<'_>, stream: &Stream, done: Block) -> Option<Value> {
        self.next(b, stream, done)?;
        self.current(b, stream)
    }

    pub fn current(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Option<Value> {
        Some(match &stream.kind {
            Kind::Whole(Module::Seq) => {
                let (slot, class) = self.enumerator(b, stream)?;
                let enumerator = b.load(slot);
                b.get(&MethodRef::of_instance(&class, "get_Current", &[], Type::TypeParameter(0)), &[enumerator])
            }
            Kind::Whole(Module::Array) => {
                let place = [self.operand(b, stream, 0), self.number(b, stream, "index")];
                b.on_type(Op::Ldelem, stream.item.clone(), &place)
            }
            Kind::Machine(machine) => {
                let item = self.lasting(b, stream, machine, machine.item);
                b.load(item)
            }
            Kind::Characters => {
                let place = [self.operand(b, stream, 0), self.number(b, stream, "index")];
                b.get(&MethodRef::of_instance(&Type::STRING, "get_Chars", &[Type::INT32], stream.item.clone()), &place)
            }
            Kind::Stage(Stage::Filter | Stage::Convert, _) if reads_again(stream) => {
                self.current(b, &stream.inputs[0])?
            }
            Kind::Stage(Stage::Init | Stage::InitInfinite, _) if stream.module == Module::Seq => {
                // An item is computed when it is first read.
                let (is_computed, known) = (self.number(b, stream, "flag"), b.block());
                b.jump_if(Op::Brtrue, &[is_computed], known);
                let index = self.number(b, stream, "index");
                let item = self.apply(b, stream, &[index])?;
                self.set_item(b, stream, item);
                self.set_number(b, stream, "flag", 1);
                b.continue_in(known);
                self.get(b, stream, "item", &stream.item)
            }
            _ => self.get(b, stream, "item", &stream.item),
        })
    }

    /// Disposes of the enumerators that are open. Unless they are forgotten, the next close disposes of them again.
    pub fn close(&mut self, b: &mut Builder<'_>, stream: &Stream, forgets: bool) -> Option<()> {
        if matches!(stream.kind, Kind::Whole(Module::Seq)) {
            let (slot, closed) = (self.enumerator(b, stream)?.0, b.block());
            let enumerator = b.load(slot);
            b.jump_if(Op::Brfalse, &[enumerator], closed);
            if forgets {
                self.forget(b, stream)?;
            }
            let class = b.program.core_type("System", "IDisposable", Storage::Class)?;
            b.run(&MethodRef::of_instance(&class, "Dispose", &[], Type::VOID), &[enumerator]);
            b.continue_in(closed);
            return Some(());
        }
        let forgets = forgets || stream.inner.is_some() || stream.stage().is_some_and(Stage::owns_input);
        let mut noisy = stream.inputs.iter().filter(|input| input.is_noisy());
        match stream.inner.as_ref().map(|inner| &inner.stream).filter(|inner| inner.is_noisy()) {
            Some(inner) if stream.inputs[0].is_noisy() => {
                let attempt = b.begin_try();
                self.close(b, inner, forgets)?;
                b.begin_handler(&attempt, RegionKind::Finally);
                self.close(b, &stream.inputs[0], forgets)?;
                b.end_try(attempt);
                Some(())
            }
            Some(inner) => self.close(b, inner, forgets),
            None => noisy.try_for_each(|input| self.close(b, input, forgets)),
        }
    }

    pub fn forget(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Option<()> {
        for whole in stream.all().into_iter().filter(|it| matches!(it.kind, Kind::Whole(Module::Seq))) {
            let (slot, null) = (self.enumerator(b, whole)?.0, b.null());
            b.store(slot, null);
        }
        Some(())
    }
}

pub(super) fn list_of(program: &Program, stream: &Stream) -> Option<Type> {
    CoreType::LIST.with_arguments(program, std::slice::from_ref(&stream.item))
}

/// `Seq.filter` keeps no item, and asks its input again. That shows if the input is an array or not known.
pub(super) fn reads_again(stream: &Stream) -> bool {
    match stream.kind {
        Kind::Whole(module) => module != Module::List,
        Kind::Stage(Stage::Filter | Stage::Convert, _) => {
            stream.module == Module::Seq && reads_again(&stream.inputs[0])
        }
        _ => false,
    }
}
