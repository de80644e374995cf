//! What code may do besides giving a value, and so whether two pieces may change places.

use super::copying::{check_copyable, runs_initializer};
pub(crate) use super::effect_set::Effects;
use super::objects::{FieldAccess, Shape, is_tuple};
use super::world::World;
use crate::fsharp::core_name;
use crate::fsharp::functions::arity_of;
use crate::il::Op;
use crate::ir::{Def, Function, Graph, Inst, Kind, Value, kind_of};
use crate::model::{MethodId, MethodRef, Primitive, Program, Type};

pub(crate) fn of_function(world: &World<'_>, function: &Function, depth: u8) -> Effects {
    let graph = Graph::of(function);
    let own =
        if function.blocks().any(|block| graph.is_loop_header(block)) { Effects::LOOPS } else { Effects::empty() };
    function
        .all_insts()
        .fold(own, |all, inst| if all.is_all() { all } else { all | of_inst(world, function, inst, depth) })
}

pub(crate) fn of_inst(world: &World<'_>, function: &Function, inst: Inst, depth: u8) -> Effects {
    use Op::*;
    let (program, data) = (world.program, &function[inst]);
    let is_local = || is_own_memory(program, function, data.args[0]);
    match data.op {
        _ if data.prefixes.volatile => Effects::all(),
        _ if data.is_constant() || Shape::of(program, data).is_some() => Effects::empty(),
        Ldloca | Try | Endfinally => Effects::empty(),
        Ldloc | Stloc | Ret | Br | Switch | Brtrue | Brfalse | Beq | BneUn | Bge | Bgt | Ble | Blt | BgeUn | BgtUn
        | BleUn | BltUn => Effects::empty(),
        Add | Sub | Mul | And | Or | Xor | Shl | Shr | ShrUn | Neg | Not | Ceq | Cgt | CgtUn | Clt | CltUn | Box
        | Isinst | Sizeof => Effects::empty(),
        ConvI1 | ConvI2 | ConvI4 | ConvI8 | ConvU1 | ConvU2 | ConvU4 | ConvU8 | ConvI | ConvU | ConvR4 | ConvR8
        | ConvRUn => Effects::empty(),
        Div | DivUn | Rem | RemUn => {
            let is_float = matches!(
                kind_of(program, function.type_of(data.args[0])),
                Kind::Number(Primitive::Single | Primitive::Double)
            );
            if is_float || is_safe_divisor(function, data.args[1]) { Effects::empty() } else { Effects::THROWS }
        }
        Ldfld | Ldflda | Ldobj | Stfld | Stobj | Initobj if is_local() => Effects::empty(),
        Ldfld if is_own_capture(program, function, inst) => Effects::empty(),
        Throw | Ldlen | Castclass | UnboxAny | Newarr | Ckfinite => Effects::THROWS,
        op if op.name().contains(".ovf") => Effects::THROWS,
        op if ["ldelem", "ldind", "ldfld", "ldobj"].iter().any(|read| op.name().starts_with(read)) => {
            Effects::THROWS | Effects::READS
        }
        Ldsfld => {
            let owner = data.field().and_then(|field| field.definition).map(|id| program.field_owner(id));
            let is_plain = owner.is_some_and(|owner| owner.is_in_main() && program.type_initializer(owner).is_none());
            if is_plain { Effects::READS } else { Effects::all() }
        }
        Call | Callvirt | Newobj => of_call(world, function, inst, depth).unwrap_or(Effects::all()),
        _ => Effects::all(),
    }
}

fn is_safe_divisor(function: &Function, divisor: Value) -> bool {
    match function.producer(divisor).map(|inst| &function[inst]) {
        Some(widening) if widening.op == Op::ConvI8 => is_safe_divisor(function, widening.args[0]),
        _ => function.integer(divisor).is_some_and(|number| number > 0),
    }
}

/// Whether this is a struct, or the address of a part of a variable.
fn is_own_memory(program: &Program, function: &Function, value: Value) -> bool {
    match function.maker(value).map(|inst| &function[inst]) {
        Some(data) if data.op == Op::Ldloca => true,
        Some(data) if data.op == Op::Ldflda => is_own_memory(program, function, data.args[0]),
        _ => {
            function.type_of(value).is_reference() == Some(false)
                && kind_of(program, function.type_of(value)) == Kind::Other
        }
    }
}

