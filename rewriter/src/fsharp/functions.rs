//! The contracts of FSharp.Core's function types.

use super::names::CoreType;
use crate::model::{MethodRef, Program, Type, TypeName};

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
    CoreType::in_core(path).is_named_by(program, name).then_some(arity)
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

/// The types that a curried function takes for `count` arguments, and then what it gives.
pub(crate) fn curried(program: &Program, function: &Type, count: usize) -> Option<Vec<Type>> {
    let (mut types, mut rest) = (Vec::new(), function);
    for _ in 0..count {
        let [taken, given] = rest.arguments() else { return None };
        CoreType::FUNCTION.is(program, rest).then(|| types.push(taken.clone()))?;
        rest = given;
    }
    types.push(rest.clone());
    Some(types)
}

/// `Invoke` or `InvokeFast`, for a function that takes and gives these types.
pub(crate) fn applier(program: &Program, types: &[Type]) -> Option<MethodRef> {
    match types {
        [_, _] => CoreType::FUNCTION.member(program, types, "Invoke", 1),
        _ => CoreType::FUNCTION.method(program, types.get(..2)?, "InvokeFast", &types[2..], |_| true),
    }
}

/// The `Invoke` of the class of closures that take all these types but the last at once.
pub(crate) fn taking_at_once(program: &Program, types: &[Type]) -> Option<MethodRef> {
    let class = format!("FSharpFunc`{}", types.len());
    CoreType::in_core(&["OptimizedClosures", &class]).member(program, types, "Invoke", types.len().checked_sub(1)?)
}
