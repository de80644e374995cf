//! Gets rid of an object: opens the calls that it comes from and goes to, and replaces it by its fields.
//!
//! Each object is tried on a copy of the function, which is kept only if the object goes. So nothing is inlined for
//! nothing.

mod exits;
mod state;
mod twins;

use std::collections::{BTreeMap, BTreeSet};

use super::applications::regroup;
use super::fields::{self, Fate, Plan};
use super::inline::{inline, instantiate_for};
use super::new_methods::NewMethods;
use super::simplify::simplify;
use crate::Reason;
use crate::analysis::escape::{Node, Usage, Web, sources};
use crate::analysis::objects::Shape;
use crate::analysis::world::World;
use crate::fsharp::functions::function_call;
use crate::fsharp::small_functions;
use crate::il::{Op, Origin};
use crate::ir::{Function, Inst, RegionKind, Value};
use crate::model::{MethodRef, TypeId};
use crate::reason::require;
pub(crate) use state::{Dissolver, Means};
use state::{Settled, Terms, Twins, check_receiver};

/// The most instructions of a function that is inlined. A closure's code has one caller, and may have more.
const MAX_INLINED: usize = 100;
const MAX_INLINED_CLOSURE: usize = 500;
/// A function is not made larger than this.
pub(crate) const MAX_SIZE: usize = 2500;
/// The steps that one method may take, each of which reads all its code.
const FUEL: usize = 400;
/// The instructions that the steps of one attempt may read.
const MAX_ATTEMPT: usize = 20_000;
/// The instructions that one method may read in attempts that fail: so many, and so many times its own size.
const PATIENCE: (usize, usize) = (1500, 6);
/// How deeply objects may be inside each other.
const MAX_NESTING: usize = 6;

/// Why an object stays, and the instruction that keeps it.
pub(crate) type Obstacle = (Reason, Option<Origin>);

impl<'a> Dissolver<'a> {
    pub fn new(world: &'a World<'a>, host: TypeId, means: Means, new_methods: &'a mut NewMethods) -> Self {
        Self { world, host, means, new_methods, twins: Twins::default(), fuel: FUEL, effort: 0, deadline: None }
    }

    /// Tries every object that `is_wanted` accepts. Says what became of each that is allocated.
    pub fn dissolve_all(
        &mut self,
        function: &mut Function,
        is_wanted: impl Fn(&Function, Inst) -> bool,
    ) -> Vec<(Option<Origin>, Result<(), Obstacle>)> {
        let (mut outcomes, mut tried, mut settled) = (Vec::new(), BTreeSet::new(), Settled::default());
        let terms = Terms { is_stand_in: false, packing: None, nesting: 0 };
        let (patience, mut wasted) = (PATIENCE.0 + PATIENCE.1 * function.size(), 0);
        loop {
            let untried = function.all_insts().filter(|inst| !tried.contains(inst) && !settled.contains(inst));
            let seeds: Vec<Inst> =
                untried.filter(|&inst| is_wanted(function, inst) && self.is_source(function, inst)).collect();
            if seeds.is_empty() || self.fuel == 0 {
                break;
            }
            for seed in seeds {
                tried.insert(seed);
                let is_allocated = Shape::of(self.world.program, &function[seed]).map(|shape| shape.is_allocated());
                let is_only_called = || function.result(seed).is_some_and(|it| self.is_only_called(function, it));
                if function.is_removed(seed) || (is_allocated == Some(false) && !is_only_called()) {
                    continue;
                }
                let (origin, effort, outer) = (function[seed].origin, self.effort, self.deadline);
                self.deadline = outer.or(Some(effort + MAX_ATTEMPT));
                // Once patience has run out, only an object that is made right here is tried.
                let outcome = match wasted <= patience || is_allocated.is_some() && self.stays_here(function, seed) {
                    true => self.attempt(function, &mut settled, vec![seed], terms),
                    false => Err((Reason::OverBudget, None)),
                };
                self.deadline = outer;
                wasted += if outcome.is_ok() { 0 } else { self.effort - effort };
                if outcome.is_ok() || is_allocated == Some(true) {
                    outcomes.push((seed, origin, outcome));
                }
            }
        }
        // One that could not go by itself may have gone with another.
        outcomes
            .into_iter()
            .filter(|(seed, _, outcome)| outcome.is_ok() || !function.is_removed(*seed))
            .map(|it| (it.1, it.2))
            .collect()
    }

