//! Gives FSharp.Core's generic comparisons a first test for each common type of number.
//!
//! ```text
//! GenericLessThanIntrinsic<T>(x, y):    if typeof(T) == typeof(int32): return clt((int32)x, (int32)y)
//!                                       ... and so for the other types
//!                                       THE OLD BODY
//! ```
//!
//! The JIT compiles a generic method once for each value type and folds the tests, so a number meets one instruction
//! with nothing boxed, and any other type meets the old body alone. The instructions are those that the F# compiler
//! emits where it knows the type.
//!
//! Where a comparer is passed, it must be F#'s own, and NaN is left to the old body, which knows its mode. That
//! comparer also gets tests for two boxed integers, which is how it is given the items of a tuple.

use super::prologue::{self, Case, T, TypeTests};
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::fsharp::comparison::{HASH_COMPARE, Relation};
use crate::il::Op;
use crate::model::Primitive::{self, Boolean, Byte, Char, Double, Int32, Int64, Single, UInt32, UInt64};
use crate::model::{Instr, MethodId, MethodRef, ModuleId, Program, Signature, Type, TypeId, TypeName, Types};
use crate::rules::Book;
use crate::{Pass, Reason, TailPolicy};

pub(super) const ORDERED: &[Primitive] = &[Int32, Int64, UInt32, UInt64, Double, Single, Char, Byte];
/// For `char` and `byte`, `compare` gives the difference and not its sign.
const COMPARED: &[Primitive] = &[Int32, Int64, UInt32, UInt64, Double, Single];
/// These tests are not folded, so every other type pays for each. The old body starts with strings, and so must this.
const BOXED: &[Primitive] = &[Primitive::String, Int32, Int64];

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Test(Relation),
    /// Takes a comparer first.
    Compare,
    /// A method of the comparer, which takes objects.
    CompareBoxed,
}

impl Operator {
    fn of(program: &Program, method: MethodId) -> Option<Self> {
        let operator = match program.method_name(method) {
            "GenericComparisonWithComparerIntrinsic" => Self::Compare,
            "System.Collections.IComparer.Compare" => Self::CompareBoxed,
            name => Self::Test(Relation::named(name)?),
        };
        let (count, result) = if operator.gives_order() { (3, Int32) } else { (2, Boolean) };
        let signature = program.signature(method).ok()?;
        let is_as_known = signature.argument_count() == count
            && signature.parameters.ends_with(&[operator.operand(), operator.operand()])
            && signature.result == Type::Primitive(result);
        is_as_known.then_some(operator)
    }

    fn gives_order(self) -> bool {
        matches!(self, Self::Compare | Self::CompareBoxed)
    }

    /// Whether its frame, which the tests enlarge until it is optimised, stays while an object's `CompareTo` runs.
    fn waits(self) -> bool {
        matches!(self, Self::Test(relation) if relation != Relation::Equal)
    }

    fn operand(self) -> Type {
        if self == Self::CompareBoxed { Type::OBJECT } else { T }
    }

    fn numbers(self) -> &'static [Primitive] {
        match self {
            Self::Compare => COMPARED,
            Self::CompareBoxed => BOXED,
            _ => ORDERED,
        }
    }
}

pub(super) fn run(book: &mut Book<'_>, tests: &TypeTests) -> Result<()> {
    let Some((module, comparer)) = module_and_comparer(book.program()) else { return Ok(()) };
    for method in book.program().methods(module).chain(book.program().methods(comparer)) {
        let Some(operator) = Operator::of(book.program(), method) else { continue };
        if book.options.tail_policy == TailPolicy::Strict && operator.waits() {
            book.keep(Pass::FastPaths, Finding::new(Reason::StrictPolicy, Site::Method(method)));
            continue;
        }
        let case = |&number: &Primitive| Case {
            conditions: conditions(tests, comparer, operator, number),
            answer: answer(operator, number),
        };
        prologue::add(book, method, Reason::NumbersFirst, |_| operator.numbers().iter().map(case).collect())?;
    }
    Ok(())
}

/// `HashCompare`, and the class of `LanguagePrimitives.GenericComparer`.
fn module_and_comparer(program: &Program) -> Option<(TypeId, TypeId)> {
    let types = || program.types(ModuleId::MAIN);
    let module = types().find(|&id| HASH_COMPARE.is_named_by(program, &TypeName::Defined(id)))?;
    let is_comparer =
        |&id: &TypeId| program.enclosing(id) == Some(module) && program.type_simple_name(id) == "GenericComparer";
    Some((module, types().find(is_comparer)?))
}

fn conditions(tests: &TypeTests, comparer: TypeId, operator: Operator, number: Primitive) -> Vec<Vec<Instr>> {
    let is_a = |argument, class| vec![Instr::on_variable(Op::Ldarg, argument), Instr::on_type(Op::Isinst, class)];
    if operator == Operator::CompareBoxed {
        return [1, 2].map(|argument| is_a(argument, Type::Primitive(number))).into();
    }
    let mut conditions = vec![tests.parameter_is(Type::Primitive(number))];
    if operator == Operator::Compare {
        conditions.push(is_a(0, Type::class(comparer, Types::default())));
        if matches!(number, Double | Single) {
            let is_not_nan = |operand: Vec<Instr>| [&operand[..], &operand, &[Instr::plain(Op::Ceq)]].concat();
            conditions.extend(operands(operator, number).map(is_not_nan));
        }
    }
    conditions
}

fn operands(operator: Operator, number: Primitive) -> [Vec<Instr>; 2] {
    [0, 1].map(|index| {
        let mut load = vec![Instr::on_variable(Op::Ldarg, index + u16::from(operator.gives_order()))];
        load.extend((operator.operand() == T).then(|| Instr::on_type(Op::Box, T)));
        load.push(Instr::on_type(Op::UnboxAny, Type::Primitive(number)));
        load
    })
}

fn answer(operator: Operator, number: Primitive) -> Vec<Instr> {
    let test = |relation: Relation| [operands(operator, number).concat(), relation.test(number)].concat();
    match operator {
        Operator::Test(relation) => test(relation),
        Operator::CompareBoxed if number == Primitive::String => {
            let text = Type::Primitive(number);
            let signature = Signature::of_static(vec![text.clone(); 2], Type::INT32);
            let compare = Instr::on_method(Op::Call, MethodRef::named(text, "CompareOrdinal", signature));
            [operands(operator, number).concat(), vec![compare]].concat()
        }
        Operator::Compare | Operator::CompareBoxed => {
            [test(Relation::Greater), test(Relation::Less), vec![Instr::plain(Op::Sub)]].concat()
        }
    }
}
