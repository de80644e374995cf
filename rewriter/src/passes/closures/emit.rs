//! Writes the code that a plan describes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::family::{ClosureId, RoutineId};
use super::leaves::{LeafId, Source as Found};
use super::plan::{Plan, Role, Step};
use super::variables::{by_table, number_of};
use crate::Pass;
use crate::il::Op;
use crate::ir::{Builder, Entity, Function, Inst, Slot, Table, Value, lower};
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodRef, Signature, Type, Types};
use crate::rules::{Body, Declaration, Home, Source};
use crate::transform::jumps::{loop_back, variable_of_argument};
use crate::transform::simplify::throw_if_null;

/// The routines that change.
pub(super) fn changed(plan: &Plan<'_>) -> Vec<RoutineId> {
    plan.routines.iter().filter(|(_, it)| !it.is_kept() || !it.steps.is_empty()).map(|(id, _)| id).collect()
}

/// Their bodies, or the first that cannot be written.
pub(super) fn emit(plan: &Plan<'_>, passes: &Table<RoutineId, Pass>) -> Result<Vec<Body>, RoutineId> {
    let mut declarations = plan.routines.map(|id| declaration(plan, id));
    let mut written = Vec::new();
    for id in changed(plan) {
        let mut writer = Writer::new(plan, &declarations, id).ok_or(id)?;
        writer.rewrite().ok_or(id)?;
        writer.function.substitute(by_table(&spelling(plan, id)));
        written.push((id, lower(plan.shared.program, &writer.function).map_err(|_| id)?));
    }
    for id in plan.worth_inlining() {
        declarations[id].iter_mut().for_each(|declaration| declaration.impl_flags = ImplFlags::AGGRESSIVE_INLINING);
    }
    let body = |(id, code): (RoutineId, _)| {
        let (home, own) = match (declarations[id].take(), plan.routines[id].copy()) {
            (Some(declaration), Some(copy)) => {
                let original = copy.method.substitute(by_table(&spelling(plan, id)));
                (Home::New(copy_name(plan, id), declaration), Source::called(&original))
            }
            (declaration, _) => {
                let method = plan.family.bodies[id].method;
                (declaration.map_or(Home::Existing(method), |it| Home::Redeclared(method, it)), Some(method.into()))
            }
        };
        Body { pass: passes[id], home, code, own, merged: Vec::new() }
    };
    Ok(written.into_iter().map(body).collect())
}

fn copy_name(plan: &Plan<'_>, id: RoutineId) -> String {
    let copied = plan.routines[id].copy().and_then(|copy| copy.method.definition);
    let name = copied.map(|id| plan.shared.program.short_name(id)).unwrap_or_default();
    format!("{name}@{}", id.index() + 1 - plan.family.bodies.len())
}

/// How a routine's own code names each of the family's type variables.
fn spelling(plan: &Plan<'_>, id: RoutineId) -> Vec<Type> {
    let scope = plan.family.bodies.get(id).map(|body| body.scope.clone()).unwrap_or_default();
    let of_type = scope.of_type.iter().filter_map(number_of).zip((0..).map(Type::TypeParameter));
    let of_method = scope.of_method.iter().filter_map(number_of).chain(plan.routines[id].variables.iter().copied());
    plan.family.variables.replacing(of_type.chain(of_method.zip((0..).map(Type::MethodParameter))))
}

/// `None` if it keeps the one that it has.
fn declaration(plan: &Plan<'_>, id: RoutineId) -> Option<Declaration> {
    let routine = Some(&plan.routines[id]).filter(|routine| !routine.is_kept())?;
    let (table, (parameters, result)) = (spelling(plan, id), plan.signature(id).ok()?);
    let declared = routine.variables.iter().filter_map(|&number| plan.family.variables.get(number));
    let generic_parameters: Vec<_> = declared.map(|parameter| parameter.substitute(by_table(&table))).collect();
    let signature =
        Signature { generic_count: generic_parameters.len() as u32, ..Signature::of_static(parameters, result) };
    let mut parameter_names = Vec::new();
    if routine.copy().is_none() {
        for link in &plan.family.closures[routine.closure].links {
            parameter_names.extend(plan.shared.program.parameter_names(link.class.entry, link.class.arity));
        }
        parameter_names.extend(routine.leaves.iter().map(|&leaf| plan.leaves.all[leaf].name.to_string()));
    }
    let signature = signature.substitute(by_table(&table));
    Some(Declaration { signature, generic_parameters, parameter_names, impl_flags: ImplFlags::empty() })
}

