//! The type of each instruction's result, and what storing a value in a variable does to it.

use std::sync::Arc;

use super::entity::Value;
use super::function::Function;
use super::instruction::InstData;
use crate::il::Op;
use crate::metadata::flags::FieldFlags;
use crate::model::{Primitive, Program, Ref, Storage, Type};

/// How the evaluation stack holds a type (III.1.1).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An enum is its underlying type, and a pointer is a native integer.
    Number(Primitive),
    Object,
    Address,
    /// A struct, a generic parameter, or an enum whose definition was not found.
    Other,
}

pub(crate) fn kind_of(program: &Program, held: &Type) -> Kind {
    match held.unmodified() {
        Type::Primitive(Primitive::Void | Primitive::TypedReference) => Kind::Other,
        reference if reference.is_reference() == Some(true) => Kind::Object,
        Type::Primitive(primitive) => Kind::Number(*primitive),
        Type::Pointer(_) | Type::FunctionPointer(_) => Kind::Number(Primitive::IntPtr),
        Type::ByRef(_) => Kind::Address,
        named => underlying(program, named).map_or(Kind::Other, Kind::Number),
    }
}

fn underlying(program: &Program, named: &Type) -> Option<Primitive> {
    let id = program.definition(named).filter(|&id| program.extends_system(id, "Enum"))?;
    let field = program.fields(id).find(|&field| !program.field_flags(field).contains(FieldFlags::STATIC))?;
    if let Type::Primitive(primitive) = program.field(field).ok()?.declared_type { Some(primitive) } else { None }
}

/// The type that arithmetic on a number works in.
pub(crate) fn widened(number: Primitive) -> Primitive {
    use Primitive::*;
    match number {
        Boolean | Char | SByte | Byte | Int16 | UInt16 | UInt32 => Int32,
        UInt64 => Int64,
        UIntPtr => IntPtr,
        other => other,
    }
}

/// The least and greatest values of an integer narrower than the stack, and the instruction that cuts one down to it.
pub(crate) fn narrow_range(number: Primitive) -> Option<(i64, i64, Op)> {
    match number {
        Primitive::Boolean | Primitive::Byte => Some((0, 0xff, Op::ConvU1)),
        Primitive::SByte => Some((-0x80, 0x7f, Op::ConvI1)),
        Primitive::Char | Primitive::UInt16 => Some((0, 0xffff, Op::ConvU2)),
        Primitive::Int16 => Some((-0x8000, 0x7fff, Op::ConvI2)),
        _ => None,
    }
}

/// What happens to a value that is stored in a variable, passed as an argument or returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coercion {
    Unchanged,
    Convert(Op),
    /// Only a real store is sure to do the same.
    Unknown,
}

pub(crate) fn coercion(program: &Program, function: &Function, value: Value, wanted: &Type) -> Coercion {
    let (given, wanted) = (function.type_of(value), wanted.unmodified());
    if given == wanted {
        return Coercion::Unchanged;
    }
    let is_within = |least, greatest| {
        let fits = |value| match function.integer(value) {
            Some(number) => (least..=greatest).contains(&number),
            None => matches!(kind_of(program, function.type_of(value)), Kind::Number(number)
                if narrow_range(number).is_some_and(|(low, high, _)| least <= low && high <= greatest)),
        };
        fits(value) || Some(function.passed_to(value)).is_some_and(|all| !all.is_empty() && all.into_iter().all(fits))
    };
    match (kind_of(program, given), kind_of(program, wanted)) {
        (Kind::Object, Kind::Object) | (Kind::Address, Kind::Address) => Coercion::Unchanged,
        (Kind::Number(Primitive::Double), Kind::Number(Primitive::Single)) => Coercion::Convert(Op::ConvR4),
        (Kind::Number(Primitive::Single), Kind::Number(Primitive::Double)) => Coercion::Convert(Op::ConvR8),
        (Kind::Number(from), Kind::Number(to)) if widened(from) == widened(to) => match narrow_range(to) {
            Some((least, greatest, op)) if !is_within(least, greatest) => Coercion::Convert(op),
            _ => Coercion::Unchanged,
        },
        // Any enum can hold these.
        (Kind::Number(_), Kind::Other) if wanted.name().is_some() && is_within(0, 0x7f) => Coercion::Unchanged,
        // A bare token did not say that it names a class.
        (Kind::Other, Kind::Object) if given.name().is_some() && given.is_reference().is_none() => Coercion::Unchanged,
        _ => Coercion::Unknown,
    }
}

