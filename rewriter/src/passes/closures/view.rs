//! One method body, and where a value in it travels.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Reason;
use crate::analysis::flow::{Definition, Flow, Variable};
use crate::error::Result;
use crate::findings::Site;
use crate::fsharp::functions::{FunctionCall, function_call};
use crate::il::{Listing, Op};
use crate::metadata::Token;
use crate::model::{MethodId, MethodRef, Program, Type};

pub(super) struct View {
    pub method: MethodId,
    pub listing: Listing,
    pub flow: Flow,
    /// For each local asked about so far: its loads, by what they see.
    readers: RefCell<FxHashMap<Variable, FxHashMap<Definition, Vec<usize>>>>,
}

/// An instruction that does something with a value other than move it.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub at: usize,
    pub operand: usize,
    pub producer: usize,
}

#[derive(Default)]
pub(super) struct Trail {
    /// Instructions that only copy or drop the value.
    pub carriers: Vec<usize>,
    pub ends: Vec<End>,
    /// Where it meets other values, and can no longer be told from them.
    pub lost: Option<usize>,
}

/// One step in applying a function. The arguments of all its stages are gathered before its body runs.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    /// 0 for a stage that takes type arguments.
    pub arity: usize,
    pub entry: Option<MethodId>,
}

#[derive(Default)]
pub(super) struct Application {
    /// Instructions that only gather arguments.
    pub steps: Vec<usize>,
    /// Each call that runs the body, with the type arguments given on the way.
    pub calls: Vec<(usize, Vec<Type>)>,
}

impl View {
    /// `None` if the method has no body, or its stack cannot be followed.
    pub fn of(program: &Program, method: MethodId) -> Result<Option<Self>> {
        let Some(listing) = program.listing(method)? else { return Ok(None) };
        Ok(Flow::of_listing(program, method.module, &listing).ok().map(|flow| Self {
            method,
            listing,
            flow,
            readers: RefCell::default(),
        }))
    }

    /// Stands for a body that has not been needed yet.
    pub fn unread(method: MethodId) -> Self {
        Self { method, listing: Listing::new(Vec::new()), flow: Flow::default(), readers: RefCell::default() }
    }

    pub fn is_unread(&self) -> bool {
        self.listing.instructions.is_empty()
    }

    pub fn op(&self, at: usize) -> Op {
        self.listing.instructions[at].op
    }

    pub fn token(&self, at: usize) -> Token {
        self.listing.instructions[at].reference().copied().unwrap_or(Token::NIL)
    }

    pub fn site(&self, at: usize) -> Site {
        Site::Instruction(self.method, self.listing.instructions[at].origin.filter(|_| self.method.is_in_main()))
    }

    pub fn is_prefixed(&self, at: usize) -> bool {
        self.listing.prefix(at, Op::Tail).is_some()
    }

    /// The argument that the instruction loads, if that always holds what was passed.
    pub fn constant_argument(&self, at: usize) -> Option<u16> {
        let index = self.listing.instructions[at].variable().filter(|_| self.op(at) == Op::Ldarg)?;
        self.flow.is_never_assigned(Variable::Argument(index)).then_some(index)
    }

