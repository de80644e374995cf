//! A function value for a format that has not all its arguments yet, as in `List.map (sprintf "%d")`.
//!
//! It is a delegate, closed over a tuple of what has been given, which FSharp.Core makes a function of.

use super::printer::add_method;
use super::site::{Piece, Site};
use crate::fsharp::CoreType;
use crate::fsharp::formats::Ending;
use crate::il::Op;
use crate::ir::{Builder, InstData, Value};
use crate::model::{MethodRef, Primitive, Program, Ref, Storage, Type};
use crate::transform::applications::function_type;
use crate::transform::new_methods::NewMethods;

const MAX_TUPLE: usize = 7;

/// The method that makes it, from the site's leading values and the first `given` arguments.
pub(super) fn maker(
    program: &Program,
    new_methods: &mut NewMethods,
    site: &Site,
    printer: &MethodRef,
    given: usize,
) -> Option<MethodRef> {
    // A continuation is tail-called, and a delegate may not pass that on. A callback may recur as deeply.
    let calls_back =
        site.print.ending == Ending::Continue || site.pieces.iter().any(|it| matches!(it, Piece::Callback(_)));
    let (held, later) = printer.signature.parameters.split_at(site.leading.len() + given);
    if calls_back || held.len() > MAX_TUPLE {
        return None;
    }
    let generic = |name: &str, types: &[Type]| {
        Some(program.core_type("System", &format!("{name}`{}", types.len()), Storage::Class)?.with_arguments(types))
    };
    let types = [later, std::slice::from_ref(&site.result)].concat();
    let convert = CoreType::in_core(&["FuncConvert"]).method(program, &[], "FromFunc", &types, |_| true)?;
    let (delegate, tuple) = (generic("Func", &types)?, generic("Tuple", held)?);
    let items: Vec<Type> = (0..held.len() as u32).map(Type::TypeParameter).collect();
    let target = match held {
        [] => printer.clone(),
        _ => {
            let parameters = [std::slice::from_ref(&tuple), later].concat();
            add_method(program, new_methods, "apply", &parameters, &site.result, |b, arguments| {
                let unpacked: Vec<Value> =
                    (0..held.len() as u32).map(|index| b.tuple_item(&tuple, arguments[0], index)).collect();
                let result = b.get(printer, &[&unpacked, &arguments[1..]].concat());
                b.ret(Some(result));
                Some(())
            })?
        }
    };
    add_method(
        program,
        new_methods,
        "function",
        held,
        &function_type(program, &types)?,
        |b: &mut Builder<'_>, given| {
            let construct = |class, parameters: &[Type]| MethodRef::of_instance(class, ".ctor", parameters, Type::VOID);
            let state = if given.is_empty() { b.null() } else { b.get(&construct(&tuple, &items), given) };
            let code = b.value(InstData::new(Op::Ldftn, &[]).naming(Ref::Method(target.into())));
            let made =
                b.get(&construct(&delegate, &[Type::OBJECT, Type::Primitive(Primitive::IntPtr)]), &[state, code]);
            let function = b.get(&convert, &[made]);
            b.ret(Some(function));
            Some(())
        },
    )
}
