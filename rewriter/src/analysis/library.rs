//! What is known of the base class library and of FSharp.Core without reading their code.

use crate::fsharp::functions::function_call;
use crate::fsharp::is_in_core;
use crate::model::{MethodRef, Primitive, Program, Storage, Type, TypeName};

/// Generic types that are no more than what they hold, by the start of their names.
const CONTAINERS: &[&str] = &[
    "Tuple`",
    "ValueTuple`",
    "KeyValuePair`",
    "Nullable`",
    "List`",
    "Queue`",
    "Stack`",
    "Span`",
    "ReadOnlySpan`",
    "ImmutableArray`",
    "FSharpList`",
    "FSharpOption`",
    "FSharpValueOption`",
    "FSharpResult`",
    "FSharpChoice`",
    "FSharpRef`",
    "ListCollector`",
    "ArrayCollector`",
];
/// Their members that only store or fetch, by the start of their names.
const STORAGE_MEMBERS: &[&str] = &["get_", "set_", "New"];
const STORAGE_METHODS: &[&str] =
    &["Some", "Cons", "Add", "Close", "Push", "Pop", "Enqueue", "Dequeue", "Slice", "MoveNext", "Dispose"];
/// Classes that hold none of a program's objects.
const PLAIN_CLASSES: &[&str] = &["StringBuilder", "Type", "CultureInfo", "Unit"];
/// The namespaces whose structs are numbers, dates, handles and enums.
const PLAIN_STRUCTS: &[&str] = &["System", "System.Numerics", "System.Globalization"];

/// Whether every program that runs at all has the type.
pub(crate) fn is_runtime_type(program: &Program, name: &TypeName) -> bool {
    program.is_in_base_library(name) || is_in_core(program, name)
}

pub(crate) fn is_runtime(program: &Program, callee: &MethodRef) -> bool {
    !callee.is_planned() && callee.owner.name().is_none_or(|name| is_runtime_type(program, name))
}

/// The name of a type of the runtime. That of an enumerator is the name of its collection.
pub(super) fn runtime_name<'a>(program: &'a Program, named: &'a Type) -> Option<&'a str> {
    match named.name().filter(|name| is_runtime_type(program, name))? {
        TypeName::External(external) => external.path.first().map(String::as_str),
        TypeName::Defined(id) => program.self_and_enclosing(*id).last().map(|id| program.type_simple_name(id)),
    }
}

pub(super) fn is_container(program: &Program, named: &Type) -> bool {
    runtime_name(program, named).is_some_and(|name| CONTAINERS.iter().any(|start| name.starts_with(start)))
}

/// Whether this is a collection or a tuple of the runtime that keeps what it was made with.
pub(crate) fn is_immutable(program: &Program, named: &Type) -> bool {
    const STARTS: &[&str] = &[
        "Tuple`",
        "ValueTuple`",
        "KeyValuePair`",
        "Nullable`",
        "ImmutableArray`",
        "FSharpList`",
        "FSharpOption`",
        "FSharpValueOption`",
        "FSharpResult`",
        "FSharpChoice`",
        "FSharpMap`",
        "FSharpSet`",
    ];
    runtime_name(program, named).is_some_and(|name| STARTS.iter().any(|start| name.starts_with(start)))
}

/// Whether a value of this type of the runtime leads to no other object that matters.
pub(super) fn is_plain(program: &Program, named: &Type) -> bool {
    let is_plain_struct = matches!(named.name(), Some(TypeName::External(external))
        if external.in_base_library && PLAIN_STRUCTS.contains(&external.namespace.as_str()))
        && named.is_reference() == Some(false)
        && named.arguments().is_empty();
    is_plain_struct || runtime_name(program, named).is_some_and(|name| PLAIN_CLASSES.contains(&name))
}

/// Whether a value gives the runtime no way into the program's code.
fn is_inert_value(program: &Program, value: &Type) -> bool {
    !value.any(&mut |part| match part {
        Type::Primitive(primitive) => *primitive == Primitive::Object,
        Type::Named { .. } => !is_plain(program, part) && !is_container(program, part),
        Type::TypeParameter(_) | Type::MethodParameter(_) | Type::FunctionPointer(_) => true,
        _ => false,
    })
}

