//! A comparison of a `'T` first tests for the structs that it is likely to be.
//!
//! The JIT compiles generic code once for each struct, and keeps only the test that holds.

use super::kit::Kit;
use super::questions::Asking;
use crate::analysis::structure::{Reach, Structure};
use crate::fsharp::comparison::Question;
use crate::il::Op;
use crate::ir::{Builder, Value};
use crate::metadata::flags::ImplFlags;
use crate::metadata::{Table, Token};
use crate::model::{MethodRef, ModuleId, Primitive, Program, Storage, Type};

const T: Type = Type::MethodParameter(0);
const MAX_LIKELY: usize = 20;

/// The structs that the assembly gives its own generic code, and for a library those that anyone may give it.
pub(super) fn likely_structs(program: &Program) -> Vec<Type> {
    use Primitive::*;
    let (main, mut found) = (program.main(), Vec::new());
    if main.image.entry_point() == 0 {
        found.extend([Int32, Int64, Double, Single, Char, Byte, UInt32, UInt64].map(Type::Primitive));
        let framework = ["Decimal", "DateTime", "TimeSpan", "Guid"];
        found.extend(framework.into_iter().filter_map(|name| program.core_type("System", name, Storage::Value)));
    }
    let specs = [Table::MethodSpec, Table::TypeSpec]
        .map(|table| main.metadata.rows(table).map(move |row| Token::new(table, row)));
    for token in specs.into_iter().flatten().filter(|&token| program.own_type_in(token).is_some()) {
        let given = match token.table() {
            Some(Table::MethodSpec) => program.resolve_method(ModuleId::MAIN, token).map(|it| it.arguments.to_vec()),
            _ => program.resolve_type(ModuleId::MAIN, token).map(|it| it.arguments().to_vec()),
        };
        for given in given.unwrap_or_default() {
            if found.len() < MAX_LIKELY && !found.contains(&given) && is_worth_a_test(program, &given) {
                found.push(given);
            }
        }
    }
    found
}

/// Every test loads its type, so that must need no other assembly.
fn is_worth_a_test(program: &Program, given: &Type) -> bool {
    let is_at_home =
        |reach: Reach| !reach.is_recursive && reach.unread.is_none() && reach.declared.iter().all(|id| id.is_in_main());
    let is_foreign = |part: &Type| {
        matches!(Structure::of(program, part), Some(Structure::Enum(_)))
            && part.defined().is_some_and(|id| !id.is_in_main())
    };
    given.is_reference() == Some(false)
        && !given.any(&mut |part| is_foreign(part))
        && Reach::of(program, given).is_some_and(is_at_home)
        && program.can_name_type(None, given)
}

/// With `is_tail`, it leaves no frame while FSharp.Core answers.
pub(super) fn helper(
    kit: &mut Kit,
    program: &Program,
    asking: &Asking,
    likely: &[Type],
    is_tail: bool,
) -> Option<MethodRef> {
    let mut open = asking.clone();
    (open.subject, open.callee) =
        (T, asking.callee.with_generics(asking.callee.owner.clone(), [T].into_iter().collect()));
    let (parameters, result, name) = (open.callee.argument_types(), open.callee.result_type(), asking.question.name());
    let by_tests = |kit: &mut Kit, b: &mut Builder<'_>, given: &[Value]| {
        let general = b.block();
        for candidate in likely {
            let Some(known) = for_struct(kit, program, open.question, candidate) else { continue };
            let is_candidate = is_same_type(b, &T, candidate)?;
            b.when(Op::Brtrue, &[is_candidate], |b| {
                let minds_nan = Reach::of(program, candidate)?.may_meet_nan();
                let cast = |value: Value, b: &mut Builder<'_>| {
                    let boxed = b.on_type(Op::Box, T, &[value]);
                    b.on_type(Op::UnboxAny, candidate.clone(), &[boxed])
                };
                let values: Vec<Value> =
                    open.values(b, given, general, minds_nan)?.into_iter().map(|it| cast(it, b)).collect();
                let answer = b.get(&known, &values);
                b.ret(Some(answer));
                Some(())
            })?;
        }
        b.continue_in(general);
        open.ask_as_before(b, given, is_tail);
        Some(())
    };
    let inlined = ImplFlags::AGGRESSIVE_INLINING;
    let helper = if is_tail {
        kit.helper(program, (&format!("{name}Last"), ImplFlags::empty()), &parameters, &result, by_tests)
    } else {
        // Until it is optimised, the frame with the tests is large. A class, which may be recursive, never meets it.
        kit.helper(program, (name, inlined), &parameters, &result, |kit, b, given| {
            let of_struct = kit.helper(program, (&format!("{name}Struct"), inlined), &parameters, &result, by_tests)?;
            let zero = b.zero(&T);
            let boxed = b.on_type(Op::Box, T, &[zero]);
            b.when(Op::Brfalse, &[boxed], |b| open.ask_as_before(b, given, false));
            let answer = b.get(&of_struct, given);
            b.ret(Some(answer));
            Some(())
        })
    }?;
    Some(helper.with_generics(helper.owner.clone(), asking.callee.arguments.clone()))
}

fn for_struct(kit: &mut Kit, program: &Program, question: Question, candidate: &Type) -> Option<MethodRef> {
    let asking = Asking::of(program, &question.intrinsic(program, candidate)?)?;
    asking.helper(kit, program, &Reach::of(program, candidate)?).ok()
}

pub(super) fn type_object(b: &mut Builder<'_>, of: &Type) -> Option<Value> {
    let class = b.program.core_type("System", "Type", Storage::Class)?;
    let handle = b.program.core_type("System", "RuntimeTypeHandle", Storage::Value)?;
    let token = b.on_type(Op::Ldtoken, of.clone(), &[]);
    Some(b.get(&MethodRef::of_static(&class, "GetTypeFromHandle", &[handle], class.clone()), &[token]))
}

fn is_same_type(b: &mut Builder<'_>, one: &Type, other: &Type) -> Option<Value> {
    let (class, both) =
        (b.program.core_type("System", "Type", Storage::Class)?, [type_object(b, one)?, type_object(b, other)?]);
    Some(b.get(&MethodRef::of_static(&class, "op_Equality", &[class.clone(), class.clone()], Type::BOOLEAN), &both))
}
