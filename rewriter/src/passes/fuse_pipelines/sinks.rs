//! The loop that ends a pipeline: one of FSharp.Core's sinks, or a list or array of the items.

use super::checks;
use super::stream::Stream;
use super::writer::{Writer, apply, inside_option, list_of};
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, Sink, Stage};
use crate::il::Op;
use crate::ir::{Block, Builder, RegionKind, Slot, Value};
use crate::model::{MethodRef, Storage, Type};

#[derive(Clone)]
pub(super) enum End {
    Sink(Sink, MethodRef),
    Gather(Module),
}

/// The variables of a loop.
struct Tally<'a> {
    end: &'a End,
    operands: &'a [Value],
    result: Slot,
    /// How many items it has had, or whether it has found one.
    count: Slot,
    /// The position of the next item, for a sink that gives one.
    index: Slot,
    /// The latest item, for one that gives the last.
    latest: Slot,
}

/// `operands` are the sink's other arguments, and `rerun` writes the handler if the stream needs one. Gives the sink's
/// result, which is anything at all if it has none.
pub(super) fn write(
    writer: &mut Writer,
    b: &mut Builder<'_>,
    stream: &Stream,
    end: &End,
    operands: &[Value],
    rerun: fn(&mut Writer, &mut Builder<'_>, &Stream) -> Option<()>,
) -> Option<Value> {
    let tally = Tally::start(b, stream, end, operands)?;
    let catching = stream.needs_rerun().then(|| b.begin_try());
    writer.open(b, stream)?;
    let disposing = stream.is_noisy().then(|| b.begin_try());
    let (lap, done) = (b.block(), b.block());
    b.continue_in(lap);
    writer.next(b, stream, done)?;
    let item =
        if matches!(end, End::Sink(Sink::Length | Sink::IsEmpty, _)) { None } else { Some(writer.current(b, stream)?) };
    let shared = shares_last_cell(stream, end).then(|| tally.share_last_cell(writer, b, &stream.inputs[0], done));
    let goes_on = tally.take(b, item, lap)?;
    b.jump(if goes_on { lap } else { done });
    b.switch_to(done);
    if let Some(attempt) = disposing {
        b.begin_handler(&attempt, RegionKind::Finally);
        writer.close(b, stream, true)?;
        b.end_try(attempt);
    }
    if let Some(attempt) = catching {
        b.begin_handler(&attempt, RegionKind::Catch(Type::OBJECT));
        rerun(writer, b, stream)?;
        b.end_try(attempt);
    }
    let result = tally.finish(b)?;
    let Some(shared) = shared else { return Some(result) };
    let (shared, has_gathered) = (shared?, b.load(tally.count));
    b.when(Op::Brtrue, &[has_gathered], |b| b.store(shared, result));
    Some(b.load(shared))
}

/// If only its last item passes, `List.filter` returns the end of the list that it was given.
fn shares_last_cell(stream: &Stream, end: &End) -> bool {
    matches!(end, End::Gather(Module::List)) && stream.stage() == Some(Stage::Filter) && stream.inputs[0].is_whole()
}

fn builder_class(b: &Builder<'_>) -> Option<Type> {
    b.program.core_type("System.Text", "StringBuilder", Storage::Class)
}

impl<'a> Tally<'a> {
    fn start(b: &mut Builder<'_>, stream: &Stream, end: &'a End, operands: &'a [Value]) -> Option<Self> {
        let held = match end {
            End::Gather(module) => module.collector().with_arguments(b.program, std::slice::from_ref(&stream.item))?,
            End::Sink(Sink::Join, _) => builder_class(b)?,
            End::Sink(_, callee) => Some(callee.result_type()).filter(|it| *it != Type::VOID).unwrap_or(Type::INT32),
        };
        let first = match end {
            End::Sink(Sink::Fold, _) => operands[1],
            End::Sink(Sink::IsEmpty | Sink::ForAll, _) => b.int(1),
            End::Sink(Sink::Join, _) => b.get(&MethodRef::of_instance(&held, ".ctor", &[], Type::VOID), &[]),
            _ => b.zero(&held),
        };
        let (result, zero) = (b.variable_with(&held, first), b.int(0));
        let [count, index] = [(); 2].map(|()| b.variable_with(&Type::INT32, zero));
        Some(Self { end, operands, result, count, index, latest: b.variable(stream.item.clone()) })
    }

    fn collector(&self, b: &Builder<'_>, module: Module, name: &str, parameters: usize) -> Option<MethodRef> {
        module.collector().member(b.program, b.function.slots[self.result].held.arguments(), name, parameters)
    }

    /// Says whether the loop goes on after the code that it writes, which may also jump to `lap`.
    fn take(&self, b: &mut Builder<'_>, item: Option<Value>, lap: Block) -> Option<bool> {
        let (sink, callee) = match self.end {
            End::Sink(sink, callee) => (*sink, callee),
            &End::Gather(module) => {
                let (add, collector) = (self.collector(b, module, "Add", 1)?, b.address(self.result));
                b.run(&add, &[collector, item?]);
                return Some(true);
            }
        };
        let call =
            |b: &mut Builder<'_>, given: &[Value]| apply(b, self.operands[0], &callee.argument_types()[0], given);
        let wrap = |b: &mut Builder<'_>, item: Value| match sink {
            Sink::Find | Sink::FindIndex | Sink::Head => Some(item),
            _ => {
                Some(b.get(&CoreType::OPTION.member(b.program, callee.result_type().arguments(), "Some", 1)?, &[item]))
            }
        };
        let result = match sink {
            Sink::Iterate => return call(b, &[item?]).map(|_| true),
            Sink::IterateIndexed => {
                let index = b.load(self.count);
                call(b, &[index, item?])?;
                b.increase(self.count, 1);
                return Some(true);
            }
            Sink::Length => {
                b.increase(self.result, 1);
                return Some(true);
            }
            Sink::Fold | Sink::Reduce => {
                if sink == Sink::Reduce {
                    let has_first = b.load(self.count);
                    b.when(Op::Brfalse, &[has_first], |b| item.map(|item| self.found(b, item)).map(|()| b.jump(lap)))?;
                }
                let state = b.load(self.result);
                let state = call(b, &[state, item?])?;
                b.store(self.result, state);
                return Some(true);
            }
            Sink::Join => {
                let (class, text, has_first) = (builder_class(b)?, b.load(self.result), b.load(self.count));
                let append = MethodRef::of_instance(&class, "Append", &[Type::STRING], class.clone());
                b.when(Op::Brtrue, &[has_first], |b| b.get(&append, &[text, self.operands[0]]));
                b.get(&append, &[text, item?]);
                self.found(b, text);
                return Some(true);
            }
            Sink::Last | Sink::TryLast => {
                let one = b.int(1);
                b.store(if sink == Sink::Last { self.result } else { self.latest }, item?);
                b.store(self.count, one);
                return Some(true);
            }
            Sink::FindIndex | Sink::TryFindIndex => {
                let holds = call(b, &[item?])?;
                b.when(Op::Brfalse, &[holds], |b| {
                    b.increase(self.index, 1);
                    b.jump(lap);
                });
                let index = b.load(self.index);
                wrap(b, index)?
            }
            Sink::IsEmpty => b.int(0),
            Sink::Head | Sink::TryHead => wrap(b, item?)?,
            Sink::Exists | Sink::ForAll | Sink::Find | Sink::TryFind | Sink::Pick | Sink::TryPick => {
                let answer = call(b, &[item?])?;
                b.jump_if(if sink == Sink::ForAll { Op::Brtrue } else { Op::Brfalse }, &[answer], lap);
                match sink {
                    Sink::Exists | Sink::ForAll => b.int((sink == Sink::Exists).into()),
                    Sink::TryPick => answer,
                    Sink::Pick => inside_option(b, answer)?,
                    _ => wrap(b, item?)?,
                }
            }
        };
        self.found(b, result);
        Some(false)
    }

    /// Ends the loop if the first item to pass is the last. Gives a variable that holds the result unless `count` is set.
    fn share_last_cell(&self, writer: &mut Writer, b: &mut Builder<'_>, list: &Stream, done: Block) -> Option<Slot> {
        let class = list_of(b.program, list)?;
        let tail = CoreType::LIST.member(b.program, class.arguments(), "get_TailOrNull", 0)?;
        let has_gathered = b.load(self.count);
        b.when(Op::Brfalse, &[has_gathered], |b| {
            let rest = writer.get(b, list, "rest", &class);
            let after = b.get(&tail, &[rest]);
            b.when(Op::Brfalse, &[after], |b| {
                let cell = writer.get(b, list, "cell", &class);
                writer.set(b, list, "rest", &class, cell);
                b.jump(done);
            });
            b.increase(self.count, 1);
        });
        Some(writer.variable(b, list, "rest", &class))
    }

    fn found(&self, b: &mut Builder<'_>, result: Value) {
        b.store(self.result, result);
        let one = b.int(1);
        b.store(self.count, one);
    }

    fn finish(&self, b: &mut Builder<'_>) -> Option<Value> {
        match self.end {
            &End::Gather(module) => {
                let (close, collector) = (self.collector(b, module, "Close", 0)?, b.address(self.result));
                return b.run(&close, &[collector]);
            }
            End::Sink(Sink::Join, _) => {
                let text = b.load(self.result);
                return b.run(&MethodRef::of_instance(&builder_class(b)?, "ToString", &[], Type::STRING), &[text]);
            }
            End::Sink(Sink::TryLast, callee) => {
                let (some, has_found) =
                    (CoreType::OPTION.member(b.program, &callee.arguments, "Some", 1)?, b.load(self.count));
                b.when(Op::Brtrue, &[has_found], |b| {
                    let latest = b.load(self.latest);
                    let found = b.get(&some, &[latest]);
                    b.store(self.result, found);
                });
            }
            End::Sink(Sink::Reduce | Sink::Find | Sink::FindIndex | Sink::Pick | Sink::Head | Sink::Last, callee) => {
                let has_found = b.load(self.count);
                b.when(Op::Brfalse, &[has_found], |b| checks::fail(b, callee, None, &[None]))?;
            }
            End::Sink(..) => {}
        }
        Some(b.load(self.result))
    }
}
