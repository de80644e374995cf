//! A call of the printf family whose format is made right there, from a constant.

use super::hole::{Conversion, Hole};
use super::template::{self, Part, Text};
use crate::Reason;
use crate::analysis::escape::{self, Web};
use crate::analysis::temporaries::{Temporaries, written_by};
use crate::fsharp::formats::{PrintFunction, is_format};
use crate::fsharp::functions::curried;
use crate::il::Op;
use crate::ir::{Builder, Function, Graph, Inst, Value, can_be_declared};
use crate::model::{MethodRef, Program, Type};
use crate::reason::require;

pub(super) enum Piece {
    Literal(Text),
    Hole(Hole),
    /// `%t` takes a function, and `%a` a function and a value: so many arguments.
    Callback(usize),
}

pub(super) struct Site {
    pub call: Inst,
    pub print: PrintFunction,
    pub console: Option<MethodRef>,
    pub pieces: Vec<Piece>,
    /// The types of the continuation and of the writer or builder, where there is one.
    pub leading: Vec<Type>,
    pub arguments: Vec<Type>,
    pub result: Type,
    /// The arguments of an interpolated string.
    pub captured: Option<Vec<Value>>,
    /// What makes the format and brings it to the call, in order.
    makers: Vec<Inst>,
    arrays: Vec<Filled>,
}

/// An array that is only filled, and handed to the format.
struct Filled {
    maker: Inst,
    stores: Vec<Inst>,
}

impl Site {
    pub fn read(
        program: &Program,
        function: &Function,
        temporaries: &Temporaries,
        call: Inst,
        print: PrintFunction,
    ) -> Result<Self, Reason> {
        let makers = makers(program, function, temporaries, call).ok_or(Reason::FormatNotConstant)?;
        let given = &function[makers[0]].args;
        let constant = only_source(function, given[0]).and_then(|load| program.text_of(function[load].reference()?));
        let parts = template::parse(&constant.ok_or(Reason::FormatNotConstant)?).ok_or(Reason::FormatNeedsRuntime)?;
        let arrays = given[1..].iter().filter(|&&array| !function.is_null(function.source(array)));
        let arrays: Vec<Filled> = (arrays.map(|&array| Filled::of(program, function, array, makers[0])))
            .collect::<Option<_>>()
            .ok_or(Reason::UnsupportedShape)?;

        let mut leading = function[call].callee().ok_or(Reason::UnsupportedShape)?.instantiated().parameters;
        let format = leading.pop().ok_or(Reason::UnsupportedShape)?;
        let [printer, state, ..] = format.arguments() else { return Err(Reason::UnsupportedShape) };
        let console = print.console.map(|getter| {
            let class = program.library_class("System.Console", "System", "Console").ok_or(Reason::UnsupportedShape)?;
            leading.push(state.clone());
            Ok::<_, Reason>(MethodRef::of_static(&class, getter, &[], state.clone()))
        });
        let is_interpolated = given.get(1).is_some_and(|&array| !function.is_null(function.source(array)));
        let (captured, mut arguments): (Vec<Value>, Vec<Type>) = match arrays.first().filter(|_| is_interpolated) {
            Some(array) => array.stores.iter().map(|&store| unboxed(function, function[store].args[2])).unzip(),
            None => Default::default(),
        };
        let class = &function[makers[0]].method().ok_or(Reason::UnsupportedShape)?.owner;
        arguments.iter_mut().for_each(|held| *held = as_declared(held, class));
        require(arguments.iter().all(can_be_declared), Reason::UnsupportedShape)?;
        let mut result = printer.clone();
        if is_interpolated {
            require(makers.iter().all(|&it| use_count(function, it) <= 1), Reason::FormatNotConstant)?;
        } else {
            let count = parts.iter().map(Part::argument_count).sum();
            arguments = curried(program, printer, count).ok_or(Reason::FormatNeedsRuntime)?;
            result = arguments.pop().ok_or(Reason::FormatNeedsRuntime)?;
        }
        let pieces = pieces(program, parts, &arguments).ok_or(Reason::FormatNeedsRuntime)?;
        let (console, captured) = (console.transpose()?, is_interpolated.then_some(captured));
        Ok(Self { call, print, console, pieces, leading, arguments, result, captured, makers, arrays })
    }

    /// Once the call has gone. Another call may still use the format.
    pub fn remove_format(&self, program: &Program, function: &mut Function) {
        for &maker in self.makers.iter().rev() {
            if use_count(function, maker) > 0 {
                return;
            }
            discard(function, maker);
        }
        for array in &self.arrays {
            array.stores.iter().for_each(|&store| discard(function, store));
            // The compiler may pass the array through variables.
            let mut b = Builder::before(program, function, array.maker);
            let held = b.function.result(array.maker).map_or(Type::OBJECT, |it| b.function.type_of(it).clone());
            let null = b.zero(&held);
            b.replace(array.maker, Some(null));
        }
    }
}

