//! Reads a pipeline backwards from what consumes it, as far as its stages may take turns.
//!
//! Lazy stages take turns already. An eager one used to finish before the next began, so it joins in only if nothing
//! can tell: see [`After::admits`].

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::loops::Loops;
use super::stream::{Inner, Kind, Machine, Stream};
use super::{checks, filling, links, literals};
use crate::Reason;
use crate::analysis::effects::{self, Effects};
use crate::analysis::escape::only_source;
use crate::analysis::world::{DEPTH, World};
use crate::fsharp::collections::{Module, Role, Stage, item_of};
use crate::fsharp::functions::curried;
use crate::il::Op;
use crate::ir::{Function, Graph, Inst, Value};
use crate::model::{MethodRef, Program, Type, TypeId};
use crate::reason::require;
use crate::transform::inline::instantiate_for;

/// How many streams one attempt may read. Those of a `zip` are read twice.
const FUEL: usize = 96;
const MAX_INNER_SIZE: usize = 200;
const MAX_NESTING: usize = 2;

/// What used to run after a stream had finished, and would now run between its items.
#[derive(Clone, Copy, Default)]
pub(super) struct After {
    pub effects: Effects,
    /// It may go on without reading all the items.
    pub stops: bool,
}

impl After {
    pub const ANYTHING: Self = Self { effects: Effects::all(), stops: true };

    fn and(self, effects: Effects, stops: bool) -> Self {
        Self { effects: self.effects | effects, stops: self.stops || stops }
    }

    fn admits(self, earlier: Effects) -> bool {
        let may_not_return = earlier.intersects(Effects::THROWS | Effects::LOOPS);
        let is_disturbed = self.effects.contains(Effects::WRITES) && !earlier.is_empty();
        let is_hidden = may_not_return && (self.stops || self.effects.contains(Effects::LOOPS));
        !earlier.contains(Effects::WRITES) && !is_disturbed && !is_hidden
    }
}

/// What lasts while the pipelines of one method are read.
pub(super) struct Context<'a> {
    pub world: &'a World<'a>,
    pub host: TypeId,
    /// Whether the code of a `collect`'s function may move.
    pub opens_functions: bool,
    pub ids: Cell<usize>,
}

pub(super) struct Reader<'a> {
    context: &'a Context<'a>,
    function: &'a Function,
    loops: &'a Loops,
    nesting: usize,
    fuel: Cell<usize>,
    pub cuts: RefCell<BTreeMap<Inst, Reason>>,
}

