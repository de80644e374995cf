//! The contracts of FSharp.Core's function types. They are known by name, and using them relies on no body.

use crate::model::{MethodRef, Program, Type, TypeName};

const NAMESPACE: &str = "Microsoft.FSharp.Core";

/// What a call into one of the function types does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FunctionCall {
    /// The virtual `Invoke` that takes this many arguments.
    Invoke(usize),
    /// Applies its first argument to this many more, at once if the closure takes exactly that many.
    InvokeFast(usize),
    /// Gives a closure that takes this many arguments at once: its argument itself, if that already does.
    Adapt(usize),
    /// `FSharpTypeFunc.Specialize`
    Specialize,
}

fn is_core_type(program: &Program, name: &TypeName, namespace: &str, path: &[&str]) -> bool {
    program.is_named(name, namespace, path) && program.home_of(name) == "FSharp.Core"
}

/// How many arguments a subclass of this type takes at once; 0 for `FSharpTypeFunc`.
pub(crate) fn arity_of(program: &Program, name: &TypeName) -> Option<usize> {
    let simple_name = match name {
        TypeName::Defined(id) => program.type_simple_name(*id),
        TypeName::External(external) => external.path.last()?,
    };
    let (arity, path): (usize, &[&str]) = match simple_name.strip_prefix("FSharp")? {
        "TypeFunc" => (0, &[simple_name]),
        "Func`2" => (1, &[simple_name]),
        "Func`3" => (2, &["OptimizedClosures", simple_name]),
        "Func`4" => (3, &["OptimizedClosures", simple_name]),
        "Func`5" => (4, &["OptimizedClosures", simple_name]),
        "Func`6" => (5, &["OptimizedClosures", simple_name]),
        _ => return None,
    };
    is_core_type(program, name, NAMESPACE, path).then_some(arity)
}

pub(crate) fn function_call(program: &Program, method: &MethodRef) -> Option<FunctionCall> {
    if !matches!(&*method.name, "Invoke" | "InvokeFast" | "Adapt" | "Specialize") {
        return None;
    }
    let arity = arity_of(program, method.owner.name()?)?;
    match (&*method.name, method.signature.has_this, method.signature.parameters.len()) {
        ("Invoke", true, count) if count == arity && arity > 0 => Some(FunctionCall::Invoke(count)),
        ("InvokeFast", false, count @ 3..=6) if arity == 1 => Some(FunctionCall::InvokeFast(count - 1)),
        ("Adapt", false, 1) if arity > 1 => Some(FunctionCall::Adapt(arity)),
        ("Specialize", true, 0) if arity == 0 => Some(FunctionCall::Specialize),
        _ => None,
    }
}

pub(crate) fn is_fsharp_list(program: &Program, candidate: &Type) -> bool {
    candidate.name().is_some_and(|name| is_core_type(program, name, "Microsoft.FSharp.Collections", &["FSharpList`1"]))
}
