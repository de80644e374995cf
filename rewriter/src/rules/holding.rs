//! What a waiting frame may keep alive.
//!
//! An unoptimised frame holds its arguments, locals and temporaries until it returns. If one is the head of a lazy
//! list that a callee walks, a walk in constant memory runs out of it. Nothing here looks for such a walk: a frame
//! may newly hold only what its type shows cannot grow.

use rustc_hash::FxHashSet;

use super::draft::{Draft, Forebear, Member};
use super::routine::{Routine, Site};
use crate::Reason;
use crate::analysis::flow::Flow;
use crate::analysis::library::is_immutable;
use crate::analysis::traits::Trait;
use crate::fsharp::collections::is_lazy_stage;
use crate::fsharp::formats::PrintFunction;
use crate::il::{Op, Origin};
use crate::metadata::{Table, Token};
use crate::model::{FieldRef, Generics, MethodRef, ModuleId, Program, Storage, Type};
use crate::reason::require;

/// Whether the frame may wait for a call that used to replace it.
pub(super) fn check_optimised_wait(draft: &Draft<'_>, member: &Member<'_>, site: usize) -> Result<(), Reason> {
    if !draft.leads_to(member, site, Trait::RunsLong) {
        return Ok(());
    }
    let holds =
        if is_debug_build(draft.program) { could_leak(draft, member) } else { optimised_could_leak(draft, member) };
    require(!holds && !passes_saved_register(draft, member, site), Reason::WalksArgument)
}

/// Even optimised, a frame holds what is inside structs, variables whose address is taken, and `this` in generic code.
fn optimised_could_leak(draft: &Draft<'_>, member: &Member<'_>) -> bool {
    let now = &member.now;
    let is_shared = now.method.signature.has_this && !now.method.owner.arguments().is_empty();
    let addressed = now.addresses().filter_map(|at| now.variable_type(at));
    structs_could_leak(draft, member)
        || addressed.chain(is_shared.then(|| now.method.owner.clone())).any(|held| can_grow(draft, &held))
}

/// Clearing a struct does not help: the JIT drops the store as dead, and still reports the slot.
pub(super) fn structs_could_leak(draft: &Draft<'_>, member: &Member<'_>) -> bool {
    let is_struct = |held: &Type| held.name().is_some() && held.is_reference() != Some(true);
    held_types(&member.now).filter(is_struct).any(|held| can_grow(draft, &held))
}

/// .NET 9 can go on reporting the register in which one argument waited while a call made a later one, a struct.
fn passes_saved_register(draft: &Draft<'_>, member: &Member<'_>, site: usize) -> bool {
    let (earlier, site) = (&member.now.sites[..site], &member.now.sites[site]);
    let passed = site.callee.as_ref().map(|callee| callee.argument_types()).unwrap_or_default();
    let is_made_by_call =
        |value: &Type| earlier.iter().any(|it| it.op != Op::Newobj && it.result().as_ref() == Some(value));
    let last_struct =
        passed.iter().rposition(|it| it.name().is_some() && it.is_reference() == Some(false) && is_made_by_call(it));
    last_struct.is_some_and(|last| passed[..last].iter().any(|value| can_grow(draft, value)))
}

/// Whether the method could keep a growing chain alive if it started unoptimised.
pub(super) fn could_leak(draft: &Draft<'_>, member: &Member<'_>) -> bool {
    draft.has(member, Trait::RunsLong) && held_types(&member.now).any(|held| can_grow(draft, &held))
}

/// Whether the assembly tells the JIT never to optimise it, whatever prefixes and flags its methods have.
pub(super) fn is_debug_build(program: &Program) -> bool {
    // The byte with `DisableOptimizations`, which is also where the older constructor has its flag.
    let mut values = program.attribute_values(ModuleId::MAIN, Token::new(Table::Assembly, 1), "DebuggableAttribute");
    values.any(|value| value.get(3).is_some_and(|modes| modes & 1 != 0))
}

fn can_grow(draft: &Draft<'_>, held: &Type) -> bool {
    draft.growth.can_grow(draft.program, held)
}

fn is_fixed(draft: &Draft<'_>, field: &FieldRef) -> bool {
    field.definition.is_some_and(|id| draft.growth.is_fixed(draft.program, id))
}

