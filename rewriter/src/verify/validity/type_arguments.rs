//! Types that the runtime refuses as type arguments (II.9.4). The F# compiler lets some through.

use crate::model::{Primitive, Program, Type};

/// What is wrong with the first such argument anywhere inside the type.
pub(super) fn unfit_argument(program: &Program, whole: &Type) -> Option<String> {
    let mut problem = None;
    whole.any(&mut |part| {
        problem = unfit_among(program, part.arguments());
        problem.is_some()
    });
    problem
}

/// The same for the arguments of one method or type, without looking inside them.
pub(super) fn unfit_among(program: &Program, arguments: &[Type]) -> Option<String> {
    let is_unfit = |argument: &&Type| match argument.unmodified() {
        Type::Primitive(primitive) => matches!(primitive, Primitive::Void | Primitive::TypedReference),
        other => matches!(other, Type::Pointer(_) | Type::FunctionPointer(_) | Type::ByRef(_)),
    };
    arguments.iter().find(is_unfit).map(|argument| format!("{} cannot be a type argument", program.show_type(argument)))
}
