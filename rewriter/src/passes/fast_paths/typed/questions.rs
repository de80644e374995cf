//! The helper that takes the place of one generic comparison or hash, or of a member that boxes to do the same.

use super::kit::Kit;
use super::{hash, order};
use crate::Reason;
use crate::analysis::structure::{Reach, Structure};
use crate::fsharp::comparison::{Question, Relation, comparer};
use crate::il::Op;
use crate::ir::{Builder, Value};
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodRef, Program, Type};
use crate::reason::require;

/// A call that asks a question about values of one type.
#[derive(Clone)]
pub(super) struct Asking {
    pub callee: MethodRef,
    pub question: Question,
    pub subject: Type,
    /// Which operand is a comparer. The others are the values.
    comparer: Option<usize>,
    /// The second value is a struct that the call no longer boxes.
    pub is_unboxed: bool,
}

impl Asking {
    pub fn of(program: &Program, callee: &MethodRef) -> Option<Self> {
        let asking = |question, subject: &Type, comparer| {
            Some(Self { callee: callee.clone(), question, subject: subject.clone(), comparer, is_unboxed: false })
        };
        if let Some((question, takes_comparer)) = Question::of_intrinsic(program, callee) {
            return asking(question, callee.arguments.first()?, takes_comparer.then_some(0));
        }
        let parameters = callee.instantiated().parameters;
        let is_comparer = |held: &Type| program.library_name(held, "System.Collections").is_some();
        let takes_comparer = parameters.last().is_some_and(is_comparer);
        let question = match (&*callee.name, parameters.len() - usize::from(takes_comparer), takes_comparer) {
            ("Equals", 1, true) => Question::Holds(Relation::Equal),
            ("CompareTo", 1, _) => Question::Compare,
            ("GetHashCode", 0, true) => Question::Hash,
            _ => return None,
        };
        let has_members = matches!(
            Structure::of(program, &callee.owner)?,
            Structure::List | Structure::Cases(_) | Structure::Declared { .. }
        );
        asking(question, &callee.owner, takes_comparer.then_some(parameters.len()))
            .filter(|_| has_members && callee.signature.has_this)
    }

    pub fn may_box_operand(&self) -> bool {
        self.subject.is_reference() == Some(false) && self.callee.signature.parameters.first() == Some(&Type::OBJECT)
    }

    /// Whether a helper would do less than the call does.
    pub fn could_gain(&self, program: &Program) -> bool {
        match (Structure::of(program, &self.subject), self.question) {
            (Some(Structure::List), Question::Hash) | (Some(Structure::Unit), _) => false,
            // The compiler has dealt with all but NaN.
            (Some(Structure::Float), Question::Compare) => self.comparer.is_none(),
            (Some(Structure::Declared { .. } | Structure::Cases(_)), _) if self.may_box_operand() => self.is_unboxed,
            (Some(Structure::Declared { .. }), _) => !self.callee.signature.has_this,
            _ => true,
        }
    }

    fn parameters(&self) -> Vec<Type> {
        let mut parameters = self.callee.argument_types();
        if self.is_unboxed {
            parameters[1] = self.subject.clone();
        }
        parameters
    }

    pub fn helper(&self, kit: &mut Kit, program: &Program, reach: &Reach) -> Result<MethodRef, Reason> {
        let needs_fields = matches!(self.question, Question::Holds(relation) if relation != Relation::Equal);
        require(
            reach.unread.is_none() || !(needs_fields || self.question == Question::Same),
            Reason::DependencyNotTrusted,
        )?;
        // Versions of FSharp.Core differ on whether a NaN inside a record equals itself here.
        require(
            self.question != Question::Same || !reach.has_floats || reach.declared.is_empty(),
            Reason::ComparedByCore,
        )?;
        let flags = if reach.is_unbounded { ImplFlags::empty() } else { ImplFlags::AGGRESSIVE_INLINING };
        let stem = format!("{}{}", self.question.name(), if self.callee.signature.has_this { "Of" } else { "" });
        let write = |_: &mut Kit, b: &mut Builder<'_>, given: &[Value]| {
            let general = b.block();
            let values = self.values(b, given, general, reach.may_meet_nan())?;
            answer(b, self.question, &self.subject, &values)?;
            b.switch_to(general);
            self.ask_as_before(b, given, false);
            Some(())
        };
        kit.helper(program, (&stem, flags), &self.parameters(), &self.callee.result_type(), write)
            .ok_or(Reason::ComparedByCore)
    }

    /// The values that are asked about. It goes to `general` unless they and the comparer are what they seem.
    pub fn values(
        &self,
        b: &mut Builder<'_>,
        given: &[Value],
        general: crate::ir::Block,
        minds_nan: bool,
    ) -> Option<Vec<Value>> {
        let mut values = given.to_vec();
        if let Some(given) = self.comparer.map(|index| values.remove(index)) {
            let own = b.get(&comparer(b.program, self.question)?, &[]);
            b.when(Op::BneUn, &[given, own], |b| {
                if self.question == Question::Hash || (self.question != Question::Compare && !minds_nan) {
                    let other = b.get(&comparer(b.program, Question::Same)?, &[]);
                    b.jump_if(Op::BneUn, &[given, other], general);
                } else {
                    b.jump(general);
                }
                Some(())
            })?;
        }
        if !self.callee.signature.has_this {
            return Some(values);
        }
        if self.subject.is_reference()? {
            if let Some(other) = values.get_mut(1) {
                *other = b.on_type(Op::Isinst, self.subject.clone(), &[*other]);
            }
            values.iter().for_each(|&value| b.jump_if(Op::Brfalse, &[value], general));
        } else {
            values[0] = b.on_type(Op::Ldobj, self.subject.clone(), &values[..1]);
        }
        Some(values)
    }

    /// Ends the block.
    pub fn ask_as_before(&self, b: &mut Builder<'_>, given: &[Value], is_tail: bool) {
        let mut given = given.to_vec();
        if self.is_unboxed {
            given[1] = b.on_type(Op::Box, self.subject.clone(), &given[1..2]);
        }
        if is_tail {
            b.tail_call(Op::Call, self.callee.clone(), &given);
        } else {
            let answer = b.get(&self.callee, &given);
            b.ret(Some(answer));
        }
    }
}

/// Ends the block by returning the answer.
pub(super) fn answer(b: &mut Builder<'_>, question: Question, subject: &Type, values: &[Value]) -> Option<()> {
    match *values {
        [value] => hash::hash(b, subject, value).map(|hash| b.ret(Some(hash))),
        [one, other] => order::answer(b, question, subject, [one, other]),
        _ => None,
    }
}
