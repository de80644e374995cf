//! What the compiler calls for `=`, `<` and their kin where it does not know the type, and what they do to numbers.

use super::names::CoreType;
use crate::il::Op;
use crate::model::Instr;
use crate::model::Primitive::{self, Double, Int32, Int64, Single};

pub(crate) const HASH_COMPARE: CoreType<'static> = CoreType::in_core(&["LanguagePrimitives", "HashCompare"]);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relation {
    Equal,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
}

impl Relation {
    /// By the name of a method of [`HASH_COMPARE`].
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "GenericEqualityIntrinsic" => Self::Equal,
            "GenericLessThanIntrinsic" => Self::Less,
            "GenericGreaterThanIntrinsic" => Self::Greater,
            "GenericLessOrEqualIntrinsic" => Self::LessOrEqual,
            "GenericGreaterOrEqualIntrinsic" => Self::GreaterOrEqual,
            _ => return None,
        })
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
