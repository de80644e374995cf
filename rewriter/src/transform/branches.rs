//! Works out which way a branch goes, from constants and from the branches before it.

use crate::il::Op;
use crate::ir::{Def, Function, Inst, InstData, Value};

/// How far back earlier branches are looked for.
const MAX_BLOCKS: usize = 12;
/// Through how many values a tag is followed to its constants.
const MAX_MERGED: usize = 32;

/// The value of an `int32` constant, or 0 for null.
pub(super) fn constant(function: &Function, value: Value) -> Option<i64> {
    let source = function.source(value);
    let data = &function[function.producer(source)?];
    // No variable is too narrow for these.
    let is_whole = |number: &i64| source == value || (0..0x80).contains(number);
    if data.op == Op::Ldnull { Some(0) } else { data.number().filter(|_| data.op == Op::LdcI4).filter(is_whole) }
}

/// Which of its targets a branch takes.
pub(super) fn decide(data: &InstData, known: impl Fn(Value) -> Option<i64>) -> Option<usize> {
    let (left, right) = (known(*data.args.first()?)?, || known(*data.args.get(1)?));
    let is_taken = match data.op {
        Op::Brtrue => left != 0,
        Op::Brfalse => left == 0,
        Op::Beq => left == right()?,
        Op::BneUn => left != right()?,
        Op::Blt => left < right()?,
        Op::Bge => left >= right()?,
        Op::Bgt => left > right()?,
        Op::Ble => left <= right()?,
        Op::Switch => return Some((left as usize).min(data.targets.len() - 1)),
        _ => return None,
    };
    Some(usize::from(!is_taken))
}

/// The target that the branch always takes.
pub(super) fn only_way(function: &Function, branch: Inst) -> Option<usize> {
    let data = &function[branch];
    let tests_null = matches!(data.op, Op::Brtrue | Op::Brfalse);
    let is_object =
        |value: Value| function.maker(value).is_some_and(|maker| matches!(function[maker].op, Op::Newobj | Op::Newarr));
    let truth = |value| is_object(value).then_some(true).or_else(|| earlier_test(function, branch, value));
    let known = |value| constant(function, value).or_else(|| tests_null.then(|| truth(value))?.map(i64::from));
    let is_idle = data.targets.iter().all(|edge| *edge == data.targets[0]);
    decide(data, known).or_else(|| by_tag(function, branch)).or(is_idle.then_some(0))
}

/// The branches on the only way to this one, nearest first, each with the target that leads here.
fn way_to(function: &Function, branch: Inst) -> impl Iterator<Item = (&InstData, usize)> {
    let before = |inst: Inst| match function.incoming(function.block_of(inst))[..] {
        [only] => Some(only),
        _ => None,
    };
    let edges = std::iter::successors(before(branch), move |&(from, _)| before(from));
    edges.take(MAX_BLOCKS).map(|(from, index)| (&function[from], index))
}

/// Whether the value is other than zero, if an earlier branch has asked.
fn earlier_test(function: &Function, branch: Inst, value: Value) -> Option<bool> {
    let asks = |data: &InstData| matches!(data.op, Op::Brtrue | Op::Brfalse) && data.args[0] == value;
    way_to(function, branch).find(|(data, _)| asks(data)).map(|(data, index)| (data.op == Op::Brtrue) == (index == 0))
}

/// For a test of a value that is one of a few constants, some of which earlier branches have ruled out.
fn by_tag(function: &Function, branch: Inst) -> Option<usize> {
    let tag = *function[branch].args.first()?;
    let taken = |data: &InstData, number: i64| {
        decide(data, |value| if value == tag { Some(number) } else { constant(function, value) })
    };
    let mut numbers = merged_constants(function, tag)?;
    for (earlier, index) in way_to(function, branch) {
        numbers.retain(|&number| taken(earlier, number).is_none_or(|way| way == index));
    }
    let way = taken(&function[branch], *numbers.first()?)?;
    numbers.iter().all(|&number| taken(&function[branch], number) == Some(way)).then_some(way)
}

/// All that the value can be, if only constants flow into it.
fn merged_constants(function: &Function, value: Value) -> Option<Vec<i64>> {
    let (mut found, mut numbers) = (vec![value], Vec::new());
    for next in 0..MAX_MERGED {
        let Some(&value) = found.get(next) else { return Some(numbers) };
        if let Def::Result(_) = function.def(value) {
            // No parameter is too narrow for these.
            numbers.push(constant(function, value).filter(|number| (0..0x80).contains(number))?);
            continue;
        }
        let block = function.defining_block(value);
        if block == function.entry() || function.is_handler(block) {
            return None;
        }
        found.extend(function.passed_to(value).into_iter().filter(|it| !found.contains(it)).collect::<Vec<_>>());
    }
    None
}
