//! What the compiler calls for `=`, `<` and their kin where it does not know the type, and what they do to numbers.

use super::names::CoreType;
use crate::il::Op;
use crate::model::Primitive::{self, Double, Int32, Int64, Single};
use crate::model::{Instr, MethodRef, Program, Type};

pub(crate) const HASH_COMPARE: CoreType<'static> = CoreType::in_core(&["LanguagePrimitives", "HashCompare"]);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relation {
    Equal,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
}

/// Each with its method of [`HASH_COMPARE`], and the name of its operator.
const RELATIONS: [(Relation, &str, &str); 5] = [
    (Relation::Equal, "GenericEqualityIntrinsic", "op_Equality"),
    (Relation::Less, "GenericLessThanIntrinsic", "op_LessThan"),
    (Relation::Greater, "GenericGreaterThanIntrinsic", "op_GreaterThan"),
    (Relation::LessOrEqual, "GenericLessOrEqualIntrinsic", "op_LessThanOrEqual"),
    (Relation::GreaterOrEqual, "GenericGreaterOrEqualIntrinsic", "op_GreaterThanOrEqual"),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Question {
    /// It is false of NaN.
    Holds(Relation),
    /// The equality of `Equals`, by which NaN equals itself.
    Same,
    Compare,
    Hash,
}

/// The other methods of [`HASH_COMPARE`], and whether each takes a comparer first.
const QUESTIONS: [(Question, &str, bool); 6] = [
    (Question::Same, "GenericEqualityERIntrinsic", false),
    (Question::Compare, "GenericComparisonIntrinsic", false),
    (Question::Hash, "GenericHashIntrinsic", false),
    (Question::Holds(Relation::Equal), "GenericEqualityWithComparerIntrinsic", true),
    (Question::Compare, "GenericComparisonWithComparerIntrinsic", true),
    (Question::Hash, "GenericHashWithComparerIntrinsic", true),
];

impl Question {
    /// With whether the method takes a comparer first.
    pub fn of_intrinsic(program: &Program, method: &MethodRef) -> Option<(Self, bool)> {
        let other = || QUESTIONS.iter().find(|it| it.1 == &*method.name).map(|it| (it.0, it.2));
        let found = Relation::named(&method.name).map(|relation| (Self::Holds(relation), false)).or_else(other);
        found.filter(|_| HASH_COMPARE.is(program, &method.owner))
    }

    /// The method that answers it without a comparer.
    pub fn intrinsic(self, program: &Program, subject: &Type) -> Option<MethodRef> {
        let name = match self {
            Self::Holds(relation) => RELATIONS[relation as usize].1,
            _ => QUESTIONS.iter().find(|it| it.0 == self)?.1,
        };
        HASH_COMPARE.function(program, name, std::slice::from_ref(subject))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Holds(relation) => &relation.operator()["op_".len()..],
            Self::Same => "Same",
            Self::Compare => "Compare",
            Self::Hash => "Hash",
        }
    }
}

/// The getter of the comparer that F# hands on while it answers the question.
pub(crate) fn comparer(program: &Program, question: Question) -> Option<MethodRef> {
    let getter = match question {
        Question::Compare => "get_GenericComparer",
        Question::Same => "get_GenericEqualityERComparer",
        _ => "get_GenericEqualityComparer",
    };
    CoreType::in_core(&["LanguagePrimitives"]).function(program, getter, &[])
}

impl Relation {
    /// By the name of a method of [`HASH_COMPARE`].
    pub fn named(name: &str) -> Option<Self> {
        RELATIONS.iter().find(|it| it.1 == name).map(|it| it.0)
    }

    pub fn operator(self) -> &'static str {
        RELATIONS[self as usize].2
    }

    /// Whether it holds of two values for which `compare` gives this.
    pub fn holds_at(self, difference: i32) -> bool {
        match self {
            Self::Equal => difference == 0,
            Self::Less => difference < 0,
            Self::Greater => difference > 0,
            Self::LessOrEqual => difference <= 0,
            Self::GreaterOrEqual => difference >= 0,
        }
    }

    /// Takes two numbers from the stack and leaves the answer, as the compiler does where it knows the type.
    pub fn test(self, number: Primitive) -> Vec<Instr> {
        let (plain, un) = ((Op::Clt, Op::Cgt), (Op::CltUn, Op::CgtUn));
        let (less, greater) = if matches!(number, Int32 | Int64 | Double | Single) { plain } else { un };
        // On floats `.un` is true of NaN, so that the negation is false of it.
        let (less_or_nan, greater_or_nan) = if matches!(number, Int32 | Int64) { plain } else { un };
        let not = |op| vec![Instr::plain(op), Instr::int(0), Instr::plain(Op::Ceq)];
        match self {
            Self::Equal => vec![Instr::plain(Op::Ceq)],
            Self::Less => vec![Instr::plain(less)],
            Self::Greater => vec![Instr::plain(greater)],
            Self::LessOrEqual => not(greater_or_nan),
            Self::GreaterOrEqual => not(less_or_nan),
        }
    }
}
