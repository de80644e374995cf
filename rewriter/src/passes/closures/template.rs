//! A method's code, made fit to be copied into the assembly being woven.

use crate::Reason;
use crate::analysis::copying::check_copyable;
use crate::il::Op;
use crate::ir::{Function, Inst, lift};
use crate::metadata::flags::{Access, FieldFlags, ImplFlags, MethodFlags};
use crate::model::{Availability, FieldRef, Instr, MethodId, MethodRef, Program, Ref, Types};

/// The metadata that a copy needs besides its code, and that each generic member which it names may need.
const METHOD_BYTES: usize = 64;
const GENERIC_REFERENCE_BYTES: usize = 8;

pub(super) struct Template {
    pub function: Function,
    /// Calls to methods that are out of reach, and must be copied too.
    pub hidden_calls: Vec<(Inst, MethodId)>,
    /// It names private members, so the copy must be nested in the method's own type.
    pub needs_owner: bool,
    /// About how much a copy adds to the assembly.
    pub bytes: usize,
}

impl Template {
    pub fn of(program: &Program, method: MethodId, mut function: Function) -> Result<Self, Reason> {
        let (Ok(Some(code)), Ok(Some(body)), Ok(own)) =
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
        for inst in function.all_insts().collect::<Vec<_>>() {
            match (function[inst].op, function[inst].reference()) {
                (_, None) => {}
                (_, Some(named)) if program.can_name(host, named) => {}
                (op, Some(Ref::Method(callee))) if !method.is_in_main() && names_reachable_types(program, callee) => {
                    hidden_calls.push((inst, fixed_target(program, op, callee).ok_or(Reason::OutOfReach)?));
                }
                (Op::Ldfld, Some(Ref::Field(field))) => {
                    let is_in_reach = |getter: &MethodRef| program.can_name(host, &Ref::Method(getter.clone().into()));
                    let getter = getter_of(program, field).filter(is_in_reach).ok_or(Reason::OutOfReach)?;
                    function.retarget(inst, Op::Call, getter, &function[inst].args.clone());
                }
                _ => return Err(Reason::OutOfReach),
            }
        }
        if code.references().any(|named| matches!(named, Ref::Type(_)) && !program.can_name(host, named)) {
            return Err(Reason::OutOfReach);
        }
        let is_generic = |named: &&Ref| match named {
            Ref::Method(method) => !method.arguments.is_empty() || !method.owner.arguments().is_empty(),
            Ref::Field(field) => !field.owner.arguments().is_empty(),
            _ => false,
        };
        let bytes =
            body.bytes.len() + METHOD_BYTES + GENERIC_REFERENCE_BYTES * code.references().filter(is_generic).count();
        Ok(Self { function, hidden_calls, needs_owner, bytes })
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
    let class = Some(program.field_owner(field.definition?));
    let class = class.filter(|class| program.availability(class.module) == Availability::Reliable)?;
    let is_getter = |&method: &MethodId| {
        let is_candidate = !program.method_flags(method).intersects(MethodFlags::STATIC | MethodFlags::VIRTUAL)
            && program.method_flags(method).access() == Access::Public
            && !program.impl_flags(method).contains(ImplFlags::SYNCHRONIZED)
            && program.signature(method).is_ok_and(|signature| {
                signature.parameters.is_empty()
                    && signature.generic_count == 0
                    && signature.result == field.declared_type
            });
        is_candidate && lift(program, method).is_ok_and(|function| only_loads(&function, field))
    };
    let getter = program.methods(class).filter(|_| !program.is_value_type(class)).find(is_getter)?;
    Some(program.method(getter).ok()?.with_generics(field.owner.clone(), Types::default()))
}

fn only_loads(function: &Function, field: &FieldRef) -> bool {
    let mut others = function.all_insts().filter(|&inst| !matches!(function[inst].op, Op::Br | Op::Ldloc | Op::Stloc));
    let (Some(load), Some(ret), None) = (others.next(), others.next(), others.next()) else { return false };
    (function[load].op, function[ret].op) == (Op::Ldfld, Op::Ret)
        && function[ret].args.first().and_then(|&it| function.maker(it)) == Some(load)
        && function.source(function[load].args[0]) == function.arguments()[0]
        && function[load].field().is_some_and(|loaded| loaded.definition == field.definition)
}
