//! Turns a pipeline of `Seq`, `List` or `Array` functions into one loop.
//!
//! ```text
//! xs |> Seq.filter f |> Seq.map g |> Seq.sum     =>     let mutable sum = 0
//!                                                       for x in xs do if f x then sum <- sum + g x
//! ```
//!
//! [`reader`] says which stages may take turns, and [`writer`] writes them. The functions stay function values, which
//! the closure passes then see all the uses of.

mod checks;
mod consumers;
mod ending;
mod filling;
mod in_place;
mod links;
mod literals;
mod loops;
mod machines;
mod operands;
mod outline;
mod ranges;
mod reader;
mod rerun;
mod resume;
mod sinks;
mod sources;
mod splice;
mod stages;
mod stream;
mod writer;

use std::cell::Cell;
use std::collections::BTreeMap;

use super::on_form::{self, Change};
use crate::analysis::calls::{Call, Calls};
use crate::analysis::temporaries::Temporaries;
use crate::analysis::world::World;
use crate::error::Result;
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, Role, Sink, Stage, is_of_collections, is_walk};
use crate::il::{Op, Origin};
use crate::ir::{Builder, Function, Inst};
use crate::model::{MethodRef, ModuleId, Program, Type};
use crate::rules::Book;
use crate::transform::dissolve::MAX_SIZE;
use crate::transform::new_methods::NewMethods;
use crate::transform::simplify::{simplify, throw_if_null};
use crate::{Pass, Reason};
use consumers::Consumer;
use ending::Ending;
use in_place::Stretch;
use loops::Loops;
use reader::{After, Context, Reader};
use sinks::End;
use stream::Stream;

/// How often a method is started on, each time with fewer loops taken for stages and fewer functions inlined.
const MAX_STARTS: usize = 4;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let program = book.program();
    if Module::List.collector().with_arguments(program, &[Type::OBJECT]).is_none()
        || program.main().name() == "FSharp.Core"
    {
        return Ok(());
    }
    let may_be_stage = |program: &Program, call: &Call| {
        let name = program.member_name(ModuleId::MAIN, call.token);
        let is_core = || {
            program
                .resolve_uninstantiated(ModuleId::MAIN, call.token)
                .is_ok_and(|it| Role::of(program, it).is_some() || Module::List.collector().is(program, &it.owner))
        };
        let is_walk =
            || program.resolve_uninstantiated(ModuleId::MAIN, call.token).is_ok_and(|it| is_walk(program, it));
        let is_null_argument = || {
            let constructor = program.resolve_uninstantiated(ModuleId::MAIN, call.token);
            constructor.is_ok_and(|it| program.library_name(&it.owner, "System") == Some("ArgumentNullException"))
        };
        match name {
            "GetEnumerator" => is_walk(),
            // The `inline` functions of `Array` leave no call but that of their null check.
            ".ctor" => call.leads_to_throw && is_null_argument(),
            _ => call.op == Op::Call && (Role::may_be_named(name) || name == "Close") && is_core(),
        }
    };
    let temporaries = &Temporaries::find(program, |held| {
        sources::is_of_pipelines(program, held) || CoreType::FUNCTION.is(program, held)
    });
    // The rules may refuse what moves code, or what changes the method's own frame, and allow the rest.
    let by = |changes_frame, opens_functions| {
        move |change: &mut Change<'_>| fuse_all(change, temporaries, changes_frame, opens_functions)
    };
    let graph = book.graph()?;
    let (program, all) = (book.program(), book.program().all_methods(ModuleId::MAIN));
    let may_fuse = |facts: &Calls| {
        facts.calls.iter().any(|call| may_be_stage(program, call)) || literals::may_be_walked(program, facts)
    };
    let methods = all.filter(|&method| may_fuse(graph.facts(method))).collect();
    drop(graph);
    on_form::run_on(book, Pass::FusePipelines, methods, &[&by(true, true), &by(true, false), &by(false, false)])
}