    fn is_source(&self, function: &Function, inst: Inst) -> bool {
        let may_be_source = matches!(function[inst].op, Op::Newobj | Op::Ldsfld | Op::Call | Op::Callvirt);
        may_be_source
            && function.result(inst).is_some()
            && (Shape::of(self.world.program, &function[inst]).is_some()
                || self.twins.may_make(function, inst)
                || self.world.makes(function, inst))
    }

    fn stays_here(&self, function: &Function, maker: Inst) -> bool {
        let web = Web::of(self.world.program, function, function.result(maker));
        web.uses.values().all(|usage| !matches!(usage, Usage::Handed | Usage::Returned))
    }

    /// A closure that is never allocated is worth only the calls that become direct.
    fn is_only_called(&self, function: &Function, closure: Value) -> bool {
        let is_open = |callee: &MethodRef| small_functions::is_known(self.world.program, callee);
        let web = Web::of(self.world.program, function, [closure]);
        web.uses.iter().all(|(&(inst, _), usage)| {
            matches!(usage, Usage::Applied(_)) || function[inst].callee().is_some_and(|it| is_open(it))
        })
    }

    fn attempt(
        &mut self,
        function: &mut Function,
        settled: &mut Settled,
        roots: Vec<Inst>,
        terms: Terms<'_>,
    ) -> Result<(), Obstacle> {
        let web = Web::of(self.world.program, function, roots.iter().filter_map(|&root| function.result(root)));
        let exits = self.exits(function, &web, terms, &BTreeSet::new());
        if let Some(&first) = exits.escapes.first() {
            let may_be_last =
                !terms.is_stand_in && exits::are_last_uses(function, &web, &exits.escapes, roots.first().copied());
            let may_pay = || exits::is_cold(function, first) || exits::has_loop(function);
            require(may_be_last && may_pay(), Reason::ValueEscapes)
                .map_err(|reason| (reason, function[first].origin))?;
        }
        let (mut trial, mut trial_settled, kept) =
            (function.clone(), settled.clone(), (self.twins.clone(), self.new_methods.all.len()));
        let outcome = self.pursue(&mut trial, &mut trial_settled, roots, terms);
        match outcome {
            Ok(()) => (*function, *settled) = (trial, trial_settled),
            Err(_) => {
                self.twins = kept.0;
                self.new_methods.all.truncate(kept.1);
            }
        }
        outcome
    }

    fn pursue(
        &mut self,
        function: &mut Function,
        settled: &mut Settled,
        mut roots: Vec<Inst>,
        terms: Terms<'_>,
    ) -> Result<(), Obstacle> {
        let (program, mut shut) = (self.world.program, BTreeSet::new());
        let inner = Terms { is_stand_in: false, nesting: terms.nesting + 1, ..terms };
        let mut obstacle = (Reason::UnsupportedShape, None);
        loop {
            let is_in_bounds = terms.nesting <= MAX_NESTING && self.deadline.is_none_or(|it| self.effort <= it);
            self.fuel = self.fuel.checked_sub(1).filter(|_| is_in_bounds).ok_or((Reason::OverBudget, None))?;
            self.effort += function.size();
            roots.retain(|&root| !function.is_removed(root) && !shut.contains(&root));
            let web = Web::of(program, function, roots.iter().filter_map(|&root| function.result(root)));
            let others = web.other_sources(function).into_iter().filter_map(|value| function.producer(value));
            let others: Vec<Inst> = others
                .filter(|it| !shut.contains(it) && !settled.contains(it) && self.is_source(function, *it))
                .collect();
            if !others.is_empty() {
                roots.extend(others);
                continue;
            }
            let exits = self.exits(function, &web, terms, &shut);
            let maker = roots.iter().copied().find(|&root| Shape::of(program, &function[root]).is_none());
            let step = if let Some(call) = maker {
                self.open_maker(function, call).map(|made| roots.extend(made)).map_err(|reason| (call, reason))
            } else if let Some(&holder) = exits.holders.first() {
                self.attempt(function, settled, vec![holder], inner).map_err(|(reason, _)| (holder, reason))
            } else if let Some(&call) = exits.calls.first() {
                self.open(function, call).map(drop).map_err(|reason| (call, reason))
            } else {
                let first = exits.escapes.first().map(|&escape| (Reason::ValueEscapes, function[escape].origin));
                let blame = first.filter(|_| exits.escapes.iter().all(|it| !shut.contains(it))).unwrap_or(obstacle);
                return self.finish(function, settled, web, &roots, &exits, terms).ok_or(blame);
            };
            match step {
                Ok(()) => simplify(program, function),
                Err((inst, reason)) => {
                    shut.insert(inst);
                    obstacle = (reason, function[inst].origin);
                }
            }
        }
    }