fn held_types<'a>(routine: &'a Routine<'_>) -> impl Iterator<Item = Type> + 'a {
    let results = routine.sites.iter().filter(|site| !site.is_last && !site.is_cold).filter_map(Site::result);
    let others = (0..routine.code.instructions.len()).filter_map(|at| loaded_type(routine, at));
    routine.method.argument_types().into_iter().chain(routine.code.locals.iter().cloned()).chain(results).chain(others)
}

/// The JIT gives such a value a slot if a call runs while it is on the stack.
fn loaded_type(routine: &Routine<'_>, at: usize) -> Option<Type> {
    let instruction = &routine.code.instructions[at];
    match instruction.op {
        Op::Ldfld | Op::Ldsfld => instruction.field().map(|field| field.field_type()),
        Op::Box | Op::Newarr | Op::Ldobj => instruction.named_type().cloned(),
        _ => None,
    }
}

/// For a method that starts unoptimised, as it did: it may hold nothing that can grow which it did not hold before.
pub(super) fn check_nothing_new(draft: &Draft<'_>, member: &Member<'_>) -> Result<(), Reason> {
    let now = &member.now;
    let Some(own) = member.past.own.as_ref().filter(|_| draft.has(member, Trait::RunsLong)) else { return Ok(()) };
    // Each level of a recursion would keep what it made, however large.
    let recurs = draft.waits_in_known_recursion(member);
    let is_risky = |held: &Type| can_grow(draft, held) || (recurs && held.is_reference() == Some(true));
    let (Some(flow), Some(old_flow)) = (now.flow(), own.flow()) else { return Err(Reason::UnsupportedShape) };

    // Unoptimised code may give a slot to any result, so none may come from code that used to run elsewhere.
    let is_new_result = |(site, forebears): (&Site, &Vec<Forebear<'_>>)| {
        let is_made_here = !site.is_last && !site.is_cold && site.op != Op::Newobj;
        is_made_here
            && !forebears.iter().any(|old| old.is_own)
            && !site.callee.as_ref().is_some_and(|getter| gets_fixed(draft, getter))
            && site.result().is_some_and(|result| is_risky(&result))
    };
    require(!now.sites.iter().zip(&member.forebears).any(is_new_result), Reason::WalksArgument)?;

    let identities = |held: &[(usize, Type)]| held.iter().map(|(source, _)| identity(own, *source)).collect();
    let before = held_values(draft, own, old_flow, true);
    let (held_before, passed_before): (FxHashSet<_>, FxHashSet<_>) =
        (identities(&before.kept), identities(&before.passed));
    let is_new = |(source, held): &(usize, Type)| {
        let instruction = &now.code.instructions[*source];
        let made =
            instruction.method().filter(|_| instruction.op == Op::Newobj).map(|it| it.owner.stored_as(Storage::Class));
        // Unoptimised code always gives a new object a slot.
        let was_made_here = made.is_some()
            && instruction.origin.is_some_and(|it| {
                own.code.instructions.iter().any(|old| old.op == Op::Newobj && old.origin == Some(it))
            });
        !held_before.contains(&identity(now, *source))
            && !was_made_here
            && is_risky(held)
            && made.as_ref().is_none_or(is_risky)
    };
    let Held { kept, passed } = held_values(draft, now, flow, false);
    let newly_passed = passed.iter().filter(|(source, _)| !passed_before.contains(&identity(now, *source)));
    require(!kept.iter().chain(newly_passed).any(is_new), Reason::WalksArgument)
}

/// What gets a slot: the call or the read that it comes from, and its type.
#[derive(Default)]
struct Held {
    /// It is stored, or waits on the stack for a call.
    kept: Vec<(usize, Type)>,
    /// The JIT sets a call's result aside if it is one of several arguments. No runtime promises that, so it excuses
    /// nothing but the same.
    passed: Vec<(usize, Type)>,
}

/// Code of another assembly has no origins.
fn identity(routine: &Routine<'_>, at: usize) -> Result<Origin, bool> {
    let instruction = &routine.code.instructions[at];
    instruction.origin.ok_or(instruction.method().is_some())
}

