//! A method's code, made fit to be copied into the assembly being woven.

use super::view::View;
use crate::Reason;
use crate::analysis::copying::check_copyable;
use crate::il::{Op, Operand};
use crate::metadata::flags::{Access, FieldFlags, ImplFlags, MethodFlags};
use crate::model::{Availability, Code, FieldRef, Instr, MethodId, MethodRef, Program, Ref, Types};

/// The metadata that a copy needs besides its code, and that each generic member which it names may need.
const METHOD_BYTES: usize = 64;
const GENERIC_REFERENCE_BYTES: usize = 8;

pub(super) struct Template {
    /// Its instructions are where the method's are.
    pub code: Code,
    /// Calls to methods that are out of reach, and must be copied too.
    pub hidden_calls: Vec<(usize, MethodId)>,
    /// It names private members, so the copy must be nested in the method's own type.
    pub needs_owner: bool,
    /// About how much a copy adds to the assembly.
    pub bytes: usize,
}

impl Template {
    pub fn of(program: &Program, method: MethodId) -> Result<Self, Reason> {
        let (Ok(Some(mut code)), Ok(Some(body)), Ok(own)) =
            (program.code(method), program.raw_body(method), program.self_reference(method))
        else {
            return Err(Reason::CannotBeCopied);
        };
        check_copyable(program, method, &code)?;
        let declared = own.argument_types();
        let is_at_home = |host| {
            declared
                .iter()
                .chain([&own.signature.result])
                .chain(&code.locals)
                .all(|part| program.can_name_type(host, part))
        };
        let is_free = is_at_home(None);
        let needs_owner = method.is_in_main() && !(is_free && program.can_host(None, &code));
        let host = needs_owner.then(|| program.owner(method));
        if !(is_free || is_at_home(host))
            || code.instructions.iter().any(|instruction| needs_own_type(program, instruction))
        {
            return Err(Reason::OutOfReach);
        }
        let mut hidden_calls = Vec::new();
        for (at, instruction) in code.listing.instructions.iter_mut().enumerate() {
            match (instruction.op, instruction.reference()) {
                (_, None) => {}
                (_, Some(named)) if program.can_name(host, named) => {}
                (op, Some(Ref::Method(callee))) if !method.is_in_main() && names_reachable_types(program, callee) => {
                    hidden_calls.push((at, fixed_target(program, op, callee).ok_or(Reason::OutOfReach)?));
                }
                (Op::Ldfld, Some(Ref::Field(field))) => {
                    let getter = Ref::Method(getter_of(program, field).ok_or(Reason::OutOfReach)?.into());
                    program.can_name(host, &getter).then_some(()).ok_or(Reason::OutOfReach)?;
                    (instruction.op, instruction.operand) = (Op::Call, Operand::Ref(getter));
                }
                _ => return Err(Reason::OutOfReach),
            }
        }
        let in_instructions = code.instructions.iter().filter_map(Instr::reference).count();
        if !code.references().skip(in_instructions).all(|caught| program.can_name(host, caught)) {
            return Err(Reason::OutOfReach);
        }
        let is_generic = |named: &&Ref| match named {
            Ref::Method(method) => !method.arguments.is_empty() || !method.owner.arguments().is_empty(),
            Ref::Field(field) => !field.owner.arguments().is_empty(),
            _ => false,
        };
        let bytes =
            body.bytes.len() + METHOD_BYTES + GENERIC_REFERENCE_BYTES * code.references().filter(is_generic).count();
        Ok(Self { code, hidden_calls, needs_owner, bytes })
    }
}

/// The method that a call always runs, if it is one that a static copy can stand for.
pub(super) fn fixed_target(program: &Program, op: Op, callee: &MethodRef) -> Option<MethodId> {
    let is_fixed =
        |&id: &MethodId| !program.method_flags(id).intersects(MethodFlags::VIRTUAL | MethodFlags::RT_SPECIAL_NAME);
    callee.definition.filter(is_fixed).filter(|_| matches!(op, Op::Call | Op::Callvirt))
}

/// Prefixes belong to the instruction as it is, and only its own type may set a read-only field.
fn needs_own_type(program: &Program, instruction: &Instr) -> bool {
    let is_read_only =
        |field: &FieldRef| field.definition.is_some_and(|id| program.field_flags(id).contains(FieldFlags::INIT_ONLY));
    match instruction.op {
        Op::Volatile | Op::Unaligned => true,
        Op::Stfld | Op::Stsfld => instruction.field().is_some_and(|field| is_read_only(field)),
        _ => false,
    }
}

fn names_reachable_types(program: &Program, callee: &MethodRef) -> bool {
    callee.arguments.iter().chain(callee.owner.arguments()).all(|argument| program.can_name_type(None, argument))
}

/// A method of the field's class whose whole body loads that field.
fn getter_of(program: &Program, field: &FieldRef) -> Option<MethodRef> {
    let class = program.field_owner(field.definition?);
    let is_getter = |&method: &MethodId| {
        let is_candidate = !program.method_flags(method).intersects(MethodFlags::STATIC | MethodFlags::VIRTUAL)
            && program.method_flags(method).access() == Access::Public
            && !program.impl_flags(method).contains(ImplFlags::SYNCHRONIZED)
            && program.signature(method).is_ok_and(|signature| {
                signature.parameters.is_empty()
                    && signature.generic_count == 0
                    && signature.result == field.declared_type
            });
        is_candidate && View::of(program, method).ok().flatten().is_some_and(|view| only_loads(program, &view, field))
    };
    let getter = program.methods(class).filter(|_| !program.is_value_type(class)).find(is_getter)?;
    Some(program.method(getter).ok()?.with_generics(field.owner.clone(), Types::default()))
}

fn only_loads(program: &Program, view: &View, field: &FieldRef) -> bool {
    let is_move = |op| matches!(op, Op::Nop | Op::Ldarg | Op::Ldloc | Op::Stloc);
    let mut others = (0..view.listing.instructions.len()).filter(|&at| !is_move(view.op(at)));
    let (Some(load), Some(ret), None) = (others.next(), others.next(), others.next()) else { return false };
    let source = |at| view.flow.operand(at, 0).map(|producer| view.flow.source(&view.listing, producer));
    (view.op(load), view.op(ret)) == (Op::Ldfld, Op::Ret)
        && program.availability(view.method.module) == Availability::Reliable
        && source(ret) == Some(load)
        && source(load).and_then(|this| view.constant_argument(this)) == Some(0)
        && program
            .resolve_field(view.method.module, view.token(load))
            .is_ok_and(|loaded| loaded.definition == field.definition)
}
