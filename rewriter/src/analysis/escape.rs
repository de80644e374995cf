//! Where objects go within one function: the values and variables that may hold them, and what is done with those.

use std::collections::{BTreeMap, BTreeSet};

use super::objects::FieldAccess;
use crate::fsharp::functions::{FunctionCall, function_call};
use crate::il::Op;
use crate::ir::{Def, Function, Inst, Place, Slot, Value};
use crate::model::{Program, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    Value(Value),
    Slot(Slot),
}

pub(crate) enum Usage {
    Field(FieldAccess),
    /// A branch on it, or a comparison with null.
    NullTest,
    /// A call that only throws if it is null.
    NullCheck,
    /// `castclass` and its like, whose result is in the web too.
    Cast,
    /// It is a function, and is given so many arguments.
    Applied(usize),
    Returned,
    /// Anything else.
    Handed,
}

/// All that some objects flow to.
#[derive(Default)]
pub(crate) struct Web {
    pub nodes: BTreeSet<Node>,
    /// By instruction and operand.
    pub uses: BTreeMap<(Inst, usize), Usage>,
}

impl Web {
    pub fn of(program: &Program, function: &Function, roots: impl IntoIterator<Item = Value>) -> Self {
        let (mut web, mut pending) = (Self::default(), Vec::from_iter(roots.into_iter().map(Node::Value)));
        while let Some(node) = pending.pop() {
            match node {
                _ if !web.nodes.insert(node) => {}
                Node::Slot(slot) => pending
                    .extend(function.accesses(slot).into_iter().filter_map(|it| function.result(it).map(Node::Value))),
                Node::Value(value) => {
                    for used in function.uses(value) {
                        match (used.place, function[used.inst].slot().filter(|&slot| is_plain(function, slot))) {
                            (Place::Passed(parameter), _) => pending.push(Node::Value(parameter)),
                            (_, Some(slot)) => pending.push(Node::Slot(slot)),
                            (Place::Operand(index), None) => {
                                let usage = usage(program, function, used.inst, index);
                                pending.extend(
                                    function
                                        .result(used.inst)
                                        .filter(|_| matches!(usage, Usage::Cast))
                                        .map(Node::Value),
                                );
                                web.uses.insert((used.inst, index), usage);
                            }
                        }
                    }
                }
            }
        }
        web
    }

    /// What else reaches the web, traced back through copies to where it comes from.
    pub fn other_sources(&self, function: &Function) -> Vec<Value> {
        let entering =
            self.nodes.iter().flat_map(|&node| inputs(function, node)).filter(|node| !self.nodes.contains(node));
        sources(function, entering.collect())
    }
}

fn is_plain(function: &Function, slot: Slot) -> bool {
    !matches!(function.slots[slot].held, Type::Pinned(_)) && !function.is_addressed(slot)
}

fn is_cast(function: &Function, inst: Inst) -> bool {
    let is_class = function[inst].named_type().is_some_and(|named| named.is_reference() == Some(true));
    matches!(function[inst].op, Op::Castclass | Op::Isinst)
        || (is_class && matches!(function[inst].op, Op::UnboxAny | Op::Box))
}

/// What is copied to a node.
pub(crate) fn inputs(function: &Function, node: Node) -> Vec<Node> {
    let values = |values: Vec<Value>| values.into_iter().map(Node::Value).collect();
    match node {
        Node::Slot(slot) => {
            values(function.accesses(slot).into_iter().flat_map(|it| function[it].args.clone()).collect())
        }
        Node::Value(value) => match function.def(value) {
            Def::Parameter(..) => values(function.passed_to(value)),
            Def::Result(inst) if is_cast(function, inst) => values(function[inst].args.to_vec()),
            Def::Result(inst) => {
                Vec::from_iter(function[inst].slot().filter(|&it| is_plain(function, it)).map(Node::Slot))
            }
        },
    }
}

/// The values that these are copies of.
pub(crate) fn sources(function: &Function, mut pending: Vec<Node>) -> Vec<Value> {
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    while let Some(node) = pending.pop() {
        let further = if seen.insert(node) { inputs(function, node) } else { continue };
        match node {
            Node::Value(value) if further.is_empty() => found.push(value),
            _ => pending.extend(further),
        }
    }
    found.sort_unstable();
    found
}

/// The one value that this always is, through variables and merges.
pub(crate) fn only_source(function: &Function, value: Value) -> Option<Value> {
    let (mut seen, mut pending, mut found) = (BTreeSet::new(), vec![Node::Value(value)], None);
    while let Some(node) = pending.pop() {
        let further = if seen.insert(node) { inputs(function, node) } else { continue };
        match node {
            Node::Slot(slot) if function.slots[slot].may_be_unset => return None,
            Node::Value(source) if further.is_empty() && found.replace(source).is_some() => return None,
            _ => pending.extend(further),
        }
    }
    found
}

/// How stack code checks a receiver without a branch.
pub(crate) fn is_null_check(function: &Function, inst: Inst) -> bool {
    function[inst].callee().is_some_and(|it| it.owner == Type::OBJECT && &*it.name == "GetType")
        && function[inst].op == Op::Callvirt
        && function[inst].prefixes.constrained.is_none()
        && function.result(inst).is_some_and(|class| !function.is_used(class))
}

fn usage(program: &Program, function: &Function, inst: Inst, operand: usize) -> Usage {
    let data = &function[inst];
    let is_beside_null = data.args.len() == 2 && function.is_null(data.args[1 - operand]);
    match (data.op, data.callee().and_then(|callee| function_call(program, callee))) {
        (Op::Brtrue | Op::Brfalse, _) => Usage::NullTest,
        (Op::Ceq | Op::Beq | Op::BneUn, _) if is_beside_null => Usage::NullTest,
        (Op::CgtUn, _) if is_beside_null && operand == 0 => Usage::NullTest,
        (Op::Ret, _) => Usage::Returned,
        _ if operand > 0 => Usage::Handed,
        _ if is_cast(function, inst) => Usage::Cast,
        _ if is_null_check(function, inst) => Usage::NullCheck,
        (_, Some(FunctionCall::Invoke(count) | FunctionCall::InvokeFast(count))) => Usage::Applied(count),
        _ => FieldAccess::of(program, data).map_or(Usage::Handed, Usage::Field),
    }
}