fn is_own_capture(program: &Program, function: &Function, read: Inst) -> bool {
    let class = function[read]
        .field()
        .and_then(|field| field.owner.defined())
        .filter(|&id| program.type_simple_name(id).contains('@'));
    let is_closure = class.and_then(|class| arity_of(program, program.base(class)?.name()?)).is_some();
    is_closure && function.def(function.source(function[read].args[0])) == Def::Parameter(function.entry(), 0)
}

fn of_call(world: &World<'_>, function: &Function, call: Inst, depth: u8) -> Option<Effects> {
    let (program, data) = (world.program, &function[call]);
    let named = data.method().filter(|_| data.prefixes.constrained.is_none())?;
    if FieldAccess::of(program, data).is_some_and(|access| !access.is_write) {
        let is_local = is_own_memory(program, function, data.args[0]);
        let reads = if is_tuple(program, &named.owner) { Effects::empty() } else { Effects::READS };
        return Some(if is_local { Effects::empty() } else { Effects::THROWS | reads });
    }
    let is_invariant = |&value: &Value| {
        function.maker(value).and_then(|it| function[it].callee()).is_some_and(|it| &*it.name == "get_InvariantCulture")
    };
    if let Some(known) = of_library(program, named, data.args.last().is_some_and(is_invariant)) {
        return Some(known);
    }
    let callee = world.callee(function, call).filter(|callee| callee.owner.is_reference() != Some(false))?;
    let effects = of_method(world, callee.definition?, depth);
    Some(if data.op == Op::Callvirt && world.closure(function, data.args[0]).is_none() {
        effects | Effects::THROWS
    } else {
        effects
    })
}

fn of_library(program: &Program, method: &MethodRef, is_given_invariant_culture: bool) -> Option<Effects> {
    const TOTAL: &[&str] = &["Sqrt", "Sin", "Cos", "Tan", "Exp", "Log", "Pow", "Floor", "Ceiling", "Min", "Max"];
    const IMPURE: &[&str] = &["get_Now", "get_UtcNow", "get_Today", "Intern", "IsInterned"];
    let (name, signature) = (&*method.name, &method.signature);
    let is_value = |held: &Type| match held {
        Type::Primitive(primitive) => {
            !matches!(primitive, Primitive::Object | Primitive::Void | Primitive::IntPtr | Primitive::UIntPtr)
        }
        _ => matches!(
            program.library_name(held, "System"),
            Some("Decimal" | "DateTime" | "TimeSpan" | "StringComparison")
        ),
    };
    let given = &signature.parameters[..signature.parameters.len().saturating_sub(is_given_invariant_culture.into())];
    let is_math = matches!(program.library_name(&method.owner, "System"), Some("Math" | "MathF"));
    let is_exception =
        name == ".ctor" && program.library_name(&method.owner, "System").is_some_and(|it| it.ends_with("Exception"));
    if (is_math || is_exception || is_value(&method.owner)) && given.iter().all(is_value) && !IMPURE.contains(&name) {
        let is_of_strings = method.owner == Type::STRING
            && !signature.has_this
            && matches!(name, "Equals" | "CompareOrdinal" | "IsNullOrEmpty");
        let is_total = (is_math && TOTAL.contains(&name)) || (is_of_strings && signature.parameters.len() < 3);
        return Some(if is_total { Effects::empty() } else { Effects::THROWS | Effects::READS });
    }
    match (core_name(program, &method.owner).or(program.library_name(&method.owner, "System.Globalization"))?, name) {
        ("FSharpList`1", "Cons" | "get_Empty")
        | ("CultureInfo", "get_InvariantCulture")
        | ("Operators", "FailWith") => Some(Effects::empty()),
        ("FSharpList`1", _) if name.starts_with("get_") => Some(Effects::THROWS),
        ("Operators", "Fst" | "Snd") | ("ListModule" | "ArrayModule", "Length") => Some(Effects::THROWS),
        ("ErrorStrings", _) => Some(Effects::READS),
        _ => None,
    }
}

pub(crate) fn of_method(world: &World<'_>, id: MethodId, depth: u8) -> Effects {
    let work_out = || {
        let function = world.read(id).filter(|_| depth > 0 && !runs_initializer(world.program, id))?;
        check_copyable(world.program, id, &world.program.code(id).ok()??).ok()?;
        Some(of_function(world, &function, depth - 1))
    };
    world.effects.get((id, depth), || work_out().unwrap_or(Effects::all()))
}
