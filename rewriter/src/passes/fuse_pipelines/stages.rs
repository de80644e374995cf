//! How each stage opens, and moves to its next item.

use super::checks::jump_if_negative;
use super::splice::splice;
use super::stream::{Inner, Kind, Stream};
use super::writer::{Writer, inside_option, reads_again};
use crate::fsharp::collections::{Module, RANGES, SEQ, Stage};
use crate::fsharp::functions::curried;
use crate::il::Op;
use crate::ir::{Block, Builder, Value};
use crate::model::{MethodRef, Program, Type};
use crate::transform::inline::Copier;
use crate::transform::simplify::throw_null;

fn pair(b: &mut Builder<'_>, class: &Type, items: [Value; 2]) -> Value {
    b.get(&MethodRef::of_instance(class, ".ctor", &[0, 1].map(Type::TypeParameter), Type::VOID), &items)
}

/// Whether the input is opened only when its first item is wanted.
fn opens_late(stream: &Stream) -> bool {
    stream.module == Module::Seq && stream.stage().is_some_and(Stage::owns_input) && stream.inputs[0].is_noisy()
}

/// The type of what `unfold` carries from item to item.
fn state_of(stream: &Stream) -> Option<Type> {
    let Kind::Stage(_, callee) = &stream.kind else { return None };
    callee.argument_types().pop()
}

/// `HashSet` of what `distinct` compares. .NET Framework has it in an assembly of its own.
fn set_of_keys(program: &Program, stream: &Stream) -> Option<Type> {
    let Kind::Stage(_, callee) = &stream.kind else { return None };
    let class = program.library_class("System.Collections", "System.Collections.Generic", "HashSet`1")?;
    let key = callee.arguments.last().filter(|_| class.name().is_some_and(|it| program.home_of(it) != "mscorlib"))?;
    Some(class.with_arguments(std::slice::from_ref(key)))
}

impl Writer {
    pub fn open_stage(&mut self, b: &mut Builder<'_>, stream: &Stream, stage: Stage) -> Option<()> {
        if stream.checks_late() {
            let (bad, good) = (b.block(), b.block());
            let count = stage.needs_count().then(|| self.operand(b, stream, 0));
            jump_if_negative(b, count, bad);
            for input in stream.inputs.iter().filter(|input| input.is_whole()) {
                let whole = self.operand(b, input, 0);
                b.jump_if(Op::Brfalse, &[whole], bad);
            }
            b.jump(good);
            b.switch_to(bad);
            throw_null(b);
            b.switch_to(good);
        }
        // A variable that a stage never reads is dropped again.
        self.set_number(b, stream, "index", -1);
        self.set_number(b, stream, "flag", 0);
        match stage {
            Stage::Unfold => {
                let seed = self.operand(b, stream, 1);
                self.set(b, stream, "state", &state_of(stream)?, seed);
            }
            Stage::Scan | Stage::Replicate => {
                let item = self.operand(b, stream, 1);
                self.set_item(b, stream, item);
            }
            Stage::Distinct | Stage::DistinctBy => {
                let class = set_of_keys(b.program, stream)?;
                let seen = b.get(&MethodRef::of_instance(&class, ".ctor", &[], Type::VOID), &[]);
                self.set(b, stream, "seen", &class, seen);
            }
            _ => {}
        }
        if opens_late(stream) {
            self.set_number(b, stream, "is open", 0);
            return Some(());
        }
        let opened = if stage == Stage::Append { 1 } else { stream.inputs.len() };
        stream.inputs[..opened].iter().try_for_each(|input| self.open(b, input))
    }

    pub fn next_of_stage(&mut self, b: &mut Builder<'_>, stream: &Stream, stage: Stage, done: Block) -> Option<()> {
        if !opens_late(stream) {
            return self.advance(b, stream, stage, done);
        }
        let (ended, on) = (b.block(), b.block());
        self.advance(b, stream, stage, ended)?;
        b.jump(on);
        b.switch_to(ended);
        self.close(b, stream, true)?;
        b.jump(done);
        b.switch_to(on);
        Some(())
    }

