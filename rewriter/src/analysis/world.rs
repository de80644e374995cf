//! What the methods of a program do, worked out from their code when first asked, callees before callers.

use super::calls::Target;
use super::copying::{calls_base_method, check_copyable, runs_initializer};
use super::effect_set::Effects;
use super::escape::{Node, Usage, Web, sources};
use super::graph::CallGraph;
use super::memo::Memo;
use super::objects::Shape;
use crate::Reason;
use crate::fsharp::functions::{FunctionCall, function_call};
use crate::fsharp::small_functions;
use crate::il::Op;
use crate::ir::{Function, Inst, Value, lift};
use crate::model::{MethodId, MethodRef, Program, TypeId};
use crate::reason::require;

/// How many calls deep a question is followed.
pub(crate) const DEPTH: u8 = 4;
/// Through how many methods a result is followed. Each `let!` takes two.
pub(crate) const MAX_GIVERS: usize = 16;
/// No larger method is read.
const MAX_BYTES: usize = 2000;

/// Where a result comes from.
#[derive(Clone, Default)]
struct Giver {
    is_fresh: bool,
    /// The methods whose results are handed on.
    through: Vec<MethodId>,
}

pub(crate) struct World<'a> {
    pub program: &'a Program,
    pub graph: &'a CallGraph,
    is_opted_out: &'a (dyn Fn(MethodId) -> bool + Sync),
    movable: Memo<(MethodId, TypeId), Result<(), Reason>>,
    kept: Memo<(MethodId, usize, u8), bool>,
    givers: Memo<MethodId, Giver>,
    /// For `effects::of_method`.
    pub(super) effects: Memo<(MethodId, u8), Effects>,
}

impl<'a> World<'a> {
    pub fn new(
        program: &'a Program,
        graph: &'a CallGraph,
        is_opted_out: &'a (dyn Fn(MethodId) -> bool + Sync),
    ) -> Self {
        let (movable, kept, givers, effects) = Default::default();
        Self { program, graph, is_opted_out, movable, kept, givers, effects }
    }

    /// The closure that a value is known to be.
    pub fn closure(&self, function: &Function, value: Value) -> Option<(MethodRef, usize)> {
        Shape::of(self.program, &function[function.maker(value)?])?.invoke(self.program)
    }

    /// The method that a call runs on the same operands, if its body may be relied on.
    pub fn callee(&self, function: &Function, call: Inst) -> Option<MethodRef> {
        let data = &function[call];
        let named = data.callee().filter(|named| data.prefixes.constrained.is_none() && !named.is_planned())?;
        match function_call(self.program, named) {
            Some(FunctionCall::Invoke(count) | FunctionCall::InvokeFast(count)) => {
                self.closure(function, data.args[0]).filter(|it| it.1 == count).map(|it| it.0)
            }
            _ => matches!(self.graph.named_target(self.program, data.op, named), Target::Method(_))
                .then(|| MethodRef::clone(named)),
        }
    }

    pub fn is_recursive(&self, id: MethodId) -> bool {
        self.graph.knows(id) && self.graph.is_recursive(id)
    }

    pub(super) fn read(&self, id: MethodId) -> Option<Function> {
        let is_small = self.program.il_bytes(id)? <= MAX_BYTES;
        (is_small && !(self.is_opted_out)(id)).then(|| lift(self.program, id).ok())?
    }

    /// A first look at whether the rules would let the method's code run in `host`, so that one callee that cannot
    /// move does not cost its caller every other change.
    pub fn check_movable(&self, id: MethodId, host: TypeId) -> Result<(), Reason> {
        self.movable.get((id, host), || {
            let program = self.program;
            require(!(self.is_opted_out)(id), Reason::OptedOut)?;
            require(program.il_bytes(id).is_some_and(|bytes| bytes <= MAX_BYTES), Reason::OverBudget)?;
            let code = program.code(id).ok().flatten().ok_or(Reason::UnsupportedShape)?;
            check_copyable(program, id, &code)?;
            let is_initialized = program.owner(id) == host || !runs_initializer(program, id);
            require(is_initialized && program.method_name(id) != ".ctor", Reason::RunsTypeInitializer)?;
            let mut direct = code.instructions.iter().filter(|it| it.op == Op::Call).filter_map(|it| it.method());
            let calls_base = direct.any(|it| {
                it.owner.is_reference() == Some(true) && calls_base_method(program, it) && !it.name.starts_with("get_")
            });
            require(!calls_base && program.can_host(Some(host), &code), Reason::OutOfReach)
        })
    }

    /// Whether the callee may keep an operand for longer than the call, other than by returning or capturing it.
    pub fn keeps(&self, function: &Function, call: Inst, operand: usize, depth: u8) -> bool {
        if function[call].callee().is_some_and(|named| small_functions::is_known(self.program, named)) {
            return false;
        }
        let Some(id) = self.callee(function, call).and_then(|it| it.definition).filter(|_| depth > 0) else {
            return true;
        };
        self.kept.get((id, operand, depth), || {
            let Some(callee) = self.read(id) else { return true };
            let web = Web::of(self.program, &callee, callee.arguments().get(operand).copied());
            let is_kept = |&(inst, index): &(Inst, usize)| {
                let data = &callee[inst];
                let may_go_later = Shape::of(self.program, data).is_some()
                    || data
                        .callee()
                        .is_some_and(|it| it.definition == Some(id) || function_call(self.program, it).is_some());
                !may_go_later && self.keeps(&callee, inst, index, depth - 1)
            };
            web.uses.iter().any(|(place, usage)| matches!(usage, Usage::Handed) && is_kept(place))
        })
    }

    /// Whether the call may give an object that it has just made.
    pub fn makes(&self, function: &Function, call: Inst) -> bool {
        let Giver { is_fresh, through: mut found } = self.giver(function, call);
        let mut next = 0;
        while let Some(&id) = found.get(next).filter(|_| next < MAX_GIVERS) {
            let giver = self.givers.get(id, || self.read(id).map(|callee| self.giver_of(&callee)).unwrap_or_default());
            if giver.is_fresh {
                return true;
            }
            found.extend(giver.through.into_iter().filter(|id| !found.contains(id)).collect::<Vec<_>>());
            next += 1;
        }
        is_fresh
    }

    fn giver(&self, function: &Function, call: Inst) -> Giver {
        match function[call].callee().filter(|it| it.result_type().is_reference() == Some(true)) {
            None => Giver::default(),
            Some(named) if small_functions::is_known(self.program, named) => {
                Giver { is_fresh: named.signature.result.name().is_some(), through: Vec::new() }
            }
            Some(_) => Giver {
                is_fresh: false,
                through: Vec::from_iter(self.callee(function, call).and_then(|it| it.definition)),
            },
        }
    }

    fn giver_of(&self, function: &Function) -> Giver {
        let tail_calls = function.all_insts().filter(|&inst| function[inst].is_tail_call());
        let mut all = Giver::default();
        for inst in returned(function).into_iter().filter_map(|value| function.producer(value)).chain(tail_calls) {
            let one = self.giver(function, inst);
            all.is_fresh |=
                one.is_fresh || Shape::of(self.program, &function[inst]).is_some_and(|it| it.is_allocated());
            all.through.extend(one.through);
        }
        all
    }
}

/// Where the values that a function returns come from.
pub(crate) fn returned(function: &Function) -> Vec<Value> {
    let returns = function.all_insts().filter(|&inst| function[inst].op == Op::Ret);
    sources(function, returns.flat_map(|ret| function[ret].args.clone()).map(Node::Value).collect())
}