fn only_stores(program: &Program, owner: &Type, callee: &MethodRef) -> bool {
    let name = &*callee.name;
    // A collection that is made from a sequence walks it.
    let is_given_items =
        || callee.signature.parameters.iter().all(|it| it.name().is_none() || is_container(program, it));
    match (owner, name) {
        (Type::Primitive(Primitive::Object), _) => matches!(name, ".ctor" | "GetType" | "ReferenceEquals"),
        (Type::Array(..), _) => true,
        _ if is_container(program, owner) => {
            STORAGE_MEMBERS.iter().any(|start| name.starts_with(start))
                || STORAGE_METHODS.contains(&name)
                || name == "GetEnumerator"
                || (name == ".ctor" && is_given_items())
        }
        _ => match runtime_name(program, owner) {
            Some("GC") => name == "KeepAlive",
            Some("Array") => matches!(name, "Empty" | "Copy"),
            Some("FSharpFunc`2" | "OptimizedClosures" | "FSharpTypeFunc") => name == ".ctor" || name == "Adapt",
            Some("ArrayModule") => matches!(name, "ZeroCreate" | "Create" | "Length"),
            Some("ListModule") => matches!(name, "Length" | "Reverse" | "IsEmpty"),
            _ => false,
        },
    }
}

/// Whether the call is to the runtime, and runs none of the program's code. `constraint` is that of its prefix.
pub(crate) fn is_inert(program: &Program, callee: &MethodRef, constraint: Option<&Type>) -> bool {
    let owner = constraint.unwrap_or(&callee.owner);
    let is_given_nothing = || {
        let is_made = &*callee.name == ".ctor";
        // The token of a struct's method does not say that it is one.
        let this = || owner.stored_as(if constraint.is_some() { Storage::Value } else { storage_of(owner) });
        (!callee.signature.has_this || is_made || is_inert_value(program, &this()))
            && owner.arguments().iter().chain(&*callee.arguments).all(|given| is_inert_value(program, given))
            && callee.signature.parameters.iter().all(|it| is_inert_value(program, &it.substitute(callee.generics())))
    };
    is_runtime(program, callee) && (only_stores(program, owner, callee) || is_given_nothing())
}

fn storage_of(owner: &Type) -> Storage {
    const STRUCTS: &[&str] = &["Decimal", "DateTime", "DateTimeOffset", "TimeSpan", "Guid", "BigInteger"];
    let is_struct = matches!(owner.name(), Some(TypeName::External(it)) if STRUCTS.contains(&it.path[0].as_str()));
    if is_struct { Storage::Value } else { Storage::Class }
}

/// Whether inlining this method of the runtime adds nothing to a frame.
pub(crate) fn brings_no_frame(program: &Program, callee: &MethodRef) -> bool {
    let is_scalar = |value: &Type| matches!(value, Type::Primitive(_));
    let is_light = match &callee.owner {
        Type::Primitive(Primitive::String) => {
            matches!(&*callee.name, "get_Length" | "get_Chars" | "op_Equality" | "op_Inequality" | "IsNullOrEmpty")
                || (&*callee.name == "Equals" && callee.signature.argument_count() == 2)
        }
        Type::Primitive(Primitive::Char) => callee.name.starts_with("Is"),
        owner => {
            (matches!(runtime_name(program, owner), Some("Math" | "MathF")) && callee.signature.types().all(is_scalar))
                || (runtime_name(program, owner) == Some("Type") && !callee.signature.has_this)
                || (owner.is_reference() != Some(false)
                    && &*callee.name != "GetEnumerator"
                    && only_stores(program, owner, callee))
        }
    };
    // `InvokeFast` holds a `tail.`.
    is_runtime(program, callee) && (is_light || function_call(program, callee).is_some())
}

/// Whether the result depends on who called the caller.
pub(crate) fn looks_up_the_stack(program: &Program, callee: &MethodRef) -> bool {
    match runtime_name(program, &callee.owner) {
        Some("Assembly") => &*callee.name == "GetCallingAssembly",
        Some("StackTrace" | "StackFrame") => &*callee.name == ".ctor",
        _ => false,
    }
}