/// What a variable gave is held anyway, and so is all that is fixed within that.
fn held_values(draft: &Draft<'_>, routine: &Routine<'_>, flow: &Flow, counts_captures: bool) -> Held {
    let code = &routine.code;
    let site_at = |at: usize| routine.sites.binary_search_by_key(&at, |site| site.at);
    let source_of = |mut value: usize| loop {
        let instruction = &code.instructions[value];
        match instruction.op {
            Op::Dup | Op::Isinst | Op::Castclass | Op::UnboxAny => {}
            Op::Ldfld if instruction.field().is_some_and(|field| is_fixed(draft, field)) => {}
            Op::Call | Op::Callvirt if instruction.method().is_some_and(|getter| gets_fixed(draft, getter)) => {}
            Op::Call | Op::Callvirt | Op::Calli | Op::Newobj => return Some(value),
            Op::Ldfld | Op::Ldelem | Op::LdelemRef | Op::LdindRef | Op::Ldobj => return Some(value),
            Op::Ldsfld => return instruction.field().filter(|field| !is_fixed(draft, field)).map(|_| value),
            _ => return None,
        }
        value = flow.operand(value, 0).filter(|&earlier| earlier < value)?;
    };
    let type_of = |value: usize| match site_at(value) {
        Ok(site) => routine.sites[site].result().filter(|_| !routine.sites[site].is_cold),
        Err(_) => loaded_type(routine, value),
    };
    let waits = |value: usize, user: usize| {
        let later = routine.sites[site_at(value).map_or_else(|next| next, |site| site + 1)..].iter();
        later.take_while(|site| site.at < user).any(|site| !site.is_inert && !site.is_cold)
    };
    let is_print = |callee: &MethodRef| PrintFunction::of(draft.program, callee).is_some();
    let has_several_arguments = |user: usize| {
        let callee = site_at(user).ok().map(|site| &routine.sites[site]).filter(|site| !site.is_cold);
        callee.and_then(|site| site.callee.as_deref()).is_some_and(|callee| {
            let Generics { of_type, of_method } = callee.generics();
            callee.signature.argument_count() > 1
                || of_type.iter().chain(of_method).any(|it| it.is_reference() != Some(false))
        })
    };
    let mut held = Held::default();
    for (user, instruction) in code.instructions.iter().enumerate() {
        // The function that a format gives holds no more than its writer.
        let gives_printer =
            counts_captures && instruction.op == Op::Call && instruction.method().is_some_and(|it| is_print(it));
        held.kept.extend(gives_printer.then_some((user, Type::OBJECT)));
        for value in flow.operands(user).flatten() {
            let slot = match instruction.op {
                Op::Stloc | Op::Starg => routine.variable_type(user),
                Op::Newobj | Op::Box if counts_captures => Some(Type::OBJECT),
                _ if gives_printer => Some(Type::OBJECT),
                _ if waits(value, user) => type_of(value),
                _ => None,
            };
            held.kept.extend(slot.and_then(|slot| Some((source_of(value)?, slot))));
            if site_at(value).is_ok() && has_several_arguments(user) {
                held.passed.extend(source_of(value).zip(type_of(value)));
            }
        }
    }
    // A lazy sequence holds what it was made of.
    let mut kept: FxHashSet<usize> = held.kept.iter().map(|it| it.0).collect();
    for site in routine.sites.iter().rev().filter(|_| counts_captures) {
        if kept.contains(&site.at) && site.callee.as_ref().is_some_and(|it| is_lazy_stage(draft.program, it)) {
            let parts: Vec<usize> = flow.operands(site.at).flatten().filter_map(source_of).collect();
            held.kept.extend(parts.iter().map(|&part| (part, Type::OBJECT)));
            kept.extend(parts);
        }
    }
    held
}

/// Whether the method only reads a field that keeps its first value.
fn gets_fixed(draft: &Draft<'_>, getter: &MethodRef) -> bool {
    let reads_fixed = || {
        let code = draft.program.code(getter.definition?).ok()??;
        let [this, read, _] = code.instructions.as_slice() else { return None };
        Some(this.op == Op::Ldarg && read.op == Op::Ldfld && is_fixed(draft, read.field()?))
    };
    getter.name.starts_with("get_")
        && getter.signature.argument_count() == 1
        && (is_immutable(draft.program, &getter.owner) || reads_fixed() == Some(true))
}
