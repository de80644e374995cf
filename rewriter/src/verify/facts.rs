//! What several checks ask of a program's types.

use crate::metadata::cursor::Cursor;
use crate::metadata::flags::Access;
use crate::metadata::{Table, Token, col};
use crate::model::{MethodId, MethodRef, ModuleId, Program, Type, TypeId};

const FSHARP_CORE: &str = "Microsoft.FSharp.Core";
const LDNULL_THROW: [u8; 2] = [0x14, 0x7a];

/// Whether code of an assembly that is no friend can use what has this access.
pub(super) fn is_outward(access: Access) -> bool {
    matches!(access, Access::Public | Access::Family | Access::FamilyOrAssembly)
}

/// Whether an assembly that is no friend can name the type.
pub(super) fn is_exported(program: &Program, class: TypeId) -> bool {
    program.self_and_enclosing(class).all(|class| is_outward(program.type_flags(class).access()))
}

/// The first argument, a string, of each attribute of this name on the assembly.
fn assembly_attributes<'a>(program: &'a Program, module: ModuleId, name: &str) -> Vec<&'a str> {
    use col::custom_attribute::{PARENT, VALUE};
    let metadata = program.metadata(module);
    let rows = metadata.rows(Table::CustomAttribute).filter(|&row| {
        metadata.token(PARENT, row) == Token::new(Table::Assembly, 1) && program.attribute_name(module, row) == name
    });
    let text = |row| {
        let mut arguments = Cursor::new(metadata.blob(VALUE, row).get(2..)?);
        let length = arguments.compressed().ok()?;
        str::from_utf8(arguments.take(length as usize).ok()?).ok()
    };
    rows.filter_map(text).collect()
}

/// The simple names of the assemblies that may use a module's internals.
pub(super) fn friends(program: &Program, module: ModuleId) -> Vec<&str> {
    let names = assembly_attributes(program, module, "InternalsVisibleToAttribute").into_iter();
    names.map(|name| name.split(',').next().unwrap_or(name).trim()).collect()
}

/// How many arguments `Invoke` takes at once, if this is one of the `FSharpFunc` classes; 0 for `FSharpTypeFunc`.
pub(super) fn function_arity(program: &Program, class: &Type) -> Option<usize> {
    const OPTIMIZED: [&str; 4] = ["FSharpFunc`3", "FSharpFunc`4", "FSharpFunc`5", "FSharpFunc`6"];
    let name = class.name()?;
    let of_top_level =
        ["FSharpTypeFunc", "FSharpFunc`2"].iter().position(|it| program.is_named(name, FSHARP_CORE, &[it]));
    if of_top_level.is_some() {
        return of_top_level;
    }
    OPTIMIZED
        .iter()
        .position(|inner| program.is_named(name, FSHARP_CORE, &["OptimizedClosures", inner]))
        .map(|at| at + 2)
}

/// A class that the compiler made for a function, which is no part of the API.
pub(super) fn is_closure_class(program: &Program, class: TypeId) -> bool {
    let is_closure_base = |base: Type| {
        function_arity(program, &base).is_some()
            || base == Type::OBJECT && program.methods(class).any(|id| program.method_name(id) == "DirectInvoke")
    };
    !is_exported(program, class) && program.base(class).is_some_and(is_closure_base)
}

/// How many arguments a call of this method applies a function value to; 0 for `Specialize`.
pub(super) fn applied_arguments(program: &Program, method: &MethodRef) -> Option<usize> {
    let parameters = method.signature.parameters.len();
    let count = match &*method.name {
        "Invoke" | "Specialize" => parameters,
        "InvokeFast" => parameters.checked_sub(1)?,
        _ => return None,
    };
    function_arity(program, &method.owner).map(|_| count)
}

/// Whether the body is `ldnull; throw`, which is what a rewrite leaves of a method that nothing calls any more.
pub(super) fn is_emptied(program: &Program, id: MethodId) -> bool {
    let body = program.raw_body(id).ok().flatten();
    body.is_some_and(|body| body.code == LDNULL_THROW)
}