struct Writer<'a> {
    plan: &'a Plan<'a>,
    declarations: &'a Table<RoutineId, Option<Declaration>>,
    id: RoutineId,
    /// In the family's type variables.
    function: Function,
    /// The position of the first leaf among the arguments.
    first_leaf: usize,
    /// The variables of the arguments that hold a leaf whose address is taken.
    addressed: BTreeMap<LeafId, Slot>,
}

impl<'a> Writer<'a> {
    /// Gives the routine's code its new arguments.
    fn new(plan: &'a Plan<'a>, declarations: &'a Table<RoutineId, Option<Declaration>>, id: RoutineId) -> Option<Self> {
        let (routine, mut function) = (&plan.routines[id], plan.function(id).clone());
        let drop_argument = |function: &mut Function, index: usize, new: &[Type]| {
            function.remove_copies(function.arguments()[index]);
            function.replace_argument(index, new);
        };
        match &routine.role {
            Role::Kept => {}
            Role::Lifted => {
                let closure = &plan.family.closures[routine.closure];
                let gathered = closure.arguments_before(closure.links.len() - 1);
                drop_argument(&mut function, 0, &plan.own_signature(id).ok()?.0[..gathered]);
            }
            Role::Copy(copy, _) => {
                function.substitute(copy.method.generics());
                copy.closures.iter().rev().for_each(|&(index, _)| drop_argument(&mut function, index, &[]));
                if copy.checks_null {
                    let (first, this) = (function.first_inst(function.entry())?, function.arguments()[0]);
                    throw_if_null(plan.shared.program, &mut function, first, this);
                }
            }
        }
        let first_leaf = function.arguments().len();
        if !routine.is_kept() {
            plan.signature(id).ok()?.0.drain(first_leaf..).for_each(|held| _ = function.add_argument(held));
        }
        Some(Self { plan, declarations, id, function, first_leaf, addressed: BTreeMap::new() })
    }

    fn rewrite(&mut self) -> Option<()> {
        let (program, routine) = (self.plan.shared.program, &self.plan.routines[self.id]);
        let steps = || routine.steps.iter().map(|(&inst, step)| (inst, step));
        let reads =
            || steps().filter_map(|(read, it)| if let Step::Load(leaf) = it { Some((read, *leaf)) } else { None });
        for (read, leaf) in reads() {
            if let Some(index) = self.argument_of(leaf).filter(|_| self.function[read].op == Op::Ldflda) {
                self.addressed.entry(leaf).or_insert_with(|| variable_of_argument(program, &mut self.function, index));
            }
        }
        // The calls come first, so that the values that they pass are uses like any other.
        for (inst, step) in steps() {
            match step {
                Step::Call { target, bound, arguments } => self.call(inst, *target, bound, arguments)?,
                Step::Direct(closure) => self.call_directly(inst, *closure)?,
                Step::Remove | Step::Load(_) => {}
            }
        }
        // A leaf of this routine's own may be what another read gives, and that one comes earlier.
        for (read, leaf) in reads().collect::<Vec<_>>().into_iter().rev() {
            let value = match (self.function[read].op, self.addressed.get(&leaf).copied()) {
                (Op::Ldflda, Some(slot)) => self.before(read).address(slot),
                (Op::Ldflda, None) => {
                    let (value, held) = (self.leaf(read, leaf), &self.plan.leaves.all[leaf].held);
                    self.before(read).borrow(held, value)
                }
                _ => self.leaf(read, leaf),
            };
            self.function.replace_with_value(read, value);
        }
        let removed: Vec<Inst> = steps().filter(|(_, step)| matches!(step, Step::Remove)).map(|it| it.0).collect();
        for &inst in &removed {
            self.function.result(inst).into_iter().for_each(|object| self.function.remove_copies(object));
            self.function.remove(inst);
        }
        removed.into_iter().for_each(|inst| self.remove_idle_reads(inst));
        if !routine.loops.is_empty() {
            loop_back(program, &mut self.function, &routine.loops);
        }
        Some(())
    }

