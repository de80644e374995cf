//! Writes the code that a plan describes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::{Edit, Plan, Role};
use super::variables::{by_table, number_of};
use crate::Pass;
use crate::analysis::flow::{Definition, Variable};
use crate::error::{Error, Result};
use crate::il::{Op, Operand, Splice};
use crate::metadata::flags::ImplFlags;
use crate::model::{Code, Generics, Instr, MethodRef, Signature, Type, Types};
use crate::rules::{Body, Declaration, Home, Source};

/// The bodies, each with its routine.
pub(super) fn emit(plan: &Plan<'_>, passes: &[Pass]) -> Result<BTreeMap<usize, Body>> {
    let declare = |index: usize| (!plan.routines[index].is_kept()).then(|| declaration(plan, index)).transpose();
    let mut declarations: Vec<Option<Declaration>> = (0..plan.routines.len()).map(declare).collect::<Result<_>>()?;
    let mut outputs = BTreeMap::new();
    for (index, routine) in
        plan.routines.iter().enumerate().filter(|(_, routine)| !routine.is_kept() || !routine.edits.is_empty())
    {
        let table = spelling(plan, index);
        let (source, own, code) = match &routine.role {
            Role::Copy(copy, template) => {
                let method = copy.method.substitute(by_table(&table));
                (method.definition, Source::called(&method), Some(template.code.substitute(method.generics())))
            }
            _ => {
                let method = plan.family.bodies[index].view.method;
                (Some(method), Some(method.into()), plan.shared.program.code(method)?)
            }
        };
        let (source, code) = source.zip(code).ok_or_else(|| Error::malformed("a closure has no code"))?;
        let own_count = if routine.is_kept() { 0 } else { plan.own_signature(index)?.0.len() };
        let mut writer =
            Writer { plan, declarations: &declarations, index, table, code, own_count, locals: BTreeMap::new() };
        writer.rewrite()?;
        outputs.insert(index, (source, own, writer.code));
    }
    let inlined = plan.worth_inlining();
    let body = |(index, (source, own, code)): (usize, _)| {
        let home = match declarations[index].take() {
            None => Home::Existing(source),
            Some(declaration) if plan.routines[index].is_copy() => Home::New(copy_name(plan, index), declaration),
            Some(declaration) if inlined.contains(&source) => {
                Home::Redeclared(source, Declaration { impl_flags: ImplFlags::AGGRESSIVE_INLINING, ..declaration })
            }
            Some(declaration) => Home::Redeclared(source, declaration),
        };
        (index, Body { pass: passes[index], home, code, own, merged: Vec::new() })
    };
    Ok(outputs.into_iter().map(body).collect())
}

fn copy_name(plan: &Plan<'_>, index: usize) -> String {
    let copied = if let Role::Copy(copy, _) = &plan.routines[index].role { copy.method.definition } else { None };
    let name = copied.map(|id| plan.shared.program.short_name(id)).unwrap_or_default();
    format!("{name}@{}", index + 1 - plan.family.bodies.len())
}

/// How a routine's own code names each of the family's type variables.
fn spelling(plan: &Plan<'_>, index: usize) -> Vec<Type> {
    let scope = plan.family.bodies.get(index).map(|body| body.scope.clone()).unwrap_or_default();
    let of_type = scope.of_type.iter().filter_map(number_of).zip((0..).map(Type::TypeParameter));
    let of_method = scope.of_method.iter().filter_map(number_of).chain(plan.routines[index].variables.iter().copied());
    plan.family.variables.replacing(of_type.chain(of_method.zip((0..).map(Type::MethodParameter))))
}