impl Context<'_> {
    pub fn whole(&self, kind: Kind, operands: Vec<Value>, item: Type, effects: Effects) -> Stream {
        let (id, module) =
            (self.ids.replace(self.ids.get() + 1), if let Kind::Whole(it) = kind { it } else { Module::Seq });
        let (inputs, inner) = Default::default();
        Stream { id, kind, call: None, module, item, operands, inputs, inner, effects, may_be_overtaken: false }
    }

    /// A collection of this static type, as a stream of `item`s.
    pub fn of_type(&self, collection: &Type, operands: Vec<Value>, item: &Type) -> Stream {
        let (kind, effects) = match Module::of(self.world.program, collection) {
            _ if item_of(collection).as_ref() != Some(item) => (Kind::Whole(Module::Seq), Effects::all()),
            Module::Seq if *collection == Type::STRING => (Kind::Characters, Effects::empty()),
            Module::Seq => (Kind::Whole(Module::Seq), Effects::all()),
            Module::List => (Kind::Whole(Module::List), Effects::empty()),
            Module::Array => (Kind::Whole(Module::Array), Effects::READS),
        };
        self.whole(kind, operands, item.clone(), effects)
    }
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context<'a>, function: &'a Function, loops: &'a Loops) -> Self {
        Self { context, function, loops, nesting: 0, fuel: Cell::new(FUEL), cuts: RefCell::default() }
    }

    /// For code that a stream of a reader at this depth holds.
    pub fn nested(self, depth: usize) -> Option<Self> {
        (depth < MAX_NESTING).then_some(Self { nesting: depth + 1, ..self })
    }

    fn program(&self) -> &'a Program {
        self.context.world.program
    }

    /// Of giving a function value so many arguments.
    pub fn effects_of_applying(&self, applied: Value, count: usize) -> Effects {
        let world = self.context.world;
        let invoke = world.closure(self.function, applied).filter(|it| it.1 == count).and_then(|it| it.0.definition);
        invoke.map_or(Effects::all(), |id| effects::of_method(world, id, DEPTH))
    }

    /// The stream that `user` takes as an operand, whose declared type is `collection`.
    pub fn input(&self, user: Inst, operand: usize, collection: &Type, after: After) -> Option<Stream> {
        self.stream(user, operand, collection, &item_of(collection)?, after)
    }

    fn stream(&self, user: Inst, operand: usize, collection: &Type, item: &Type, after: After) -> Option<Stream> {
        let (program, function, value) = (self.program(), self.function, self.function[user].args[operand]);
        let maker = only_source(function, value).and_then(|source| function.producer(source));
        let is_machine = |call| links::item_made_by(program, function, call).is_some();
        let is_literal = |call| {
            literals::cells(program, function, call).is_some()
                && links::is_only_use(program, function, call, (user, operand))
        };
        let maker = maker.filter(|&call| self.kind(call).is_some() || is_machine(call) || is_literal(call));
        if let Some(call) = maker {
            let is_only_use = links::is_only_use(program, function, call, (user, operand));
            let joined = require(is_only_use, Reason::SequenceEscapes).and_then(|()| self.joined(call, user, after));
            match joined.and_then(|stream| require(stream.item == *item, Reason::UnsupportedShape).map(|()| stream)) {
                Ok(stream) => return Some(stream),
                Err(reason) => _ = self.cuts.borrow_mut().insert(call, reason),
            }
        }
        let (exact, held) = match Module::of(program, collection) {
            Module::Seq => links::without_casts(program, function, value, item),
            _ => (value, collection.clone()),
        };
        let mut whole = self.context.of_type(&held, vec![exact], item);
        // Nothing else can write to an array that a stage has just made for this use.
        if whole.module == Module::Array && maker.is_some_and(|call| self.is_fresh_array(call, (user, operand))) {
            whole.effects = Effects::empty();
        }
        Some(whole)
    }

    fn is_fresh_array(&self, call: Inst, used: (Inst, usize)) -> bool {
        let is_fresh = !matches!(self.kind(call), Some(Kind::Stage(Stage::Convert, _)));
        is_fresh && links::is_only_use(self.program(), self.function, call, used)
    }

    pub fn kind(&self, call: Inst) -> Option<Kind> {
        let callee = self.function[call].callee()?;
        match Role::of(self.program(), callee) {
            Some(Role::Stage(stage)) => Some(Kind::Stage(stage, MethodRef::clone(callee))),
            _ => self.loops.kind(callee),
        }
    }

    /// What lies between the stage and its user now runs before it.
    fn joined(&self, call: Inst, user: Inst, after: After) -> Result<Stream, Reason> {
        let function = self.function;
        if function.block_of(call) != function.block_of(user) {
            let stream = self.stage(call, After::ANYTHING, false)?;
            let is_eager = stream.all().iter().any(|it| it.call.is_some() && it.module != Module::Seq);
            let repeats = is_eager && Graph::of(function).is_in_loop(function, function.block_of(user));
            return require(!repeats, Reason::SequenceEscapes).map(|()| stream);
        }
        let between = std::iter::successors(function.next_inst(call), |&it| function.next_inst(it));
        let of_inst = |inst| effects::of_inst(self.context.world, function, inst, DEPTH);
        let gap = between.take_while(|&it| it != user).map(of_inst).fold(Effects::empty(), Effects::union);
        self.stage(call, after.and(gap, gap.contains(Effects::THROWS)), false)
    }

    /// With `is_last`, its result is made, so nothing overtakes it.
    pub fn stage(&self, call: Inst, after: After, is_last: bool) -> Result<Stream, Reason> {
        self.fuel.set(self.fuel.get().checked_sub(1).ok_or(Reason::OverBudget)?);
        let mut stream = self.read(call, after).ok_or(Reason::UnsupportedShape)?;
        let runs_short = stream.stage().is_some_and(|stage| stage.may_run_short(stream.module));
        if stream.module != Module::Seq && (!is_last || runs_short) {
            require(after.admits(stream.effects), Reason::StageHasEffects)?;
            let may_not_return = stream.effects.intersects(Effects::THROWS | Effects::LOOPS);
            stream.may_be_overtaken = runs_short || (may_not_return && after.effects.contains(Effects::THROWS));
        }
        Ok(stream)
    }

    fn read(&self, call: Inst, after: After) -> Option<Stream> {
        if let Some(item) = links::item_made_by(self.program(), self.function, call) {
            let data = Some(&self.function[call]).filter(|_| self.context.opens_functions)?;
            let walked = |step: &Function, open: Inst, sequence: &Type| {
                Reader::new(self.context, step, &Loops::default()).nested(self.nesting)?.input(
                    open,
                    0,
                    sequence,
                    After::ANYTHING,
                )
            };
            let machine = Machine::read(self.context.world, self.context.host, data.method()?, &walked)?;
            let effects = machine.effects;
            let stream = self.context.whole(Kind::Machine(Rc::new(machine)), data.args.to_vec(), item, effects);
            return Some(Stream { call: Some(call), ..stream });
        }
        if let Some(cells) = literals::cells(self.program(), self.function, call) {
            let (items, held) = (literals::items(self.function, &cells), item_of(self.function[call].class()?)?);
            let stream = self.context.whole(Kind::Items(cells), items, held, Effects::empty());
            return Some(Stream { call: Some(call), module: Module::List, ..stream });
        }
        let (program, data, kind) = (self.program(), &self.function[call], self.kind(call)?);
        let (parameters, result) = (data.callee()?.argument_types(), data.callee()?.result_type());
        let mut stream = self.context.whole(kind, Vec::new(), item_of(&result)?, Effects::empty());
        (stream.call, stream.module) = (Some(call), Module::of(program, &result));
        let (stage, module) = (stream.stage(), stream.module);
        let count = stage.map_or(usize::from(matches!(stream.kind, Kind::Body(_))), Stage::input_count);
        let first = parameters.len().checked_sub(count)?;
        stream.operands = data.args[..first].to_vec();
        stream.effects = self.own_effects(&stream)?;
        if let Some(Stage::Collect | Stage::Concat) = stage {
            let collection = match stage {
                Some(Stage::Collect) => curried(program, &parameters[0], 1)?.pop()?,
                _ => item_of(&parameters[0])?,
            };
            let (inner, effects) = self.inner(&stream, &collection, after)?;
            (stream.inner, stream.effects) = (Some(Box::new(inner)), effects);
        }
        let checks =
            if stage.is_some_and(|it| it.needs_count() || count == 2) { Effects::THROWS } else { Effects::empty() };
        let after = after.and(stream.effects | checks, stage.is_some_and(|stage| stage.stops_early(module)));
        let input = |index: usize, after| self.input(call, first + index, &parameters[first + index], after);
        stream.inputs = (0..count).map(|index| input(index, after)).collect::<Option<_>>()?;
        if let [left, right] = &stream.inputs[..] {
            // Each input runs between the items of the other.
            let beside = |other: &Stream| after.and(other.effects, other.effects.contains(Effects::THROWS));
            stream.inputs = vec![input(0, beside(right))?, input(1, beside(left))?];
        }
        stream.effects = stream.inputs.iter().fold(stream.effects, |all, input| all | input.effects);
        is_supported(&stream).then_some(stream)
    }

    fn own_effects(&self, stream: &Stream) -> Option<Effects> {
        let stage = match &stream.kind {
            Kind::Stage(stage, _) => *stage,
            Kind::Body(code) => return Some(effects::of_function(self.context.world, code, DEPTH)),
            _ => return Some(Effects::empty()),
        };
        if stage == Stage::Range {
            let step = filling::number(self.function, self.function.source(stream.operands[1]))?;
            (step > 0 || (step < 0 && stream.item == Type::INT32)).then_some(())?;
        }
        let applied = stage.function().map(|(index, count)| self.effects_of_applying(stream.operands[index], count));
        let mut effects = applied.unwrap_or_default();
        effects |= if stage.may_run_short(stream.module) { Effects::THROWS } else { Effects::empty() };
        effects |= if matches!(stage, Stage::Unfold | Stage::InitInfinite) { Effects::LOOPS } else { Effects::empty() };
        Some(effects)
    }

    /// With all the effects of making and walking it.
    fn inner(&self, outer: &Stream, collection: &Type, after: After) -> Option<(Inner, Effects)> {
        if let Some(opened) = outer.operands.first().and_then(|&applied| self.opened(applied, collection, outer, after))
        {
            return Some(opened);
        }
        let stream = self.context.of_type(collection, Vec::new(), &outer.item);
        // It may be null.
        let effects = outer.effects | stream.effects | Effects::THROWS;
        (collection.is_reference() == Some(true)).then_some((Inner { code: None, stream }, effects))
    }

    /// The pipeline that a known function ends in.
    fn opened(&self, applied: Value, collection: &Type, outer: &Stream, after: After) -> Option<(Inner, Effects)> {
        let Context { world, host, opens_functions, .. } = *self.context;
        let (invoke, _) = world.closure(self.function, applied).filter(|it| it.1 == 1)?;
        opens_functions.then_some(())?;
        let mut code = instantiate_for(world, host, invoke, MAX_INNER_SIZE).ok()?;
        code.demote_tail_calls();
        let loops = Loops::lift_out(world.program, &mut code, &[]);
        let [ret] = code.all_insts().filter(|&it| code[it].op == Op::Ret).collect::<Vec<_>>()[..] else { return None };
        let reader = Reader::new(self.context, &code, &loops).nested(self.nesting)?;
        // Nothing reruns for it, so none of its eager stages may throw.
        let stream = reader.stream(ret, 0, collection, &outer.item, After { stops: true, ..after })?;
        if stream.is_whole() || stream.is_noisy() || stream.needs_rerun() {
            return None;
        }
        checks::take_out(world.program, &mut code, &stream, &[])?;
        let effects = effects::of_function(world, &code, DEPTH) | stream.effects;
        loops.left_in(&code).is_empty().then(|| (Inner { code: Some(Rc::new(code)), stream }, effects))
    }
}

fn is_supported(stream: &Stream) -> bool {
    match stream.stage() {
        // They may hand a null list on.
        Some(Stage::Skip | Stage::Append) if stream.module == Module::List => {
            !stream.inputs.iter().any(Stream::is_whole)
        }
        Some(Stage::Zip | Stage::Map2) => !stream.inputs.iter().all(Stream::is_noisy),
        _ => true,
    }
}