    fn open_late(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Option<()> {
        if opens_late(stream) {
            let (is_open, opened) = (self.number(b, stream, "is open"), b.block());
            b.jump_if(Op::Brtrue, &[is_open], opened);
            self.set_number(b, stream, "is open", 1);
            self.open(b, &stream.inputs[0])?;
            b.continue_in(opened);
        }
        Some(())
    }

    /// Goes to the block that it returns, except the first time.
    fn unless_first(&mut self, b: &mut Builder<'_>, stream: &Stream) -> Block {
        let (has_begun, later) = (self.number(b, stream, "flag"), b.block());
        b.jump_if(Op::Brtrue, &[has_begun], later);
        self.set_number(b, stream, "flag", 1);
        later
    }

    fn advance(&mut self, b: &mut Builder<'_>, stream: &Stream, stage: Stage, done: Block) -> Option<()> {
        if !matches!(stage, Stage::Take | Stage::Truncate | Stage::Scan) {
            self.open_late(b, stream)?;
        }
        let (input, again) = (stream.inputs.first(), b.block());
        b.continue_in(again);
        let item = match stage {
            Stage::Range => return None,
            Stage::Init | Stage::InitInfinite | Stage::Replicate => return self.count_up(b, stream, stage, done),
            Stage::Collect | Stage::Concat => self.flatten(b, stream, again, done)?,
            Stage::Append => return self.append(b, stream, done),
            Stage::Unfold => {
                let (held, class) = (state_of(stream)?, self.unfolded_pair(b, stream)?);
                let state = self.get(b, stream, "state", &held);
                let found = self.apply(b, stream, &[state])?;
                b.jump_if(Op::Brfalse, &[found], done);
                let both = inside_option(b, found)?;
                let [item, state] = [0, 1].map(|index| b.tuple_item(&class, both, index));
                self.set(b, stream, "state", &held, state);
                item
            }
            Stage::Convert if reads_again(stream) => return self.next(b, input?, done),
            Stage::Convert => self.pull(b, input?, done)?,
            Stage::Map => {
                let item = self.pull(b, input?, done)?;
                self.apply(b, stream, &[item])?
            }
            Stage::MapIndexed | Stage::Indexed => {
                let item = self.pull(b, input?, done)?;
                let both = [self.step(b, stream), item];
                if stage == Stage::Indexed { pair(b, &stream.item, both) } else { self.apply(b, stream, &both)? }
            }
            Stage::Filter | Stage::TakeWhile => {
                let item = self.pull(b, input?, done)?;
                let holds = self.apply(b, stream, &[item])?;
                b.jump_if(Op::Brfalse, &[holds], if stage == Stage::Filter { again } else { done });
                item
            }
            Stage::Distinct | Stage::DistinctBy => {
                let (item, class) = (self.pull(b, input?, done)?, set_of_keys(b.program, stream)?);
                let key = if stage == Stage::Distinct { item } else { self.apply(b, stream, &[item])? };
                let seen = self.get(b, stream, "seen", &class);
                let add = MethodRef::of_instance(&class, "Add", &[Type::TypeParameter(0)], Type::BOOLEAN);
                let is_new = b.get(&add, &[seen, key]);
                b.jump_if(Op::Brfalse, &[is_new], again);
                item
            }
            Stage::Choose => {
                let item = self.pull(b, input?, done)?;
                let found = self.apply(b, stream, &[item])?;
                b.jump_if(Op::Brfalse, &[found], again);
                inside_option(b, found)?
            }
            Stage::SkipWhile => {
                let (item, taken) = (self.pull(b, input?, done)?, b.block());
                let has_begun = self.number(b, stream, "flag");
                b.jump_if(Op::Brtrue, &[has_begun], taken);
                let holds = self.apply(b, stream, &[item])?;
                b.jump_if(Op::Brtrue, &[holds], again);
                self.set_number(b, stream, "flag", 1);
                b.continue_in(taken);
                item
            }
            Stage::Take | Stage::Truncate => {
                let place = [self.step(b, stream), self.operand(b, stream, 0)];
                b.jump_if(Op::Bge, &place, done);
                self.open_late(b, stream)?;
                if stage == Stage::Take {
                    self.insist(b, stream, None)?
                } else {
                    self.next(b, input?, done)?
                }
                self.current(b, input?)?
            }
            Stage::Skip => {
                let (last, count) = (self.number(b, stream, "index"), self.operand(b, stream, 0));
                let one = b.int(1);
                let skipped = b.op(Op::Add, &[last, one]);
                let is_short = b.op(Op::Clt, &[skipped, count]);
                b.when(Op::Brtrue, &[is_short], |b| self.step(b, stream));
                self.insist(b, stream, Some((is_short, done)))?;
                b.jump_if(Op::Brtrue, &[is_short], again);
                self.current(b, input?)?
            }
            Stage::Pairwise => {
                let (item, held) = (self.pull(b, input?, done)?, &input?.item);
                let previous = self.get(b, stream, "previous", held);
                self.set(b, stream, "previous", held, item);
                let later = self.unless_first(b, stream);
                b.jump(again);
                b.switch_to(later);
                pair(b, &stream.item, [previous, item])
            }
            Stage::Scan => {
                let (later, given) = (self.unless_first(b, stream), b.block());
                b.jump(given);
                b.switch_to(later);
                self.open_late(b, stream)?;
                let item = self.pull(b, input?, done)?;
                let state = self.current(b, stream)?;
                let state = self.apply(b, stream, &[state, item])?;
                self.set_item(b, stream, state);
                b.continue_in(given);
                return Some(());
            }
            Stage::Zip | Stage::Map2 => {
                let both = self.in_step(b, stream, done)?;
                if stage == Stage::Zip { pair(b, &stream.item, both) } else { self.apply(b, stream, &both)? }
            }
        };
        self.set_item(b, stream, item);
        Some(())
    }

    fn unfolded_pair(&self, b: &Builder<'_>, stream: &Stream) -> Option<Type> {
        let Kind::Stage(_, callee) = &stream.kind else { return None };
        curried(b.program, &callee.argument_types()[0], 1)?.pop()?.arguments().first().cloned()
    }

    fn count_up(&mut self, b: &mut Builder<'_>, stream: &Stream, stage: Stage, done: Block) -> Option<()> {
        let index = self.step(b, stream);
        if let (Stage::InitInfinite, Kind::Stage(_, callee)) = (stage, &stream.kind) {
            let zero = b.int(0);
            b.when(Op::Blt, &[index, zero], |b| {
                let nothing = b.null();
                let endless = b.get(callee, &[nothing]);
                walk_to_error(b, endless, &stream.item)
            })?;
        } else {
            let count = self.operand(b, stream, 0);
            b.jump_if(Op::Bge, &[index, count], done);
        }
        if stage != Stage::Replicate && stream.module != Module::Seq {
            let item = self.apply(b, stream, &[index])?;
            self.set_item(b, stream, item);
        }
        self.set_number(b, stream, "flag", 0);
        Some(())
    }

    /// Moves the input on, and throws if it has ended. With `unless`, it goes there instead if the value is false.
    fn insist(&mut self, b: &mut Builder<'_>, stream: &Stream, unless: Option<(Value, Block)>) -> Option<()> {
        let (short, on) = (b.block(), b.block());
        self.next(b, &stream.inputs[0], short)?;
        b.jump(on);
        b.switch_to(short);
        unless.into_iter().for_each(|(is_wanted, done)| b.jump_if(Op::Brfalse, &[is_wanted], done));
        match &stream.kind {
            Kind::Stage(_, callee) if stream.module == Module::Seq => {
                // The message says how many there were.
                let (count, one) = (self.operand(b, stream, 0), b.int(1));
                let (range, seen) = (RANGES.function(b.program, "RangeInt32", &[])?, self.number(b, stream, "index"));
                let as_many = b.get(&range, &[one, one, seen]);
                let doomed = b.get(&SEQ.function(b.program, &callee.name, &[Type::INT32])?, &[count, as_many]);
                walk_to_error(b, doomed, &Type::INT32)?;
            }
            // The rerun finds the right exception.
            _ => _ = throw_null(b),
        }
        b.switch_to(on);
        Some(())
    }

    /// The second is moved on even if the first has ended.
    fn in_step(&mut self, b: &mut Builder<'_>, stream: &Stream, done: Block) -> Option<[Value; 2]> {
        let [first, second] = &stream.inputs[..] else { return None };
        let (first_ended, second_ended, both) = (b.block(), b.block(), b.block());
        self.set_number(b, stream, "flag", 0);
        self.next(b, first, first_ended)?;
        self.set_number(b, stream, "flag", 1);
        b.continue_in(first_ended);
        self.next(b, second, second_ended)?;
        let (has_first, uneven) = (self.number(b, stream, "flag"), b.block());
        b.branch(Op::Brtrue, &[has_first], both, uneven);
        b.switch_to(second_ended);
        let has_first = self.number(b, stream, "flag");
        b.branch(Op::Brtrue, &[has_first], uneven, done);
        b.switch_to(uneven);
        if stream.module == Module::Seq {
            b.jump(done)
        } else {
            _ = throw_null(b)
        }
        b.switch_to(both);
        Some([self.current(b, first)?, self.current(b, second)?])
    }

    /// An input that has ended is disposed of at once, and again if what follows throws.
    fn append(&mut self, b: &mut Builder<'_>, stream: &Stream, done: Block) -> Option<()> {
        let [first, second] = &stream.inputs[..] else { return None };
        let (again, [first_ended, later, ended, given]) = (b.current_block(), [(); 4].map(|()| b.block()));
        let is_later = self.number(b, stream, "flag");
        b.jump_if(Op::Brtrue, &[is_later], later);
        let item = self.pull(b, first, first_ended)?;
        self.set_item(b, stream, item);
        b.jump(given);
        b.switch_to(first_ended);
        self.close(b, first, false)?;
        self.open(b, second)?;
        self.forget(b, first)?;
        self.set_number(b, stream, "flag", 1);
        b.jump(again);
        b.switch_to(later);
        let item = self.pull(b, second, ended)?;
        self.set_item(b, stream, item);
        b.jump(given);
        b.switch_to(ended);
        self.close(b, second, false)?;
        self.forget(b, second)?;
        b.jump(done);
        b.switch_to(given);
        Some(())
    }

    fn flatten(&mut self, b: &mut Builder<'_>, stream: &Stream, again: Block, done: Block) -> Option<Value> {
        let (inner, [refill, inside, ended]) = (stream.inner.as_ref()?, [(); 3].map(|()| b.block()));
        let is_inside = self.number(b, stream, "flag");
        b.branch(Op::Brtrue, &[is_inside], inside, refill);
        b.switch_to(refill);
        let item = self.pull(b, &stream.inputs[0], ended)?;
        self.bind(b, stream, inner, item)?;
        if inner.stream.is_noisy() {
            // `Seq.empty` is passed over, and the last enumerator is disposed of only when there is another.
            let sequence = self.operand(b, &inner.stream, 0);
            let empty = b.get(&SEQ.function(b.program, "Empty", std::slice::from_ref(&stream.item))?, &[]);
            b.jump_if(Op::Beq, &[sequence, empty], refill);
            self.close(b, &inner.stream, false)?;
        }
        self.open(b, &inner.stream)?;
        self.set_number(b, stream, "flag", 1);
        b.jump(again);
        b.switch_to(ended);
        self.close(b, stream, true)?;
        b.jump(done);
        b.switch_to(inside);
        self.pull(b, &inner.stream, refill)
    }

    /// Gives the inner stream the operands that it has for this item.
    fn bind(&mut self, b: &mut Builder<'_>, stream: &Stream, inner: &Inner, item: Value) -> Option<()> {
        let Some(code) = &inner.code else {
            let whole = if stream.operands.is_empty() { item } else { self.apply(b, stream, &[item])? };
            let held = b.function.type_of(whole).clone();
            self.keep(b, (inner.stream.id, 0), whole, &held);
            return Some(());
        };
        let (closure, mut copy) = (self.operand(b, stream, 0), Copier::default());
        splice(b, code, &[closure, item], &mut copy)?;
        self.keep_operands(b, &inner.stream, code, |operand| copy.values.get(&operand).copied())
    }
}

fn walk_to_error(b: &mut Builder<'_>, sequence: Value, item: &Type) -> Option<()> {
    b.get(&SEQ.function(b.program, "Length", std::slice::from_ref(item))?, &[sequence]);
    throw_null(b);
    Some(())
}