    /// Those of `this` that only fed an instruction which is gone.
    fn remove_idle_reads(&mut self, gone: Inst) {
        let function = &mut self.function;
        for value in function[gone].args.clone() {
            let is_of_this = |read: &Inst| {
                function[*read].op == Op::Ldfld && function.arguments().first() == function[*read].args.first()
            };
            let is_closure = self.id != RoutineId::ROOT && self.plan.routines[self.id].is_kept();
            let read =
                function.producer(value).filter(|read| is_closure && is_of_this(read) && !function.is_used(value));
            read.into_iter().for_each(|read| function.remove(read));
        }
    }

    fn before(&mut self, inst: Inst) -> Builder<'_> {
        Builder::before(self.plan.shared.program, &mut self.function, inst)
    }

    fn argument_of(&self, id: LeafId) -> Option<usize> {
        let leaf = &self.plan.leaves.all[id];
        match leaf.source {
            _ if leaf.body != self.id => Some(self.first_leaf + self.plan.routines[self.id].leaves.range(..id).count()),
            Found::Argument(index) => Some(index),
            _ => None,
        }
    }

    fn leaf(&mut self, user: Inst, id: LeafId) -> Value {
        match (self.addressed.get(&id).copied(), self.argument_of(id), &self.plan.leaves.all[id].source) {
            (Some(slot), ..) | (_, None, &Found::Variable(slot)) => self.before(user).load(slot),
            (_, Some(index), _) | (.., &Found::Argument(index)) => self.function.arguments()[index],
            (.., &Found::Value(value)) => value,
            (.., Found::Field(field)) => {
                let this = self.function.arguments()[0];
                self.before(user).load_field(field.clone(), this)
            }
        }
    }

    fn call(&mut self, call: Inst, target: RoutineId, bound: &[Type], arguments: &[Value]) -> Option<()> {
        let (plan, mut operands) = (self.plan, arguments.to_vec());
        operands.extend(plan.routines[target].leaves.iter().map(|&leaf| self.leaf(call, leaf)));
        for index in operands.len()..operands.len() + plan.routines[target].padding {
            let own = self.function.arguments().get(index).copied().filter(|_| target == self.id);
            operands.push(own.unwrap_or_else(|| {
                let mut b = self.before(call);
                let zero = b.int(0);
                b.op(Op::ConvI, &[zero])
            }));
        }
        let (of_class, of_method) = plan.type_arguments(target, bound);
        let signature = self.declarations[target].as_ref()?.signature.clone();
        let callee = match plan.family.bodies.get(target) {
            None => MethodRef::planned(&copy_name(plan, target), signature, of_method),
            Some(body) => {
                let class = Type::class(plan.shared.program.owner(body.method), of_class);
                let mut lifted = plan.shared.program.method(body.method).ok()?.with_generics(class, of_method);
                lifted.signature = Arc::new(signature);
                lifted
            }
        };
        self.function.retarget(call, Op::Call, callee, &operands);
        Some(())
    }

    fn call_directly(&mut self, call: Inst, closure: ClosureId) -> Option<()> {
        let (link, mut operands) = (self.plan.family.closures[closure].first(), self.function[call].args.clone());
        if self.function.type_of(operands[0]).defined() != Some(link.class.id) {
            // Before the arguments are worked out, so that all can wait on the stack.
            let next = self.function.next_inst(self.function.producer(operands[0])?)?;
            operands[0] = self.before(next).on_type(Op::Castclass, link.class_type(), &operands[..1]);
        }
        let invoke = self.plan.shared.program.method(link.class.entry).ok()?;
        self.function.retarget(
            call,
            Op::Callvirt,
            invoke.with_generics(link.class_type(), Types::default()),
            &operands,
        );
        Some(())
    }
}
