//! Loops that are in the method already, as `for … in` and the `inline` sinks are. Each is checked to go through its
//! collection once and in order, and its steps are then replaced by those of the stream.

use std::collections::BTreeMap;

use super::filling::{increase, measured, number, other_store};
use super::links::{closed_web, real_uses};
use super::reader::Context;
use crate::analysis::escape::{Node, Usage, Web};
use crate::fsharp::CoreType;
use crate::il::Op;
use crate::ir::{Block, Def, Function, Inst, Region, RegionKind, Slot, Value};
use crate::model::Program;
use crate::transform::inline::{inline, instantiate_for};
use crate::transform::simplify::simplify;

const MAX_INNER_SIZE: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// A branch, which takes this target if there is another item.
    Next(usize),
    /// Moves on, and leaves it to a later null test to ask whether there was an item.
    Advance,
    /// That test.
    Ask,
    Read,
    /// How many items there were, which the counter says once they are through.
    Count(Slot),
    Close,
    /// It only served one of the others.
    Drop,
}

pub(super) struct Consumer {
    pub web: Web,
    pub steps: BTreeMap<Inst, Step>,
    /// A loop's test and its counter. While that is 0, the stream has been moved on already, to see that it is not empty.
    pub peeked: Option<(Inst, Slot)>,
}

/// Runs a forward analysis from `start` until control comes back there. `None` if `visit` objects.
fn follow<S: Clone + PartialEq>(
    function: &Function,
    start: Inst,
    first: S,
    mut visit: impl FnMut(Inst, &mut S) -> Option<()>,
    along: impl Fn(Inst, usize, &S) -> S,
    meet: impl Fn(&S, &S) -> S,
) -> Option<()> {
    let mut at_start = BTreeMap::<Block, S>::new();
    let mut pending = vec![(function.next_inst(start)?, first)];
    while let Some((from, mut state)) = pending.pop() {
        for inst in std::iter::successors(Some(from), |&it| function.next_inst(it)).take_while(|&it| it != start) {
            visit(inst, &mut state)?;
            for (index, edge) in function[inst].targets.iter().enumerate() {
                let passed = along(inst, index, &state);
                let met = at_start.get(&edge.block).map_or(passed.clone(), |known| meet(known, &passed));
                if at_start.insert(edge.block, met.clone()).as_ref() != Some(&met) {
                    pending.push((function.first_inst(edge.block)?, met));
                }
            }
        }
    }
    Some(())
}

/// What may be so of a cursor, as bits.
const MAY_MOVE: u8 = 1;
const MAY_READ: u8 = 2;
const UNSTARTED: u8 = 4;
const CLOSED: u8 = 8;
const AT_FIRST: u8 = 16;
const THROUGH: u8 = 32;

/// Which target a branch takes if the value is true.
fn way_if_true(function: &Function, value: Value) -> Option<(Inst, usize)> {
    let [used] = function.real_uses(value)[..] else { return None };
    let is_next = function.block_of(used.inst) == function.defining_block(value);
    let way = [Op::Brtrue, Op::Brfalse].iter().position(|&op| op == function[used.inst].op)?;
    let mut between = std::iter::successors(function.producer(value), |&it| function.next_inst(it)).skip(1);
    (is_next && between.all(|it| it == used.inst || function[it].slot().is_some()) && function.uses(value).len() == 1)
        .then_some((used.inst, way))
}

/// `List.contains` is a loop in an inner function. If the list that `start` makes goes to such a one, inlines it.
pub(super) fn open_inner_function(context: &Context<'_>, function: &mut Function, start: Inst) -> Option<()> {
    let (world, program) = (context.world, context.world.program);
    let web = closed_web(program, function, &[function.result(start)?])?;
    let [(call, _)] = real_uses(&web).collect::<Vec<_>>()[..] else { return None };
    let callee = function[call].callee().filter(|it| !it.signature.has_this && it.name.contains('@'))?.clone();
    let code = instantiate_for(world, context.host, (*callee).clone(), MAX_INNER_SIZE).ok()?;
    inline(program, function, call, &code);
    simplify(program, function);
    Some(())
}

