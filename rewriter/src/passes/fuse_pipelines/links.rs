//! How the result of one stage reaches the next: through variables, casts and null checks.

use crate::analysis::escape::{Node, Usage, Web};
use crate::fsharp::CoreType;
use crate::fsharp::collections::{Module, Role, item_of};
use crate::il::Op;
use crate::ir::{Builder, Function, Inst, Value};
use crate::model::{Program, Type};
use crate::transform::simplify::simplify;

const BASE: CoreType<'static> = CoreType::in_compiler_services(&["GeneratedSequenceBase`1"]);

/// The type of its items, if the instruction makes a `seq { }`.
pub(super) fn item_made_by(program: &Program, function: &Function, inst: Inst) -> Option<Type> {
    let class = &function[inst].method().filter(|_| function[inst].op == Op::Newobj)?.owner;
    program.self_and_bases(class).nth(1).filter(|base| BASE.is(program, base))?.arguments().first().cloned()
}

/// The variables and merges that hold these values, if they never hold anything else.
pub(super) fn closed_web(program: &Program, function: &Function, roots: &[Value]) -> Option<Web> {
    let web = Web::of(program, function, roots.iter().copied());
    let is_unset = |node: &Node| matches!(*node, Node::Slot(slot) if function.slots[slot].may_be_unset);
    // Any other cast could fail.
    let root = function.type_of(roots[0]);
    let item = function.producer(roots[0]).and_then(|it| item_made_by(program, function, it)).or(item_of(root));
    let generic_name = |named| program.library_name(named, "System.Collections.Generic");
    let is_upcast = |inst: Inst| match function[inst].named_type() {
        _ if function[inst].op == Op::Box => true,
        Some(to) if generic_name(root) == Some("IEnumerator`1") => {
            program.library_name(to, "System") == Some("IDisposable")
        }
        to => to.is_some_and(|to| generic_name(to) == Some("IEnumerable`1") && item_of(to) == item),
    };
    let are_casts_safe = web.uses.iter().all(|(&(inst, _), usage)| !matches!(usage, Usage::Cast) || is_upcast(inst));
    (are_casts_safe && web.other_sources(function).is_empty() && !web.nodes.iter().any(is_unset)).then_some(web)
}

/// The uses that are neither a copy nor a cast.
pub(super) fn real_uses(web: &Web) -> impl Iterator<Item = (Inst, usize)> + '_ {
    web.uses.iter().filter(|(_, usage)| !matches!(usage, Usage::Cast)).map(|(&place, _)| place)
}

pub(super) fn is_only_use(program: &Program, function: &Function, call: Inst, used: (Inst, usize)) -> bool {
    let web = function.result(call).and_then(|result| closed_web(program, function, &[result]));
    web.is_some_and(|web| real_uses(&web).eq([used]))
}

/// A sequence as the array, list or string that it is known to be, and else as it is.
pub(super) fn without_casts(program: &Program, function: &Function, value: Value, item: &Type) -> (Value, Type) {
    let mut exact = value;
    loop {
        let held = function.type_of(exact);
        if (Module::of(program, held) != Module::Seq || *held == Type::STRING) && item_of(held).as_ref() == Some(item) {
            return (exact, held.clone());
        }
        let source = function.source(exact);
        let cast =
            function.producer(source).filter(|&it| matches!(function[it].op, Op::Box | Op::Castclass | Op::UnboxAny));
        match cast.map(|cast| function[cast].args[0]) {
            _ if source != exact => exact = source,
            Some(operand) => exact = operand,
            None => return (value, Type::OBJECT),
        }
    }
}

/// Has each null test of the web ask whether `truth` is zero.
pub(super) fn answer_null_tests(
    program: &Program,
    function: &mut Function,
    web: &Web,
    truth: impl Fn(&mut Builder<'_>, Inst) -> Value,
) {
    for (&(test, operand), _) in web.uses.iter().filter(|(_, usage)| matches!(usage, Usage::NullTest)) {
        let mut b = Builder::before(program, function, test);
        let (truth, zero) = (truth(&mut b, test), b.int(0));
        function.edit(test, |data| {
            data.args.iter_mut().enumerate().for_each(|(index, it)| *it = if index == operand { truth } else { zero })
        });
    }
}

/// Removes the variables, merges and casts of a web, once nothing else uses it.
pub(super) fn erase(function: &mut Function, web: &Web) {
    let casts = web.uses.iter().filter(|(_, usage)| matches!(usage, Usage::Cast)).map(|(&(inst, _), _)| inst);
    let mut gone: Vec<Inst> = casts.collect();
    for &node in &web.nodes {
        match node {
            Node::Slot(slot) => gone.extend(function.accesses(slot)),
            Node::Value(value) if function.producer(value).is_none() => {
                function.retain_parameters(function.defining_block(value), |it| it != value)
            }
            Node::Value(_) => {}
        }
    }
    gone.into_iter().for_each(|inst| function.remove(inst));
}

/// Drops the calls that return their argument, and the null checks of what a stage has returned.
pub(super) fn clear_the_way(program: &Program, function: &mut Function) {
    simplify(program, function);
    let mut has_changed = false;
    for call in function.all_insts().collect::<Vec<_>>() {
        let role = function[call].callee().and_then(|callee| Role::of(program, callee));
        if role == Some(Role::Same) && !function[call].is_tail_call() {
            function.replace_with_value(call, function[call].args[0]);
            has_changed = true;
        }
    }
    for call in function.all_insts().collect::<Vec<_>>() {
        let is_stage = function[call].callee().is_some_and(|callee| {
            let is_list = Module::of(program, &callee.result_type()) == Module::List;
            !is_list && matches!(Role::of(program, callee), Some(Role::Stage(_)))
        });
        if is_stage || function[call].op == Op::Newarr || item_made_by(program, function, call).is_some() {
            has_changed |= take_for_present(program, function, call);
        }
    }
    if has_changed {
        simplify(program, function);
    }
}

/// Says whether there was a null test to answer.
pub(super) fn take_for_present(program: &Program, function: &mut Function, maker: Inst) -> bool {
    let Some(web) = function.result(maker).and_then(|result| closed_web(program, function, &[result])) else {
        return false;
    };
    answer_null_tests(program, function, &web, |b, _| b.int(1));
    web.uses.values().any(|usage| matches!(usage, Usage::NullTest))
}
