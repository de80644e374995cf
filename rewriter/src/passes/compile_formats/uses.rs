//! Follows the function that a printf call returns, to where it gets its last argument or escapes.

use super::site::Site;
use crate::analysis::objects::Shape;
use crate::analysis::temporaries::{Temporaries, written_by};
use crate::fsharp::functions::{FunctionCall, function_call};
use crate::il::Op;
use crate::ir::{Function, Inst, Place, Use, Value};
use crate::model::{FieldId, Program};
use crate::transform::applications::application;
use crate::transform::inline::instantiate;
use crate::transform::simplify::simplify;

/// The compiler writes one closure for each argument.
const MAX_WRAPPERS: usize = 32;
/// How soon after parking a function it gets it back.
const MAX_DISTANCE: usize = 8;

/// Instructions, each with the arguments that have been given by then.
#[derive(Default)]
pub(super) struct Uses {
    /// They give the last argument.
    pub calls: Vec<(Inst, Vec<Value>)>,
    /// They make a function that escapes.
    pub closures: Vec<(Inst, Vec<Value>)>,
    /// What only leads to those, in order.
    pub spent: Vec<Inst>,
}

struct Follower<'a> {
    program: &'a Program,
    function: &'a Function,
    temporaries: &'a Temporaries,
}

impl Uses {
    pub fn follow(program: &Program, function: &Function, temporaries: &Temporaries, site: &Site) -> Self {
        let follower = Follower { program, function, temporaries };
        let (mut uses, mut pending) = (Self::default(), vec![(site.call, site.captured.clone().unwrap_or_default())]);
        while let Some((inst, given)) = pending.pop() {
            let wanted = site.arguments.len() - given.len();
            if wanted == 0 {
                uses.calls.push((inst, given));
                continue;
            }
            let Some(steps) = follower.steps(inst, wanted) else {
                uses.closures.push((inst, given));
                continue;
            };
            uses.spent.push(inst);
            pending.extend(steps.into_iter().map(|(next, more)| (next, [&given[..], more].concat())));
        }
        uses
    }
}

impl<'a> Follower<'a> {
    /// What takes the function on from an instruction, and the arguments that each adds. `None` if it escapes.
    fn steps(&self, inst: Inst, wanted: usize) -> Option<Vec<(Inst, &'a [Value])>> {
        let function = self.function;
        if let Some(field) = written_by(&function[inst]) {
            return Some(vec![(self.reader(inst, field)?, &[])]);
        }
        let step = |Use { inst, place }| {
            let (data, is_first) = (&function[inst], place == Place::Operand(0));
            let is_passed_on = match written_by(data) {
                Some(field) => self.reader(inst, field).is_some(),
                None if application(self.program, function, inst).is_some() => data.args.len() - 1 <= wanted,
                None => data.op == Op::Newobj && self.only_forwards(function, inst, None, MAX_WRAPPERS),
            };
            (is_first && is_passed_on).then(|| (inst, &data.args[1..]))
        };
        function.real_uses(function.result(inst)?).into_iter().map(step).collect()
    }

    /// The one instruction that gets the parked function back: as it is, or in a closure that reads the field.
    fn reader(&self, store: Inst, field: FieldId) -> Option<Inst> {
        let function = self.function;
        let reads = |&inst: &Inst| match function[inst].field().filter(|_| function[inst].op == Op::Ldsfld) {
            Some(closure) => {
                closure.definition.is_some_and(|id| self.temporaries.is_set_and_read_once(id))
                    && self.only_forwards(function, inst, Some(field), MAX_WRAPPERS)
            }
            None => self.temporaries.read_by(&function[inst]) == Some(field),
        };
        let later = std::iter::successors(function.next_inst(store), |&inst| function.next_inst(inst));
        later.take(MAX_DISTANCE).find(reads)
    }

    /// Whether the instruction makes `fun x -> f x`, where `f` is what it captures or is in the `parked` field.
    fn only_forwards(&self, function: &Function, maker: Inst, parked: Option<FieldId>, depth: usize) -> bool {
        let holds = || {
            let shape = Shape::of(self.program, &function[maker])?;
            let (invoke, arity) = shape.invoke(self.program).filter(|_| depth > 0)?;
            let (mut code, captures) = (instantiate(self.program, &invoke).ok()?, usize::from(parked.is_none()));
            code.demote_tail_calls();
            simplify(self.program, &mut code);
            let insts: Vec<Inst> = code.all_insts().filter(|&it| code[it].slot().is_none()).collect();
            let (&[read, apply, ref wrap @ .., ret], &[this, argument]) = (&insts[..], code.arguments()) else {
                return None;
            };
            let takes = |inst: Inst, values: &[Option<Value>]| {
                code[inst].args.iter().map(|&it| Some(code.source(it))).eq(values.iter().copied())
            };
            let reads_function = match parked {
                Some(_) => self.temporaries.read_by(&code[read]) == parked,
                None => code[read].op == Op::Ldfld && takes(read, &[Some(this)]) && shape.fields.len() == 1,
            };
            let is_applied = function_call(self.program, code[apply].callee()?) == Some(FunctionCall::Invoke(1))
                && takes(apply, &[code.result(read), Some(argument)]);
            let is_returned = match *wrap {
                [] => takes(ret, &[code.result(apply)]),
                [wrap] => {
                    takes(wrap, &[code.result(apply)])
                        && takes(ret, &[code.result(wrap)])
                        && self.only_forwards(&code, wrap, None, depth - 1)
                }
                _ => false,
            };
            Some(arity == 1 && shape.parts.len() == captures && reads_function && is_applied && is_returned)
        };
        holds() == Some(true)
    }
}