fn declaration(plan: &Plan<'_>, index: usize) -> Result<Declaration> {
    let (routine, table, (parameters, result)) = (&plan.routines[index], spelling(plan, index), plan.signature(index)?);
    let declared = routine.variables.iter().filter_map(|&number| plan.family.variables.get(number));
    let generic_parameters: Vec<_> = declared.map(|parameter| parameter.substitute(by_table(&table))).collect();
    let signature =
        Signature { generic_count: generic_parameters.len() as u32, ..Signature::of_static(parameters, result) };
    let mut parameter_names = Vec::new();
    if !routine.is_copy() {
        for link in &plan.family.functions[routine.function].links {
            parameter_names.extend(plan.shared.program.parameter_names(link.class.entry, link.class.arity));
        }
        parameter_names.extend(routine.leaves.iter().map(|&leaf| plan.leaves[leaf].name.to_string()));
    }
    Ok(Declaration {
        signature: signature.substitute(by_table(&table)),
        generic_parameters,
        parameter_names,
        impl_flags: ImplFlags::empty(),
    })
}

fn no_core_library() -> Error {
    Error::refused("refers to no core library")
}

struct Writer<'a> {
    plan: &'a Plan<'a>,
    declarations: &'a [Option<Declaration>],
    index: usize,
    table: Vec<Type>,
    code: Code,
    /// The parameters that come before the leaves.
    own_count: usize,
    /// The local of each leaf that is captured here.
    locals: BTreeMap<usize, u16>,
}