impl Consumer {
    /// `start` is a `GetEnumerator`.
    pub fn of_enumerator(program: &Program, function: &Function, start: Inst) -> Option<Self> {
        let (web, mut steps) = (closed_web(program, function, &[function.result(start)?])?, BTreeMap::new());
        let outside = function.region_of(function.block_of(start));
        for (&(inst, operand), usage) in web.uses.iter().filter(|it| !matches!(it.1, Usage::Cast | Usage::NullTest)) {
            let name = function[inst]
                .callee()
                .filter(|_| operand == 0 && matches!(usage, Usage::Handed) && !function[inst].is_tail_call())?;
            let step = match &*name.name {
                "MoveNext" => {
                    let (branch, way) = way_if_true(function, function.result(inst)?)
                        .filter(|it| function.next_inst(inst) == Some(it.0))?;
                    steps.insert(branch, Step::Next(way));
                    Step::Drop
                }
                "get_Current" if !name.owner.arguments().is_empty() => Step::Read,
                "Dispose" => Step::Close,
                _ => return None,
            };
            // After an exception, only a `finally` may go on with it.
            let mut regions = function.regions_around(function.block_of(inst)).take_while(|&it| Some(it) != outside);
            let is_finally = |region| function.regions[region].kind == RegionKind::Finally;
            let is_plain = match step {
                Step::Close => true,
                _ => regions.all(|region| has_only_finally(function, region) && !is_finally(region)),
            };
            is_plain.then(|| steps.insert(inst, step))?;
        }
        let visit = |inst: Inst, state: &mut u8| match steps.get(&inst) {
            Some(Step::Next(_)) => (*state & MAY_MOVE != 0).then_some(()),
            Some(Step::Read) => (*state & MAY_READ != 0).then_some(()),
            Some(Step::Close) => (std::mem::take(state) != CLOSED).then(|| *state = CLOSED),
            _ => Some(()),
        };
        let along = |inst: Inst, index: usize, state: &u8| match steps.get(&inst) {
            Some(&Step::Next(way)) if way == index => MAY_MOVE | MAY_READ,
            Some(Step::Next(_)) => 0,
            _ => *state,
        };
        follow(function, start, MAY_MOVE, visit, along, |one, other| one & other)?;
        (steps.values().filter(|&&it| it == Step::Close).count() <= 1).then_some(Self { web, steps, peeked: None })
    }

