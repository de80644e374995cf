//! Puts tests in front of a method's body, each with an answer that is returned if it holds.

use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Op, Splice};
use crate::metadata::Token;
use crate::model::{Code, Instr, MethodId, MethodRef, Primitive, Program, Signature, Storage, Type};
use crate::rules::{Book, Edit};
use crate::{Pass, Reason};

/// The first type parameter of the method.
pub(super) const T: Type = Type::MethodParameter(0);

/// Straight code, all of it.
pub(super) struct Case {
    /// Each leaves a value, which must be neither zero nor null.
    pub conditions: Vec<Vec<Instr>>,
    pub answer: Vec<Instr>,
}

/// `cases` may add locals. The old body stays whole, for whatever no case takes.
pub(super) fn add(
    book: &mut Book<'_>,
    method: MethodId,
    reason: Reason,
    cases: impl FnOnce(&mut Code) -> Vec<Case>,
) -> Result<()> {
    let Some(mut code) = book.program().code(method)? else { return Ok(()) };
    let mut prologue = Vec::new();
    for Case { conditions, answer } in cases(&mut code) {
        let next = prologue.len() + conditions.iter().chain([&answer]).map(|part| part.len() + 1).sum::<usize>();
        for condition in conditions {
            prologue.extend(condition);
            prologue.push(Instr::branch(Op::Brfalse, Splice::<Token>::inner(next)));
        }
        prologue.extend(answer);
        prologue.push(Instr::plain(Op::Ret));
    }
    let mut splice = Splice::new();
    splice.prepend(prologue);
    splice.apply(&mut code);
    book.propose(vec![Edit::of_method(Pass::FastPaths, method, code, [Finding::new(reason, Site::Method(method))])])
}

/// Writes comparisons of `Type` objects, in the shapes that the JIT does without making one.
pub(super) struct TypeTests {
    get_type: Instr,
    from_handle: Instr,
    equality: Instr,
}

impl TypeTests {
    pub fn new(program: &Program) -> Option<Self> {
        let class = program.core_type("System", "Type", Storage::Class)?;
        let handle = program.core_type("System", "RuntimeTypeHandle", Storage::Value)?;
        let call = |name, parameters, result| {
            Instr::on_method(Op::Call, MethodRef::named(class.clone(), name, Signature::of_static(parameters, result)))
        };
        Some(Self {
            get_type: Instr::on_method(Op::Callvirt, program.object_get_type()?),
            from_handle: call("GetTypeFromHandle", vec![handle], class.clone()),
            equality: call("op_Equality", vec![class.clone(); 2], Type::Primitive(Primitive::Boolean)),
        })
    }

    /// `typeof(T) == typeof(expected)`
    pub fn parameter_is(&self, expected: Type) -> Vec<Instr> {
        self.compare([Instr::on_type(Op::Ldtoken, T), self.from_handle.clone()], expected)
    }

    /// `argument.GetType() == typeof(expected)`
    pub fn argument_is_exactly(&self, argument: u16, expected: Type) -> Vec<Instr> {
        self.compare([Instr::on_variable(Op::Ldarg, argument), self.get_type.clone()], expected)
    }

    fn compare(&self, found: [Instr; 2], expected: Type) -> Vec<Instr> {
        [&found[..], &[Instr::on_type(Op::Ldtoken, expected), self.from_handle.clone(), self.equality.clone()]].concat()
    }
}