fn fuse_all(change: &mut Change<'_>, temporaries: &Temporaries, changes_frame: bool, opens_functions: bool) {
    let (world, mut spared) = (change.world, Vec::new());
    let context = Context { world, host: change.host(), opens_functions, ids: Cell::new(0) };
    for _ in 0..MAX_STARTS {
        let (mut function, mut opened) = (change.function.clone(), Vec::new());
        if changes_frame {
            sources::fields_to_variables(world.program, change.method, &mut function, temporaries);
        }
        if opens_functions {
            opened = sources::open_functions(&context, &mut function, &spared);
        }
        let loops =
            if changes_frame { Loops::lift_out(world.program, &mut function, &spared) } else { Loops::default() };
        if !changes_frame {
            links::clear_the_way(world.program, &mut function);
        }
        let notes = cuts_by_others(world.program, &function);
        let mut fuser =
            Fuser { context: &context, loops: &loops, changes_frame, new_methods: change.new_methods.clone(), notes };
        fuser.fuse_all(&mut function);
        let unfused = opened.iter().filter(|it| it.is_unfused(world.program, &function)).map(|it| it.call);
        let left: Vec<_> = loops.left_in(&function).into_iter().chain(unfused).collect();
        if left.is_empty() {
            let Fuser { new_methods, notes, .. } = fuser;
            function.relies_on.extend(world.graph.modules_read());
            (change.function, change.new_methods) = (function, new_methods);
            return notes.into_values().for_each(|(reason, origin)| change.note(reason, origin, []));
        }
        spared.extend(left);
    }
}

/// By call, and whether it is a change: a stage that is cut from the next may still become a loop.
type Notes = BTreeMap<(Inst, bool), (Reason, Option<Origin>)>;

/// The functions that stand in a pipeline, and have no entry.
fn cuts_by_others(program: &Program, function: &Function) -> Notes {
    let role = |inst: Inst| function[inst].callee().and_then(|callee| Role::of(program, callee));
    let is_cut = |&inst: &Inst| {
        let makers = function[inst].args.iter().filter_map(|&it| function.maker(it));
        let users = function.result(inst).into_iter().flat_map(|it| function.real_uses(it)).map(|it| it.inst);
        function[inst].callee().is_some_and(|it| is_of_collections(program, it))
            && role(inst).is_none()
            && makers.chain(users).any(|other| role(other).is_some())
    };
    function
        .all_insts()
        .filter(is_cut)
        .map(|inst| ((inst, false), (Reason::CutsPipeline, function[inst].origin)))
        .collect()
}

struct Fuser<'a> {
    context: &'a Context<'a>,
    loops: &'a Loops,
    changes_frame: bool,
    new_methods: NewMethods,
    notes: Notes,
}