/// Whether a variable of this type gives back the very value that it is given.
pub(crate) fn is_unchanged_by(program: &Program, function: &Function, value: Value, held: &Type) -> bool {
    coercion(program, function, value, held) == Coercion::Unchanged
}

/// The type that an instruction takes as an operand, where it says.
pub(super) fn expected_type(function: &Function, data: &InstData, operand: usize) -> Option<Type> {
    let expected = match data.op {
        Op::Call | Op::Callvirt if data.prefixes.constrained.is_none() => {
            let callee = data.method()?;
            let may_be_struct = data.op == Op::Call && callee.owner.is_reference().is_none();
            let is_unsure = operand == 0 && callee.signature.has_this && may_be_struct;
            callee.argument_types().into_iter().nth(operand).filter(|_| !is_unsure)?
        }
        Op::Newobj => data.method()?.argument_types().into_iter().nth(operand + 1)?,
        Op::Stloc => function.slots[data.slot()?].held.clone(),
        Op::Ret => function.result_type.clone(),
        Op::Stsfld => data.field()?.field_type(),
        Op::Stfld if operand == 1 => data.field()?.field_type(),
        Op::Stelem | Op::Stobj | Op::Box if operand + 1 == data.args.len() => data.named_type()?.clone(),
        Op::Throw | Op::Castclass | Op::Isinst | Op::UnboxAny => Type::OBJECT,
        _ => return None,
    };
    Some(expected.unmodified().clone()).filter(can_be_declared)
}

/// Whether a local of this type can be declared.
pub(crate) fn can_be_declared(held: &Type) -> bool {
    *held != Type::VOID && !held.any(&mut |part| matches!(part, Type::Named { storage: Storage::Unknown, .. }))
}

/// The instruction that makes the default value of a type.
pub(crate) fn zero_of(program: &Program, held: &Type) -> InstData {
    let constant = |op| InstData::new(op, &[]).with(super::instruction::Immediate::Number(0));
    match kind_of(program, held) {
        Kind::Object => InstData::new(Op::Ldnull, &[]),
        Kind::Number(number) if widened(number) == Primitive::Int32 => constant(Op::LdcI4),
        Kind::Number(number) if widened(number) == Primitive::Int64 => constant(Op::LdcI8),
        Kind::Number(Primitive::Single) => constant(Op::LdcR4),
        Kind::Number(Primitive::Double) => constant(Op::LdcR8),
        _ => InstData::new(Op::Zero, &[]),
    }
}

/// `None` if the instruction has no result, and `void` if its type cannot be told.
pub(crate) fn result_type(program: &Program, function: &Function, data: &InstData) -> Option<Type> {
    use {Op::*, Primitive as P};
    let operand = |index: usize| data.args.get(index).map_or(&Type::VOID, |&value| function.type_of(value));
    let named = || data.named_type().map_or(Type::VOID, |named| with_storage(program, named));
    let field = || data.field().map_or(Type::VOID, |field| field.field_type().unmodified().clone());
    let slot = || data.slot().map_or(Type::VOID, |slot| function.slots[slot].held.unmodified().clone());
    let address = |target: Type| Type::ByRef(Arc::new(target));
    let system = |name| program.core_type("System", name, Storage::Value).unwrap_or(Type::VOID);
    let inner = || match operand(0) {
        Type::ByRef(inner) | Type::Vector(inner) => Some(inner.unmodified()),
        _ => None,
    };
    // The array or address may say what a bare token does not.
    let stated = || inner().filter(|&inner| Some(inner) == data.named_type()).cloned().unwrap_or_else(named);
    Some(match data.op {
        _ if data.prefixes.tail => return None,
        Call | Callvirt | Calli => {
            let result = match data.reference()? {
                Ref::Method(method) => method.signature.result.unmodified().substitute(method.generics()),
                Ref::Signature(signature) => signature.result.unmodified().clone(),
                _ => return None,
            };
            return (result != Type::VOID).then_some(result);
        }
        Newobj => with_storage(program, &data.method()?.owner),
        Ldloc => slot(),
        Ldloca => address(slot()),
        Ldfld | Ldsfld => field(),
        // The address of a field of what a pointer points at is a pointer.
        Ldflda if matches!(kind_of(program, operand(0)), Kind::Number(_)) => Type::Primitive(P::IntPtr),
        Ldflda | Ldsflda => address(field()),
        Ldnull | Box => Type::OBJECT,
        Castclass => {
            Some(named().stored_as(Storage::Class)).filter(|it| it.is_reference() == Some(true)).unwrap_or(Type::OBJECT)
        }
        Isinst => Some(named()).filter(|class| class.is_reference() == Some(true)).unwrap_or(Type::OBJECT),
        LdindRef | LdelemRef => {
            inner().filter(|held| held.is_reference() == Some(true)).cloned().unwrap_or(Type::OBJECT)
        }
        Ldobj | Ldelem => stated(),
        Ldelema => address(stated()),
        UnboxAny => named(),
        Unbox | Refanyval => address(named()),
        Newarr => Type::Vector(Arc::new(named())),
        Ldtoken if data.field().is_some() => system("RuntimeFieldHandle"),
        Ldtoken if data.method().is_some() => system("RuntimeMethodHandle"),
        Ldtoken | Refanytype => system("RuntimeTypeHandle"),
        Arglist => system("RuntimeArgumentHandle"),
        Shl | Shr | ShrUn | Neg | Not | Ckfinite => arithmetic(program, data.op, operand(0), operand(0)),
        Add | Sub | Mul | Div | DivUn | Rem | RemUn | And | Or | Xor | AddOvf | AddOvfUn | MulOvf | MulOvfUn
        | SubOvf | SubOvfUn => arithmetic(program, data.op, operand(0), operand(1)),
        Zero => Type::VOID,
        op => Type::Primitive(fixed_result(op)?),
    })
}