fn use_count(function: &Function, inst: Inst) -> usize {
    function.result(inst).map_or(0, |value| function.real_uses(value).len())
}

/// Removes an instruction, and the constants and boxes that only it used.
fn discard(function: &mut Function, inst: Inst) {
    let operands = function[inst].args.clone();
    function.result(inst).into_iter().for_each(|value| function.remove_copies(value));
    function.remove(inst);
    for maker in operands.into_iter().filter_map(|it| function.producer(it)).collect::<Vec<_>>() {
        let data = &function[maker];
        let is_idle = matches!(data.op, Op::Box | Op::Ldstr | Op::Ldtoken | Op::LdcI4 | Op::Ldnull)
            || data.callee().is_some_and(|callee| &*callee.name == "GetTypeFromHandle");
        if is_idle && !function.is_removed(maker) && function.result(maker).is_some_and(|it| !function.is_used(it)) {
            discard(function, maker);
        }
    }
}

fn makers(program: &Program, function: &Function, temporaries: &Temporaries, call: Inst) -> Option<Vec<Inst>> {
    let mut makers = vec![function.maker(*function[call].args.last()?)?];
    if let Some(field) = temporaries.read_by(&function[makers[0]]) {
        let store = function.all_insts().find(|&inst| written_by(&function[inst]) == Some(field))?;
        Graph::of(function).precedes(function, store, makers[0]).then_some(())?;
        makers = vec![function.maker(function[store].args[0])?, store, makers[0]];
    }
    let data = &function[makers[0]];
    (data.op == Op::Newobj && is_format(program, &data.method()?.owner) && !data.args.is_empty()).then_some(makers)
}

/// The compiler sets aside what is on the stack when a hole branches, once in each branch.
fn only_source(function: &Function, value: Value) -> Option<Inst> {
    function.producer(escape::only_source(function, value)?)
}

fn unboxed(function: &Function, item: Value) -> (Value, Type) {
    let boxing = function.maker(item).map(|inst| &function[inst]).filter(|data| data.op == Op::Box);
    boxing.and_then(|data| Some((data.args[0], data.named_type()?.clone()))).unwrap_or((item, Type::OBJECT))
}

/// The token of a `box` does not say whether it names a struct. The format's type arguments do.
fn as_declared(boxed: &Type, format: &Type) -> Type {
    let mut found = boxed.clone();
    format.any(&mut |part| {
        let is_same = part.name().is_some() && part.name() == boxed.name() && part.arguments() == boxed.arguments();
        is_same.then(|| found = part.clone()).is_some()
    });
    found
}

impl Filled {
    fn of(program: &Program, function: &Function, array: Value, user: Inst) -> Option<Self> {
        let number = |value| function[only_source(function, value)?].number();
        let maker = only_source(function, array).filter(|&it| function[it].op == Op::Newarr)?;
        let (web, graph) = (Web::of(program, function, function.result(maker)), Graph::of(function));
        let mut stores = Vec::new();
        for &(store, operand) in web.uses.keys().filter(|(inst, _)| *inst != user) {
            let data = &function[store];
            let is_plain = operand == 0 && matches!(data.op, Op::Stelem | Op::StelemRef);
            (is_plain && only_source(function, data.args[0]) == Some(maker) && graph.precedes(function, store, user))
                .then_some(())?;
            stores.push((number(data.args[1])?, store));
        }
        stores.sort_unstable();
        let is_full = stores.iter().map(|it| it.0).eq(0..number(function[maker].args[0])?);
        is_full.then(|| Self { maker, stores: stores.into_iter().map(|it| it.1).collect() })
    }
}

/// `None` if the types do not fit, or if FSharp.Core would be left with all the work.
fn pieces(program: &Program, parts: Vec<Part>, mut types: &[Type]) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    for part in parts {
        let taken = types.split_off(..part.argument_count())?;
        pieces.push(match part {
            Part::Literal(text) => Piece::Literal(text),
            Part::Specifier(specifier) if matches!(specifier.letter, 'a' | 't') => Piece::Callback(taken.len()),
            Part::Specifier(specifier) => {
                let (value, stars) = taken.split_last()?;
                stars.iter().all(|star| *star == Type::INT32).then_some(())?;
                Piece::Hole(Hole::new(program, &specifier, value)?)
            }
        });
    }
    let is_left = |piece: &Piece| matches!(piece, Piece::Hole(hole) if hole.conversion == Conversion::Structured);
    let gains = !pieces.iter().any(is_left) || pieces.iter().any(|it| !is_left(it) && !matches!(it, Piece::Literal(_)));
    (types.is_empty() && gains).then_some(pieces)
}