    pub fn loads_of_argument(&self, index: u16) -> impl Iterator<Item = usize> + '_ {
        self.flow.loads(Variable::Argument(index)).map(|(at, _)| at)
    }

    /// The one instruction that pops the value.
    pub fn sole_consumer(&self, producer: usize) -> Option<(usize, usize)> {
        let mut consumers = self.flow.consumers(producer);
        let is_plain = !self.flow.is_merged(producer) && self.op(producer) != Op::Dup;
        consumers.next().filter(|_| is_plain && consumers.next().is_none())
    }

    /// What a plain `call` or `callvirt` names, without its own type arguments.
    pub fn callee<'a>(&self, program: &'a Program, at: usize) -> Option<&'a Arc<MethodRef>> {
        let is_plain =
            matches!(self.op(at), Op::Call | Op::Callvirt) && self.listing.prefix(at, Op::Constrained).is_none();
        is_plain.then(|| program.resolve_uninstantiated(self.method.module, self.token(at)).ok()).flatten()
    }

    pub fn function_call(&self, program: &Program, at: usize) -> Option<FunctionCall> {
        let callee = self.callee(program, at)?;
        function_call(program, callee).filter(|_| callee.signature.has_this == (self.op(at) == Op::Callvirt))
    }

    /// Follows a value through the stack and locals. `is_ignored` names loads whose result nothing looks at.
    pub fn follow(&self, producer: usize, is_ignored: impl Fn(usize) -> bool) -> Trail {
        let (mut trail, mut pending) = (Trail::default(), vec![producer]);
        while let Some(producer) = pending.pop() {
            if self.flow.is_merged(producer) {
                trail.lost.get_or_insert(producer);
            }
            for (at, operand) in self.flow.consumers(producer) {
                let instruction = &self.listing.instructions[at];
                match (instruction.op, Variable::of(instruction)) {
                    (Op::Pop, _) => {}
                    (Op::Dup, _) => pending.push(at),
                    (Op::Starg, _) if self.constant_argument(producer) == instruction.variable() => {}
                    (Op::Stloc, Some(local)) if !self.flow.is_address_taken(local) => {
                        let mut readers = self.readers.borrow_mut();
                        let readers = readers.entry(local).or_insert_with(|| self.readers_of(local));
                        let seeing = |seen| readers.get(&seen).into_iter().flatten().copied();
                        trail.carriers.extend(seeing(Definition::Store(at)));
                        pending.extend(seeing(Definition::Store(at)));
                        if !seeing(Definition::Several).all(&is_ignored) {
                            trail.lost.get_or_insert(at);
                        }
                    }
                    _ => {
                        trail.ends.push(End { at, operand, producer });
                        continue;
                    }
                }
                trail.carriers.push(at);
            }
        }
        trail
    }

    fn readers_of(&self, local: Variable) -> FxHashMap<Definition, Vec<usize>> {
        let mut readers = FxHashMap::<Definition, Vec<usize>>::default();
        self.flow.loads(local).for_each(|(load, seen)| readers.entry(seen).or_default().push(load));
        readers
    }

    /// Follows a function from its first application at `start` until it has exactly the arguments that it takes.
    ///
    /// `is_sure_cast` is asked about a cast of a stage's object, given the type arguments so far.
    pub fn apply(
        &self,
        program: &Program,
        start: usize,
        stages: &[Stage],
        is_sure_cast: impl Fn(usize, usize, &[Type]) -> bool,
    ) -> Result<Application, Reason> {
        let mut application = Application::default();
        let mut pending = vec![(start, 0, 0, Vec::new())];
        while let Some((at, mut stage, mut given, mut types)) = pending.pop() {
            let Stage { arity, entry } = *stages.get(stage).ok_or(Reason::UnusualClosure)?;
            let stopped = |given| if given == 0 { Reason::Escapes } else { Reason::PartiallyApplied };
            let is_entry =
                || entry.is_some() && self.callee(program, at).is_some_and(|callee| callee.definition == entry);
            match self.function_call(program, at) {
                Some(FunctionCall::Invoke(count) | FunctionCall::InvokeFast(count)) if arity > 0 => {
                    given += count;
                    while stage + 1 < stages.len() && given >= stages[stage].arity && stages[stage].arity > 0 {
                        (given, stage) = (given - stages[stage].arity, stage + 1);
                    }
                    if given > stages[stage].arity {
                        return Err(stopped(given));
                    }
                    if given > 0 && given == stages[stage].arity {
                        application.calls.push((at, types));
                        continue;
                    }
                }
                call if arity == 0 && (call == Some(FunctionCall::Specialize) || is_entry()) => {
                    types.extend_from_slice(
                        &program
                            .resolve_method(self.method.module, self.token(at))
                            .map_err(|_| Reason::UnusualClosure)?
                            .arguments,
                    );
                    stage += 1;
                }
                Some(FunctionCall::Adapt(_)) => return Err(Reason::PartiallyApplied),
                _ if is_cast(self.op(at)) && given == 0 && is_sure_cast(at, stage, &types) => {}
                _ => return Err(stopped(given)),
            }
            application.steps.push(at);
            if self.flow.is_merged(at) {
                return Err(stopped(given));
            }
            for (next, operand) in self.flow.consumers(at) {
                pending.push((operand == 0).then(|| (next, stage, given, types.clone())).ok_or(stopped(given))?);
            }
        }
        Ok(application)
    }
}

/// On an object, `box` does nothing and `unbox.any` is `castclass`.
pub(super) fn is_cast(op: Op) -> bool {
    matches!(op, Op::Castclass | Op::UnboxAny | Op::Box)
}