    /// `start` makes an array, which a counter must run through. `min` and its kin first see that it is not empty, and
    /// may take the first item before the loop.
    pub fn of_array(program: &Program, function: &Function, start: Inst) -> Option<Self> {
        let (web, mut steps) = (closed_web(program, function, &[function.result(start)?])?, BTreeMap::new());
        let (lengths, reads): (Vec<Inst>, Vec<Inst>) =
            real_uses(&web).map(|it| it.0).partition(|&it| function[it].op == Op::Ldlen);
        let only_user = |inst: Inst| match function.uses(function.result(inst)?)[..] {
            [used] => Some(used.inst),
            _ => None,
        };
        let narrowed = |&length: &Inst| only_user(length).filter(|&it| function[it].op == Op::ConvI4);
        let narrowings: Vec<Inst> = lengths.iter().map(narrowed).collect::<Option<_>>()?;
        let branch =
            |ops: [Op; 2]| narrowings.iter().filter_map(|&it| only_user(it)).find(|&it| ops.contains(&function[it].op));
        let (test, peek) = (branch([Op::Blt, Op::Bge])?, branch([Op::Brtrue, Op::Brfalse]));
        measured(function, function[test].args[1]).filter(|it| lengths.contains(&it.0))?;
        let load_of = |value: Value| function.maker(value).filter(|&it| function[it].op == Op::Ldloc);
        let tested = load_of(function[test].args[0]).filter(|&it| function.block_of(it) == function.block_of(test))?;
        let counter = function[tested].slot()?;
        let counting =
            function.accesses(counter).into_iter().find(|&it| increase(function, it) == Some((counter, 1)))?;
        let starting = other_store(function, counter, counting)?;
        let first =
            number(function, function[starting].args[0]).filter(|it| (0..=i64::from(peek.is_some())).contains(it))?;
        let (mut loads, mut first_reads) = (Vec::new(), Vec::new());
        for &read in &reads {
            let index = *function[read].args.get(1).filter(|_| function[read].reads_item())?;
            match function.integer(index) {
                Some(0) => first_reads.push(read),
                _ => loads.push(load_of(index).filter(|&it| function[it].slot() == Some(counter))?),
            }
        }
        let branches = [test].into_iter().chain(peek);
        steps
            .extend(branches.map(|it| (it, Step::Next(usize::from(matches!(function[it].op, Op::Bge | Op::Brfalse))))));
        for narrowing in narrowings {
            let is_tested = only_user(narrowing).is_some_and(|it| steps.contains_key(&it));
            steps.insert(narrowing, if is_tested { Step::Drop } else { Step::Count(counter) });
        }
        steps.extend(lengths.iter().map(|&it| (it, Step::Drop)).chain(reads.iter().map(|&it| (it, Step::Read))));
        let visit = |inst: Inst, state: &mut u8| {
            let (needed, next) = match () {
                _ if Some(inst) == peek => (UNSTARTED, *state),
                _ if inst == starting => (if peek.is_some() { AT_FIRST } else { UNSTARTED }, MAY_MOVE),
                _ if inst == counting => (MAY_READ, MAY_MOVE),
                _ if inst == test || inst == tested => (MAY_MOVE, *state),
                _ if first_reads.contains(&inst) => (AT_FIRST, *state),
                _ if reads.contains(&inst) || loads.contains(&inst) => (MAY_READ, *state),
                _ if steps.get(&inst) == Some(&Step::Count(counter)) => (THROUGH, *state),
                _ => return Some(()),
            };
            (std::mem::replace(state, next) & needed != 0).then_some(())
        };
        let along = |inst: Inst, index: usize, state: &u8| match (steps.get(&inst), inst == test) {
            (Some(&Step::Next(way)), true) if way == index => MAY_READ,
            (Some(Step::Next(_)), true) => THROUGH,
            (Some(&Step::Next(way)), false) if way == index => AT_FIRST,
            (Some(Step::Next(_)), false) => 0,
            _ => *state,
        };
        follow(function, start, UNSTARTED, visit, along, |one, other| one & other)?;
        let is_level = [counting, starting].iter().all(|&it| is_beside(function, start, it));
        let peeked = peek.filter(|_| first == 0).map(|_| (test, counter));
        Some(Self { web, steps, peeked }).filter(|it| is_level && it.is_level(function, start))
    }