    fn finish(
        &mut self,
        function: &mut Function,
        settled: &mut Settled,
        web: Web,
        roots: &[Inst],
        exits: &exits::Exits,
        terms: Terms<'_>,
    ) -> Option<()> {
        let program = self.world.program;
        let made = roots.iter().map(|&root| function.result(root).zip(Shape::of(program, &function[root])));
        let plan = Plan::new(program, function, web, made.collect::<Option<_>>().filter(|_| !roots.is_empty())?)?;
        let renewal = plan.is_one_object(function).then(|| roots[0]);
        if plan.is_written() && (terms.is_stand_in || renewal.is_none() || !exits.spreads.is_empty()) {
            return None;
        }
        let is_last = |inst: Inst| !terms.is_stand_in && exits::are_last_uses(function, &plan.web, &[inst], renewal);
        let mut fates = BTreeMap::new();
        for &escape in &exits.escapes {
            (is_last(escape) && exits::pays(function, roots, escape)).then(|| fates.insert(escape, Fate::Made))?;
        }
        for &ret in &exits.returns {
            let packing =
                terms.packing.filter(|packing| !terms.is_stand_in && plan.fits(function[ret].args[0], packing))?;
            fates.insert(ret, Fate::Returned(packing.clone()));
        }
        for &(call, operand) in &exits.spreads {
            let shape = plan.only_shape(function[call].args[operand])?;
            let twin = self.twin_taking(function, call, operand, shape, !is_last(call))?;
            fates.insert(call, Fate::Spread(twin));
        }
        for &(call, operand) in &exits.spreads {
            check_receiver(self.world, function, call, operand > 0);
        }
        let leftovers = fields::replace(program, function, &plan, &fates);
        settled.extend(leftovers.made);
        simplify(program, function);
        let terms = Terms { is_stand_in: true, nesting: terms.nesting + 1, ..terms };
        let mut applied = leftovers.applied.into_iter();
        applied
            .all(|made| function.is_removed(made) || self.attempt(function, settled, vec![made], terms).is_ok())
            .then_some(())
    }

    /// Returns the instructions that now make what the call gave.
    fn open_maker(&mut self, function: &mut Function, call: Inst) -> Result<Vec<Inst>, Reason> {
        let result = function.result(call).ok_or(Reason::UnsupportedShape)?;
        if self.needs_twin(function, call) {
            return self.call_packing_twin(function, call, result).ok_or(Reason::ValueEscapes);
        }
        let returned = self.open(function, call)?;
        let returned = sources(function, returned.into_iter().map(Node::Value).collect());
        Ok(returned
            .into_iter()
            .filter_map(|value| function.producer(value))
            .filter(|&it| self.is_source(function, it))
            .collect())
    }

    fn needs_twin(&self, function: &Function, call: Inst) -> bool {
        let (program, named) = (self.world.program, function[call].callee());
        if named.is_some_and(|it| small_functions::is_known(program, it)) || self.means == Means::Local {
            return false;
        }
        let is_closure = named.is_some_and(|it| function_call(program, it).is_some());
        let is_large = |id| {
            program
                .listing(id)
                .ok()
                .flatten()
                .is_none_or(|it| it.instructions.len() > if is_closure { MAX_INLINED_CLOSURE } else { MAX_INLINED })
        };
        let id = self.world.callee(function, call).and_then(|callee| callee.definition);
        self.twins.is_called_by(function, call)
            || id.is_some_and(|id| self.means == Means::Twins || self.world.is_recursive(id) || is_large(id))
    }

    /// Inlines a call, or brings it nearer to that. Returns the values that the inlined code gives.
    fn open(&mut self, function: &mut Function, call: Inst) -> Result<Vec<Value>, Reason> {
        let program = self.world.program;
        if regroup(self.world, function, call).is_some() {
            return Ok(Vec::new());
        }
        let named = function[call].callee().ok_or(Reason::UnsupportedShape)?.clone();
        let code = match small_functions::model(program, &named, function[call].origin) {
            Some(model) => model,
            None => {
                let callee = self.world.callee(function, call).ok_or(Reason::PartiallyApplied)?;
                require(self.means == Means::Inlining, Reason::ValueEscapes)?;
                let code = instantiate_for(self.world, self.host, callee, MAX_SIZE)?;
                check_receiver(self.world, function, call, true);
                code
            }
        };
        let is_filter = |region| function.regions[region].kind == RegionKind::Filter;
        require(!function.regions_around(function.block_of(call)).any(is_filter), Reason::UnsupportedShape)?;
        require(function.size() + code.size() <= MAX_SIZE, Reason::OverBudget)?;
        Ok(inline(program, function, call, &code))
    }
}
