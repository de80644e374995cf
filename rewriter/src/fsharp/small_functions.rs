//! What FSharp.Core's small functions do, as code that can take the place of a call.

use super::functions::{applier, curried};
use super::names::{CoreType, core_name};
use crate::il::{Op, Origin};
use crate::ir::{Builder, Edge, Function, Value};
use crate::model::{MethodRef, Program, Type};
use Term::*;

/// What a function gives for one case of its last argument: `Some` or `Ok`, or else `None` or `Error`.
#[derive(Clone, Copy)]
enum Term {
    Argument(usize),
    /// The value in the case.
    Inside,
    Number(i32),
    /// Unit, or the empty result.
    Nothing,
    Apply(usize, &'static [Term]),
    First(&'static Term),
    Second(&'static Term),
    If(&'static Term, &'static Term, &'static Term),
}

const APPLIED: Term = Apply(0, &[Inside]);

/// By compiled name. `Option` and `ValueOption` have the same.
const OPTIONS: &[(&str, Term, Term)] = &[
    ("IsSome", Number(1), Number(0)),
    ("IsNone", Number(0), Number(1)),
    ("Count", Number(1), Number(0)),
    ("DefaultValue", Inside, Argument(0)),
    ("DefaultWith", Inside, Apply(0, &[Nothing])),
    ("OrElse", Argument(1), Argument(0)),
    ("OrElseWith", Argument(1), Apply(0, &[Nothing])),
    ("Map", First(&APPLIED), Nothing),
    ("Bind", APPLIED, Nothing),
    ("Flatten", Inside, Nothing),
    ("Filter", If(&APPLIED, &First(&Inside), &Nothing), Nothing),
    ("Exists", APPLIED, Number(0)),
    ("ForAll", APPLIED, Number(1)),
    ("Iterate", APPLIED, Nothing),
    ("Fold", Apply(0, &[Argument(1), Inside]), Argument(1)),
];

const RESULTS: &[(&str, Term, Term)] = &[
    ("Map", First(&APPLIED), Second(&Inside)),
    ("MapError", First(&Inside), Second(&APPLIED)),
    ("Bind", APPLIED, Second(&Inside)),
    ("DefaultValue", Inside, Argument(0)),
    ("DefaultWith", Inside, APPLIED),
    ("Exists", APPLIED, Number(0)),
    ("ForAll", APPLIED, Number(1)),
    ("Iterate", APPLIED, Nothing),
    ("Fold", Apply(0, &[Argument(1), Inside]), Argument(1)),
];

enum Meaning {
    /// With the position of the argument that is matched.
    Cases(usize, Term, Term),
    /// Of a pair.
    Item(u32),
    TryFind,
    ListFold,
}

fn meaning(program: &Program, method: &MethodRef) -> Option<Meaning> {
    let last = method.signature.argument_count().checked_sub(1)?;
    let listed = |table: &[(&str, Term, Term)]| {
        table
            .iter()
            .find(|entry| entry.0 == &*method.name)
            .map(|&(_, first, second)| Meaning::Cases(last, first, second))
    };
    match (core_name(program, &method.owner)?, &*method.name) {
        ("OptionModule" | "ValueOption", _) => listed(OPTIONS),
        ("ResultModule", _) => listed(RESULTS),
        ("FSharpOption`1", "get_IsSome" | "GetTag") => Some(Meaning::Cases(0, Number(1), Number(0))),
        ("FSharpOption`1", "get_IsNone") => Some(Meaning::Cases(0, Number(0), Number(1))),
        ("Operators", "DefaultArg" | "DefaultValueArg") => Some(Meaning::Cases(0, Inside, Argument(1))),
        ("Operators", "Fst") => Some(Meaning::Item(0)),
        ("Operators", "Snd") => Some(Meaning::Item(1)),
        ("MapModule" | "FSharpMap`2", "TryFind") => Some(Meaning::TryFind),
        ("ListModule", "Fold") => Some(Meaning::ListFold),
        _ => None,
    }
}

pub(crate) fn is_known(program: &Program, method: &MethodRef) -> bool {
    meaning(program, method).is_some()
}

/// Code that does what the call does, all at one origin.
pub(crate) fn model(program: &Program, method: &MethodRef, origin: Option<Origin>) -> Option<Function> {
    let (meaning, types) = (meaning(program, method)?, method.argument_types());
    let mut function = Function::new(types.clone(), method.result_type());
    let (entry, arguments) = (function.entry(), function.arguments().to_vec());
    let mut b = Builder::at_end(program, &mut function, entry);
    b.origin = origin;
    match meaning {
        Meaning::Item(index) => {
            let item = b.tuple_item(&types[0], arguments[0], index);
            b.ret(Some(item));
        }
        Meaning::TryFind => {
            let (map, key) = if method.signature.has_this { (0, 1) } else { (1, 0) };
            let of_map = types[map].arguments();
            let lookup = CoreType::in_collections(&["FSharpMap`2"]).member(program, of_map, "TryGetValue", 2)?;
            let some = CoreType::OPTION.member(program, &of_map[1..], "Some", 1)?;
            let value = b.variable(of_map[1].clone());
            let place = b.address(value);
            let is_found = b.get(&lookup, &[arguments[map], arguments[key], place]);
            b.when(Op::Brtrue, &[is_found], |b| {
                let value = b.load(value);
                let found = b.get(&some, &[value]);
                b.ret(Some(found));
            });
            let none = b.null();
            b.ret(Some(none));
        }
        Meaning::ListFold => fold_list(&mut b, &types, &arguments)?,
        Meaning::Cases(matched, first, second) => {
            let writer = Writer { arguments: &arguments, matched };
            let (one, other) = (b.block(), b.block());
            let held = &types[matched];
            if CoreType::OPTION.is(program, held) {
                b.branch(Op::Brtrue, &[arguments[matched]], one, other);
            } else {
                let tag = writer.property(&mut b, "get_Tag")?;
                let op = if core_name(program, held) == Some("FSharpResult`2") { Op::Brfalse } else { Op::Brtrue };
                b.branch(op, &[tag], one, other);
            }
            for (block, term, is_first) in [(one, first, true), (other, second, false)] {
                b.switch_to(block);
                writer.give(&mut b, term, is_first)?;
            }
        }
    }
    Some(function)
}

/// FSharp.Core's own loop reads private fields, so it cannot be copied.
fn fold_list(b: &mut Builder<'_>, types: &[Type], arguments: &[Value]) -> Option<()> {
    let (&[folder, seed, list], [folder_type, state_type, list_type]) = (arguments, types) else { return None };
    let program = b.program;
    let invoke = applier(program, &curried(program, folder_type, 2)?)?;
    let [head, tail] =
        ["get_HeadOrDefault", "get_TailOrNull"].map(|it| CoreType::LIST.member(program, list_type.arguments(), it, 0));
    let (lap, done) = (b.block(), b.block());
    let (state, rest) = (b.parameter(lap, state_type.clone()), b.parameter(lap, list_type.clone()));
    b.jump(Edge::new(lap, &[seed, list]));
    b.switch_to(lap);
    let next = b.get(&tail?, &[rest]);
    b.jump_if(Op::Brfalse, &[next], done);
    let item = b.get(&head?, &[rest]);
    let folded = b.get(&invoke, &[folder, state, item]);
    b.jump(Edge::new(lap, &[folded, next]));
    b.switch_to(done);
    b.ret(Some(state));
    Some(())
}

struct Writer<'a> {
    arguments: &'a [Value],
    matched: usize,
}

fn member(program: &Program, owner: &Type, name: &str, parameters: usize) -> Option<MethodRef> {
    CoreType::in_core(&[core_name(program, owner)?]).member(program, owner.arguments(), name, parameters)
}

impl Writer<'_> {
    fn property(&self, b: &mut Builder<'_>, getter: &str) -> Option<Value> {
        let value = self.arguments[self.matched];
        let held = b.function.type_of(value).clone();
        let this = if held.is_reference() == Some(true) { value } else { b.borrow(&held, value) };
        b.call(Op::Call, member(b.program, &held, getter, 0)?, &[this])
    }

    /// Returns the term. FSharp.Core ends in a tail call wherever it can.
    fn give(&self, b: &mut Builder<'_>, term: Term, is_first: bool) -> Option<()> {
        if let If(test, then, otherwise) = term {
            let holds = self.value(b, *test, is_first)?;
            b.when(Op::Brtrue, &[holds], |b| self.give(b, *then, is_first))?;
            return self.give(b, *otherwise, is_first);
        }
        let result = b.function.result_type.clone();
        let value = match term {
            Nothing if b.function.returns_value() => b.zero(&result),
            _ => self.value(b, term, is_first)?,
        };
        let returned = b.function.returns_value().then_some(value);
        b.ret(returned);
        if let Some(call) = b.function.producer(value).filter(|_| matches!(term, Apply(..)) && returned.is_some()) {
            b.function.promote_to_tail_call(call);
        }
        Some(())
    }

    fn value(&self, b: &mut Builder<'_>, term: Term, is_first: bool) -> Option<Value> {
        let program = b.program;
        Some(match term {
            Argument(index) => *self.arguments.get(index)?,
            Number(number) => b.int(number),
            Nothing => b.null(),
            Inside => match core_name(program, b.function.type_of(self.arguments[self.matched]))? {
                "FSharpOption`1" => self.property(b, "get_Value")?,
                "FSharpValueOption`1" => self.property(b, "get_Item")?,
                _ => self.property(b, if is_first { "get_ResultValue" } else { "get_ErrorValue" })?,
            },
            Apply(index, given) => {
                let function = self.arguments[index];
                let invoke = applier(program, &curried(program, b.function.type_of(function), given.len())?)?;
                let given: Vec<Value> = given.iter().map(|&it| self.value(b, it, is_first)).collect::<Option<_>>()?;
                b.get(&invoke, &[&[function], &given[..]].concat())
            }
            First(inner) | Second(inner) => {
                let (inner, result) = (self.value(b, *inner, is_first)?, b.function.result_type.clone());
                let maker = match (core_name(program, &result)?, term) {
                    ("FSharpOption`1", _) => "Some",
                    ("FSharpValueOption`1", _) => "NewValueSome",
                    (_, First(_)) => "NewOk",
                    _ => "NewError",
                };
                b.get(&member(program, &result, maker, 1)?, &[inner])
            }
            If(..) => return None,
        })
    }
}
