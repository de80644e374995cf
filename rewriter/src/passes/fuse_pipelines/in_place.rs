//! Puts a stream into the loop that consumes it.

use std::collections::BTreeSet;

use super::consumers::{Consumer, Step};
use super::reader::After;
use super::stream::Stream;
use super::writer::Writer;
use super::{links, rerun};
use crate::analysis::effects::{self, Effects};
use crate::analysis::world::{DEPTH, World};
use crate::il::Op;
use crate::ir::{Block, Builder, Function, Graph, Inst, InstData, Position, RegionData, RegionKind};
use crate::model::{Program, Type};

/// The code that runs from where a collection is made until its last use.
pub(super) struct Stretch {
    pub after: After,
    /// Where control goes from it, other than by an exception.
    exits: BTreeSet<Block>,
}

impl Stretch {
    pub fn of(world: &World<'_>, function: &Function, start: Inst, consumer: &Consumer) -> Self {
        let (graph, first) = (Graph::of(function), function.block_of(start));
        let is_counted = |inst: Inst| {
            let users = function.result(inst).into_iter().flat_map(|it| function.uses(it)).map(|it| it.inst);
            users.chain([inst]).any(|it| matches!(consumer.steps.get(&it), Some(Step::Count(_))))
        };
        let steps = consumer.steps.iter().filter(|it| *it.1 != Step::Close && !is_counted(*it.0));
        let (mut blocks, mut pending) =
            (BTreeSet::from([first]), Vec::from_iter(steps.map(|it| function.block_of(*it.0))));
        while let Some(block) = pending.pop() {
            pending.extend(blocks.insert(block).then(|| graph.predecessors(block)).into_iter().flatten());
        }
        let (mut after, mut exits) = (After::default(), BTreeSet::new());
        let mut doomed = Vec::new();
        // Going back to the start makes another collection.
        let leaves = |block: Block| block == first || !blocks.contains(&block);
        for last in blocks.iter().filter_map(|&block| function.terminator(block)) {
            after.stops |= function[last].targets.is_empty() && function[last].op != Op::Throw;
            for (index, edge) in function[last].targets.iter().enumerate().filter(|it| leaves(it.1.block)) {
                let throws = function.terminator(edge.block).is_some_and(|it| function[it].op == Op::Throw);
                match consumer.steps.get(&last) {
                    Some(&Step::Next(way)) if way != index => _ = exits.insert(edge.block),
                    Some(Step::Ask) if [Op::Brfalse, Op::Brtrue].get(index) == Some(&function[last].op) => {
                        _ = exits.insert(edge.block)
                    }
                    _ if throws && function.incoming(edge.block).len() == 1 => doomed.push(edge.block),
                    _ => after.stops = true,
                }
            }
        }
        let later = std::iter::successors(function.next_inst(start), |&it| function.next_inst(it));
        let others =
            blocks.iter().chain(&doomed).filter(|&&block| block != first).flat_map(|&block| function.insts(block));
        let own = later.chain(others).filter(|inst| !consumer.steps.contains_key(inst));
        after.effects =
            own.map(|inst| effects::of_inst(world, function, inst, DEPTH)).fold(Effects::empty(), Effects::union);
        if blocks.iter().filter(|&&block| block != first && graph.is_loop_header(block)).count() > 1 {
            after.effects |= Effects::LOOPS;
        }
        // A handler would see the variables as they were when an item threw.
        after.stops |= blocks.iter().chain(&doomed).any(|&block| function.region_of(block).is_some());
        Self { after, exits }
    }
}

/// Opens the stream before `start`, which the caller removes.
pub(super) fn fuse(
    program: &Program,
    function: &mut Function,
    start: Inst,
    (consumer, stretch): (&Consumer, &Stretch),
    stream: &Stream,
) -> Option<()> {
    let mut writer = Writer::default();
    let mut b = Builder::before(program, function, start);
    let (before, opening) = (b.block(), b.block());
    b.continue_in(before);
    b.continue_in(opening);
    writer.open(&mut b, stream)?;
    let has_item = b.variable(Type::INT32);
    b.finish();
    let is_list = consumer.steps.values().any(|&step| step == Step::Advance);
    links::answer_null_tests(
        program,
        function,
        &consumer.web,
        |b, _| if is_list { b.load(has_item) } else { b.int(1) },
    );
    for (&inst, &step) in &consumer.steps {
        let targets = function[inst].targets.clone();
        let mut b = Builder::before(program, function, inst);
        match step {
            Step::Next(way) => {
                if let Some((_, counter)) = consumer.peeked.filter(|it| it.0 == inst) {
                    let count = b.load(counter);
                    b.when(Op::Brfalse, &[count], |b| b.jump(targets[way].clone()));
                }
                let done = b.block();
                writer.next(&mut b, stream, done)?;
                b.jump(targets[way].clone());
                b.switch_to(done);
                b.jump(targets[1 - way].clone());
                let rest = function.block_of(inst);
                function.remove_block(rest);
            }
            Step::Advance => {
                let answer = writer.has_next(&mut b, stream)?;
                b.store(has_item, answer);
                b.finish();
            }
            Step::Read => {
                let item = writer.current(&mut b, stream)?;
                b.replace(inst, Some(item));
            }
            Step::Count(counter) => {
                let count = b.load(counter);
                b.replace(inst, Some(count));
            }
            Step::Close => {
                writer.close(&mut b, stream, true)?;
                b.replace(inst, None);
            }
            Step::Ask | Step::Drop => {}
        }
    }
    links::erase(function, &consumer.web);
    let spent = consumer.steps.iter().filter(|it| matches!(it.1, Step::Drop | Step::Advance));
    spent.for_each(|(&inst, _)| function.remove(inst));
    if stream.needs_rerun() {
        protect(program, function, (before, opening), stretch, (&mut writer, stream))?;
    }
    Some(())
}

/// Makes a `try` of all from `first` to the exits, and enters it from `before`.
fn protect(
    program: &Program,
    function: &mut Function,
    (before, first): (Block, Block),
    stretch: &Stretch,
    (writer, stream): (&mut Writer, &Stream),
) -> Option<()> {
    let body = function.regions.push(RegionData { kind: RegionKind::Try, parent: None });
    let mut pending = vec![first];
    while let Some(block) = pending.pop() {
        if !stretch.exits.contains(&block) && function.region_of(block) != Some(body) {
            (function.region_of(block).is_none() && block != before).then(|| function.set_region(block, Some(body)))?;
            pending.extend(function.successors(block));
        }
    }
    let catch = function.regions.push(RegionData { kind: RegionKind::Catch(Type::OBJECT), parent: None });
    let (handler, jump) = (function.add_block(Some(catch)), function.terminator(before)?);
    let origin = function[jump].origin;
    function.add_parameter(handler, Type::OBJECT);
    function.place_after(handler, before);
    function.remove(jump);
    function.insert(Position::End(before), InstData::new(Op::Try, &[]).to(vec![first.into(), handler.into()]), None);
    let mut b = Builder::at_end(program, function, handler);
    b.origin = origin;
    rerun::write(writer, &mut b, stream)
}
