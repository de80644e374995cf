//! Puts a family's outcome into the assembly.

use std::collections::{BTreeMap, BTreeSet};

use super::classes::Class;
use super::emit::{Declaration, Output};
use super::outcome::Outcome;
use super::trace::Kept;
use crate::Pass;
use crate::analysis::walks::Walks;
use crate::error::Result;
use crate::il::{Op, Operand};
use crate::metadata::flags::{ImplFlags, MethodFlags, TypeFlags};
use crate::model::{Code, Instr, MethodId, NewMethod, NewType, Program, Ref, Type};
use crate::passes::context::Context;

const OVERRIDING: MethodFlags =
    MethodFlags::VIRTUAL.union(MethodFlags::FINAL).union(MethodFlags::NEW_SLOT).union(MethodFlags::STRICT);

pub(super) fn report(context: &mut Context<'_>, Kept { pass, finding }: Kept) {
    let other = if pass == Pass::Specialize { Pass::LiftClosures } else { Pass::Specialize };
    context.keep(if context.is_on(pass) { pass } else { other }, finding);
}

pub(super) fn store(context: &mut Context<'_>, mut outcome: Outcome, looped: &mut BTreeSet<MethodId>) -> Result<()> {
    outcome.kept.drain(..).for_each(|kept| report(context, kept));
    if outcome.changes.is_empty() || !context.begin_edit(outcome.changes.drain(..)) {
        return Ok(());
    }
    context.rely_on(outcome.relies_on.drain(..));
    let copies = declare(context.program, &mut outcome)?;
    outcome.inlined.iter().for_each(|&method| context.program.ask_for_inlining(method));
    let method_of = |routine: usize| copies.get(&routine).copied().unwrap_or(outcome.outputs[&routine].1.source);
    context.widened_calls.extend(outcome.widened.iter().map(|edge| (method_of(edge.from), method_of(edge.to))));
    let of_looped = copies.iter().filter(|(routine, _)| looped.contains(&outcome.outputs[routine].1.source));
    outcome.looped.extend(of_looped.map(|(_, &copy)| copy));
    looped.extend(outcome.looped.drain(..));
    for (index, (pass, Output { source, mut code, copy_calls, .. })) in outcome.outputs {
        for (at, target, arguments) in copy_calls {
            let callee = context.program.method(copies[&target])?;
            code.instructions[at].operand =
                Operand::Ref(Ref::Method(callee.with_generics(callee.owner.clone(), arguments).into()));
        }
        context.set_code(pass, copies.get(&index).copied().unwrap_or(source), &code, &[source])?;
    }
    outcome.classes.iter().try_for_each(|(pass, class)| empty(context, *pass, class))
}

/// A method that held `tail.` was optimised at once. One whose loop replaced that stays so wherever it matters.
pub(super) fn keep_optimised(context: &mut Context<'_>, looped: &BTreeSet<MethodId>) -> Result<()> {
    if looped.is_empty() {
        return Ok(());
    }
    let graph = context.graph()?;
    let (program, walks) = (&*context.program, Walks::new(context.program, &graph));
    let matters = |&&method: &&MethodId| {
        let calls = graph.calls(method);
        !calls.iter().any(|call| call.is_prefixed)
            && (graph.is_recursive(method)
                || calls.iter().any(|call| graph.is_on_tail_cycle(program, method, call))
                || walks.waits_for_walk(method))
    };
    let methods: Vec<MethodId> = looped.iter().filter(matters).copied().collect();
    methods.into_iter().for_each(|method| context.program.skip_tiering(method));
    context.rely_on(graph.modules_read());
    Ok(())
}

/// Makes lifted methods static, and adds the copies, which it returns by routine.
fn declare(program: &mut Program, outcome: &mut Outcome) -> Result<BTreeMap<usize, MethodId>> {
    let mut copies = BTreeMap::new();
    for (&index, (_, output)) in &mut outcome.outputs {
        let Some(Declaration { signature, generic_parameters, parameter_names }) = output.declaration.take() else {
            continue;
        };
        let source = output.source;
        if !output.is_copy {
            program.redeclare_method(
                source,
                program.method_flags(source).difference(OVERRIDING) | MethodFlags::STATIC,
                &signature,
            )?;
            program.add_generic_parameters(source.token(), &generic_parameters)?;
            program.name_parameters(source, &parameter_names);
            continue;
        }
        if copies.is_empty() {
            program.add_type(NewType::static_class(format!("specialized@{}", outcome.root.row), outcome.host))?;
        }
        let name = format!("{}@{}", program.method_name(source), copies.len() + 1);
        let impl_flags =
            program.impl_flags(source) & (ImplFlags::AGGRESSIVE_INLINING | ImplFlags::AGGRESSIVE_OPTIMIZATION);
        copies.insert(
            index,
            program.add_method(NewMethod { name, impl_flags, signature, generic_parameters, parameter_names })?,
        );
    }
    Ok(copies)
}

/// Leaves a class that has no instances, and no code but a lifted method's.
fn empty(context: &mut Context<'_>, pass: Pass, class: &Class) -> Result<()> {
    let program = &mut *context.program;
    let flags = program.type_flags(class.id) | TypeFlags::ABSTRACT | TypeFlags::BEFORE_FIELD_INIT;
    program.redeclare_type(class.id, flags, &Type::OBJECT)?;
    let is_forwarder = !program.method_flags(class.entry).contains(MethodFlags::STATIC);
    if is_forwarder {
        let signature = program.signature(class.entry)?.clone();
        program.redeclare_method(class.entry, program.method_flags(class.entry).difference(OVERRIDING), &signature)?;
    }
    let code = |ops: &[Op]| Code { init_locals: false, ..Code::new(ops.iter().copied().map(Instr::plain).collect()) };
    for method in [class.constructor].into_iter().chain(is_forwarder.then_some(class.entry)) {
        context.set_code(pass, method, &code(&[Op::Ldnull, Op::Throw]), &[])?;
    }
    class.initializer.map_or(Ok(()), |initializer| context.set_code(pass, initializer, &code(&[Op::Ret]), &[]))
}