    /// `start` makes a list. Each variable must hold the cell that was last looked at, or the one after it.
    pub fn of_list(program: &Program, function: &Function, start: Inst) -> Option<Self> {
        let getter = |inst: Inst| {
            let callee = function[inst]
                .callee()
                .filter(|it| CoreType::LIST.is(program, &it.owner) && !function[inst].is_tail_call());
            callee.map(|callee| &*callee.name)
        };
        let mut roots = vec![function.result(start)?];
        loop {
            let web = Web::of(program, function, roots.iter().copied());
            let tails = real_uses(&web)
                .filter(|it| getter(it.0) == Some("get_TailOrNull"))
                .filter_map(|it| function.result(it.0));
            let tails: Vec<Value> = tails.filter(|it| !roots.contains(it)).collect();
            if tails.is_empty() {
                break;
            }
            roots.extend(tails);
        }
        let (web, mut steps) = (closed_web(program, function, &roots)?, BTreeMap::new());
        let visit = |inst: Inst, places: &mut Places| {
            let (data, result) = (&function[inst], function.result(inst).map(Node::Value));
            let used = web.uses.range((inst, 0)..=(inst, usize::MAX)).next();
            let place = |operand: usize| places.get(&Node::Value(data.args[operand])).copied();
            let Some((&(_, operand), usage)) = used else {
                if let Some(slot) = data.slot().map(Node::Slot).filter(|it| web.nodes.contains(it)) {
                    let (to, from) =
                        result.map_or_else(|| (slot, place(0)), |value| (value, places.get(&slot).copied()));
                    put(places, to, from);
                }
                return Some(());
            };
            let step = match (usage, getter(inst), place(operand)?) {
                (Usage::NullTest, _, Cell::Next) => Step::Ask,
                (_, Some("get_HeadOrDefault"), Cell::Current) => Step::Read,
                (_, Some("get_TailOrNull"), Cell::Current) => Step::Drop,
                (_, Some("get_TailOrNull"), _) => {
                    places.retain(|_, cell| std::mem::replace(cell, Cell::Current) != Cell::Current);
                    Step::Advance
                }
                _ => return None,
            };
            if matches!(step, Step::Drop | Step::Advance) {
                places.insert(result?, Cell::Next);
            }
            steps.insert(inst, step).is_none_or(|known| known == step).then_some(())
        };
        let along = |inst: Inst, index: usize, places: &Places| {
            let (edge, mut passed) = (&function[inst].targets[index], places.clone());
            for (&parameter, &given) in function.parameters(edge.block).iter().zip(&edge.args) {
                put(&mut passed, Node::Value(parameter), places.get(&Node::Value(given)).copied());
            }
            passed
        };
        let meet = |one: &Places, other: &Places| {
            let shared = |(&node, &cell): (&Node, &Cell)| match (cell, *other.get(&node)?) {
                (Cell::Unseen, Cell::Next) | (Cell::Next, Cell::Unseen) => Some((node, Cell::Unseen)),
                (_, also) => (cell == also).then_some((node, cell)),
            };
            one.iter().filter_map(shared).collect()
        };
        follow(function, start, Places::from([(Node::Value(roots[0]), Cell::Unseen)]), visit, along, meet)?;
        let is_whole = web.uses.keys().all(|it| steps.contains_key(&it.0))
            && !matches!(function.def(roots[0]), Def::Parameter(..));
        Some(Self { web, steps, peeked: None })
            .filter(|it| is_whole && it.is_level(function, start) && it.steps.values().any(|&it| it == Step::Advance))
    }

    /// No handler lies between the start and a step, or between the variables.
    fn is_level(&self, function: &Function, start: Inst) -> bool {
        let slots =
            self.web.nodes.iter().filter_map(|node| if let Node::Slot(slot) = node { Some(*slot) } else { None });
        self.steps
            .keys()
            .copied()
            .chain(slots.flat_map(|slot| function.accesses(slot)))
            .all(|it| is_beside(function, start, it))
    }
}

fn is_beside(function: &Function, one: Inst, other: Inst) -> bool {
    function.region_of(function.block_of(one)) == function.region_of(function.block_of(other))
}

fn has_only_finally(function: &Function, body: Region) -> bool {
    let enters = |inst: &Inst| {
        function[*inst].op == Op::Try && function.region_of(function[*inst].targets[0].block) == Some(body)
    };
    function.all_insts().find(enters).is_some_and(|enter| {
        let mut handlers = function[enter].targets[1..].iter().filter_map(|edge| function.region_of(edge.block));
        handlers.all(|region| function.regions[region].kind == RegionKind::Finally)
    })
}

/// Which cell of the list a value is.
#[derive(Clone, Copy, PartialEq)]
enum Cell {
    /// The one to look at next, which may be the first.
    Unseen,
    Current,
    /// Null, if the current one is the end.
    Next,
}

type Places = BTreeMap<Node, Cell>;

fn put(places: &mut Places, node: Node, cell: Option<Cell>) {
    match cell {
        Some(cell) => places.insert(node, cell),
        None => places.remove(&node),
    };
}