impl Fuser<'_> {
    fn fuse_all(&mut self, function: &mut Function) {
        let program = self.context.world.program;
        for inst in function.all_insts().collect::<Vec<_>>().into_iter().rev() {
            let Some(callee) = function[inst].callee().filter(|_| !function.is_removed(inst)).cloned() else {
                continue;
            };
            let (role, origin) = (Role::of(program, &callee), function[inst].origin);
            let is_stage = matches!(role, Some(Role::Stage(_))) || self.loops.kind(&callee).is_some();
            let is_walk = is_walk(program, &callee) && function[inst].prefixes.constrained.is_none();
            let ways: &[Way] = match role {
                Some(Role::Sink(sink)) => &[Way::Sink(sink)],
                _ if is_stage && Module::of(program, &callee.result_type()) != Module::Seq => &[Way::Loop, Way::Gather],
                _ if is_walk => &[Way::Enumerator],
                _ if literals::is_walked(program, function, inst) => &[Way::Loop],
                _ => &[],
            };
            for &way in ways.iter().filter(|_| function.size() <= MAX_SIZE).collect::<Vec<_>>() {
                let mut trial = function.clone();
                if self.fuse(&mut trial, inst, &callee, way).is_some() {
                    simplify(program, &mut trial);
                    resume::go_straight(program, &mut trial);
                    *function = trial;
                    self.notes.insert((inst, true), (Reason::PipelineBecameLoop, origin));
                    break;
                }
            }
        }
        self.notes.retain(|&(inst, is_change), _| is_change || !function.is_removed(inst));
    }

    /// Reads a stream, and notes where it was cut.
    fn read<T>(&mut self, function: &Function, read: impl FnOnce(&Reader<'_>) -> Option<T>) -> Option<T> {
        let reader = Reader::new(self.context, function, self.loops);
        let found = read(&reader);
        self.notes.extend(
            reader.cuts.into_inner().into_iter().map(|(inst, reason)| ((inst, false), (reason, function[inst].origin))),
        );
        found
    }

    fn fuse(&mut self, function: &mut Function, inst: Inst, callee: &MethodRef, way: Way) -> Option<()> {
        let (world, program) = (self.context.world, self.context.world.program);
        let (module, last) = (Module::of(program, &callee.result_type()), function[inst].args.len().checked_sub(1)?);
        match way {
            Way::Sink(sink) => {
                let operands = function[inst].args[..last].to_vec();
                let stream = self.read(function, |reader| {
                    let applied = sink.function().map(|count| reader.effects_of_applying(operands[0], count));
                    let after = After { effects: applied.unwrap_or_default(), stops: sink.stops_early() };
                    reader.input(inst, last, &callee.argument_types()[last], after)
                })?;
                let is_known = sink.function().is_some() && world.closure(function, operands[0]).is_some();
                (!stream.is_given() || is_known).then_some(())?;
                let ending = Ending::new(world, function, inst, stream, End::Sink(sink, callee.clone()), operands);
                ending.replace(program, function, &mut self.new_methods, self.changes_frame)
            }
            Way::Gather => {
                let stream = self.read(function, |reader| reader.stage(inst, After::default(), true).ok())?;
                pays_to_gather(world, function, &stream).then_some(())?;
                let ending = Ending::new(world, function, inst, stream, End::Gather(module), Vec::new());
                ending.replace(program, function, &mut self.new_methods, self.changes_frame)
            }
            Way::Loop | Way::Enumerator => {
                self.changes_frame.then_some(())?;
                if self.context.opens_functions && module == Module::List {
                    consumers::open_inner_function(self.context, function, inst);
                }
                let consumer = match (way, module) {
                    (Way::Enumerator, _) => Consumer::of_enumerator(program, function, inst),
                    (_, Module::List) => Consumer::of_list(program, function, inst),
                    _ => Consumer::of_array(program, function, inst),
                }?;
                let stretch = Stretch::of(world, function, inst, &consumer);
                let stream = self.read(function, |reader| match way {
                    Way::Enumerator => reader.input(inst, 0, &callee.owner, After { stops: true, ..stretch.after }),
                    _ => reader
                        .stage(inst, stretch.after, false)
                        .map_err(|it| reader.cuts.borrow_mut().insert(inst, it))
                        .ok(),
                })?;
                if stream.is_whole() {
                    (!stream.is_noisy()).then(|| throw_if_null(program, function, inst, stream.operands[0]))?;
                }
                let (stream, anchor) = (&stream, anchor_after_checks(program, function, inst));
                in_place::fuse(program, function, anchor, (&consumer, &stretch), stream)?;
                checks::take_out(program, function, stream, &[])?;
                function.remove(anchor);
                if !function.is_removed(inst) {
                    function.remove(inst);
                }
                Some(())
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Way {
    Sink(Sink),
    /// The list or array is made.
    Gather,
    /// A loop of the method's own walks the list or array.
    Loop,
    Enumerator,
}

/// An idle instruction after the call, before which the stream is opened: the call's own checks go where it is.
fn anchor_after_checks(program: &Program, function: &mut Function, call: Inst) -> Inst {
    let (origin, next) = (function[call].origin, function.next_inst(call).expect("a call with a result ends no block"));
    let mut b = Builder::before(program, function, next);
    b.origin = origin;
    let idle = b.int(0);
    function.producer(idle).expect("a constant is an instruction")
}

fn pays_to_gather(world: &World<'_>, function: &Function, stream: &Stream) -> bool {
    let (Some(stage), is_joined) = (stream.stage(), stream.inputs.iter().any(|input| !input.is_given())) else {
        return false;
    };
    let is_known = stage.function().is_some_and(|(index, _)| world.closure(function, stream.operands[index]).is_some());
    match stage {
        Stage::Convert => is_joined,
        // An array function knows how long its result will be, and `List.concat` reads all its input first.
        _ if stream.module == Module::Array || stage == Stage::Concat => false,
        // Of one item, it returns the function's own list.
        Stage::Collect => stream.inner.as_ref().is_some_and(|inner| inner.code.is_some()),
        _ => is_joined || (is_known && (stage.is_fresh() || stage == Stage::Filter)),
    }
}