impl Writer<'_> {
    fn generics(&self) -> Generics<'_> {
        by_table(&self.table)
    }

    fn rewrite(&mut self) -> Result<()> {
        let (plan, routine) = (self.plan, &self.plan.routines[self.index]);
        for instruction in &mut self.code.instructions {
            if let Some(Variable::Argument(argument)) = Variable::of(instruction) {
                instruction.operand = Operand::Variable(plan.renumbered(self.index, argument));
            }
        }
        let mut replacements = BTreeMap::<usize, Vec<Instr>>::new();
        let (old_locals, labelled) = (self.code.locals.len(), self.code.labelled());
        for (&at, edit) in &routine.edits {
            let prefix = self.code.prefix(at, Op::Tail);
            let replacement = match edit {
                Edit::Remove => Vec::new(),
                Edit::Take(values) => values
                    .iter()
                    .map(|value| value.map_or(Instr::plain(Op::Pop), |leaf| self.access(leaf, Op::Starg, Op::Stloc)))
                    .collect(),
                Edit::Load(leaf) => vec![self.access(*leaf, Op::Ldarg, Op::Ldloc)],
                Edit::LoadAddress(leaf) => vec![self.access(*leaf, Op::Ldarga, Op::Ldloca)],
                Edit::Direct(function) => vec![self.direct_call(*function)?],
                Edit::Call { target, bound } => {
                    let mut code = self.environment(*target);
                    if let Some(prefix) = prefix {
                        code.push(Instr::plain(Op::Tail));
                        replacements.insert(prefix, std::mem::take(&mut code));
                    }
                    code.push(self.call(*target, bound)?);
                    code
                }
                Edit::Loop => {
                    let unreached = prefix.into_iter().chain((!labelled[at + 1]).then_some(at + 1));
                    replacements.extend(unreached.map(|at| (at, Vec::new())));
                    self.next_turn(old_locals)
                }
            };
            replacements.insert(at, replacement);
        }
        for (&at, &function) in &routine.casts {
            let class = plan.family.functions[function].first().class_type().substitute(self.generics());
            let producer = replacements.entry(at).or_insert_with(|| vec![self.code.instructions[at].clone()]);
            producer.push(Instr::on_type(Op::Castclass, class));
        }
        let mut splice = Splice::new();
        replacements.into_iter().for_each(|(at, code)| splice.replace(at, code));
        if matches!(&routine.role, Role::Copy(copy, _) if copy.checks_null) {
            splice.prepend(self.null_check()?);
        }
        splice.apply(&mut self.code.listing);
        Ok(())
    }

    fn access(&mut self, leaf: usize, on_argument: Op, on_local: Op) -> Instr {
        let (routine, described) = (&self.plan.routines[self.index], &self.plan.leaves[leaf]);
        if described.body != self.index {
            return Instr::on_variable(on_argument, (self.own_count + routine.leaves.range(..leaf).count()) as u16);
        }
        match described.home {
            Some(Variable::Argument(index)) => return Instr::on_variable(on_argument, index),
            Some(Variable::Local(index)) => return Instr::on_variable(on_local, index),
            None => {}
        }
        let value_type = described.value_type.substitute(self.generics());
        Instr::on_variable(on_local, *self.locals.entry(leaf).or_insert_with(|| self.code.add_local(value_type)))
    }

    /// The arguments that a call passes after the target's own.
    fn environment(&mut self, target: usize) -> Vec<Instr> {
        let target = &self.plan.routines[target];
        let mut code: Vec<Instr> = target.leaves.iter().map(|&leaf| self.access(leaf, Op::Ldarg, Op::Ldloc)).collect();
        (0..target.padding).for_each(|_| code.extend([Instr::int(0), Instr::plain(Op::ConvI)]));
        code
    }

    fn call(&mut self, target: usize, bound: &[Type]) -> Result<Instr> {
        let (of_class, of_method) = self.plan.type_arguments(target, bound);
        let (of_class, of_method) = (of_class.substitute(self.generics()), of_method.substitute(self.generics()));
        let declaration =
            self.declarations[target].as_ref().ok_or_else(|| Error::malformed("a closure has no code"))?;
        let Some(body) = self.plan.family.bodies.get(target) else {
            let callee = MethodRef::planned(&copy_name(self.plan, target), declaration.signature.clone(), of_method);
            return Ok(Instr::on_method(Op::Call, callee));
        };
        let program = self.plan.shared.program;
        let mut callee = program
            .method(body.view.method)?
            .with_generics(Type::class(program.owner(body.view.method), of_class), of_method);
        callee.signature = Arc::new(declaration.signature.clone());
        Ok(Instr::on_method(Op::Call, callee))
    }

    fn direct_call(&self, function: usize) -> Result<Instr> {
        let link = self.plan.family.functions[function].first();
        let invoke = self.plan.shared.program.method(link.class.entry)?;
        Ok(Instr::on_method(
            Op::Callvirt,
            invoke.with_generics(link.class_type().substitute(self.generics()), Types::default()),
        ))
    }

    /// Stores the new arguments, and gives the locals the zeros that a call would. Old references must not linger.
    fn next_turn(&self, old_locals: usize) -> Vec<Instr> {
        let flow = &self.plan.family.bodies[self.index].view.flow;
        let mut code: Vec<Instr> =
            (0..self.own_count as u16).rev().map(|argument| Instr::on_variable(Op::Starg, argument)).collect();
        for (index, local) in (0..).zip(&self.code.locals[..old_locals]) {
            let variable = Variable::Local(index);
            let is_set_before_use = || {
                !flow.is_address_taken(variable)
                    && flow.loads(variable).all(|(_, seen)| matches!(seen, Definition::Store(_)))
            };
            match local.unmodified() {
                _ if flow.is_never_assigned(variable) => {}
                Type::ByRef(_) => {}
                reference if reference.is_reference() == Some(true) => {
                    code.extend([Instr::plain(Op::Ldnull), Instr::on_variable(Op::Stloc, index)])
                }
                Type::Primitive(_) | Type::Pointer(_) if is_set_before_use() => {}
                other => {
                    code.extend([Instr::on_variable(Op::Ldloca, index), Instr::on_type(Op::Initobj, other.clone())])
                }
            }
        }
        code.push(Instr::branch(Op::Br, 0));
        code
    }

    /// What `callvirt` did for the original. The JIT reduces it to the check alone.
    fn null_check(&self) -> Result<[Instr; 3]> {
        let get_type = self.plan.shared.program.object_get_type().ok_or_else(no_core_library)?;
        Ok([Instr::on_variable(Op::Ldarg, 0), Instr::on_method(Op::Callvirt, get_type), Instr::plain(Op::Pop)])
    }
}