/// A bare token does not say whether it names a class, but the base class library's metadata may be at hand.
fn with_storage(program: &Program, named: &Type) -> Type {
    match named {
        Type::Named { storage: Storage::Unknown, .. } => match program.definition(named) {
            Some(id) => named.stored_as(if program.is_value_type(id) { Storage::Value } else { Storage::Class }),
            None => named.clone(),
        },
        _ => named.clone(),
    }
}

fn fixed_result(op: Op) -> Option<Primitive> {
    use {Op::*, Primitive as P};
    Some(match op {
        Ceq | Cgt | CgtUn | Clt | CltUn => P::Boolean,
        LdindI1 | LdelemI1 | ConvI1 | ConvOvfI1 | ConvOvfI1Un => P::SByte,
        LdindU1 | LdelemU1 | ConvU1 | ConvOvfU1 | ConvOvfU1Un => P::Byte,
        LdindI2 | LdelemI2 | ConvI2 | ConvOvfI2 | ConvOvfI2Un => P::Int16,
        LdindU2 | LdelemU2 | ConvU2 | ConvOvfU2 | ConvOvfU2Un => P::UInt16,
        LdcI4 | Sizeof | LdindI4 | LdelemI4 | ConvI4 | ConvOvfI4 | ConvOvfI4Un => P::Int32,
        LdindU4 | LdelemU4 | ConvU4 | ConvOvfU4 | ConvOvfU4Un => P::UInt32,
        LdcI8 | LdindI8 | LdelemI8 | ConvI8 | ConvOvfI8 | ConvOvfI8Un => P::Int64,
        ConvU8 | ConvOvfU8 | ConvOvfU8Un => P::UInt64,
        LdindI | LdelemI | ConvI | ConvOvfI | ConvOvfIUn | Ldftn | Ldvirtftn | Localloc => P::IntPtr,
        Ldlen | ConvU | ConvOvfU | ConvOvfUUn => P::UIntPtr,
        LdcR4 | LdindR4 | LdelemR4 | ConvR4 => P::Single,
        LdcR8 | LdindR8 | LdelemR8 | ConvR8 | ConvRUn => P::Double,
        Ldstr => P::String,
        Mkrefany => P::TypedReference,
        _ => return None,
    })
}

/// III.1.5
fn arithmetic(program: &Program, op: Op, left: &Type, right: &Type) -> Type {
    use Primitive::{Double, IntPtr};
    match (kind_of(program, left), kind_of(program, right)) {
        // These cannot leave the range of a `bool` or an enum.
        _ if matches!(op, Op::And | Op::Or | Op::Xor) && left == right => left.clone(),
        (Kind::Address, Kind::Address) => Type::Primitive(IntPtr),
        (Kind::Address, _) => left.clone(),
        (_, Kind::Address) => right.clone(),
        (Kind::Number(one), Kind::Number(other)) => {
            Type::Primitive(if matches!(widened(other), IntPtr | Double) { widened(other) } else { widened(one) })
        }
        (Kind::Number(number), Kind::Other) | (Kind::Other, Kind::Number(number)) => Type::Primitive(widened(number)),
        _ => Type::VOID,
    }
}
