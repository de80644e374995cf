//! Turns a constant format string into a method that builds the text.
//!
//! ```text
//! sprintf "%s: %5d" name count     =>     String.Concat(name, ": ", count.ToString(invariant).PadLeft 5)
//! ```
//!
//! FSharp.Core does nothing that shows until it has the last argument, so the method is called there. It converts and
//! writes piece by piece, as FSharp.Core does.

mod closure;
mod hole;
mod numbers;
mod printer;
mod site;
mod strings;
mod template;
mod text;
mod uses;

use super::on_form::{self, Change};
use crate::analysis::calls::Call;
use crate::analysis::temporaries::Temporaries;
use crate::error::Result;
use crate::fsharp::formats::{NAME_PREFIX, PrintFunction, has_current_printf};
use crate::fsharp::{CoreType, core_name};
use crate::il::Op;
use crate::ir::{Builder, Function, Inst, Value};
use crate::model::{MethodRef, ModuleId, Program, Type};
use crate::reason::require;
use crate::rules::Book;
use crate::transform::applications::take_place;
use crate::{Pass, Reason};
use printer::{Conversions, Printer};
use site::Site;
use uses::Uses;

/// Which of a method's formats are taken.
#[derive(Clone, Copy)]
struct Ambition {
    max_arguments: usize,
    makes_closures: bool,
}

/// The rules judge a method's formats together, and may allow fewer. With over 16 arguments, a frame would be larger
/// than FSharp.Core's.
const AMBITIONS: [Ambition; 3] = [
    Ambition { max_arguments: 16, makes_closures: true },
    Ambition { max_arguments: 16, makes_closures: false },
    Ambition { max_arguments: 4, makes_closures: false },
];

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    if !has_current_printf(book.program()) || !book.program().has_standard_library() {
        return Ok(());
    }
    let program = book.program();
    let temporaries = &Temporaries::find(program, |held| {
        crate::fsharp::formats::is_format(program, held) || CoreType::FUNCTION.is(program, held)
    });
    let [most, less, least] =
        AMBITIONS.map(|ambition| move |change: &mut Change<'_>| compile_all(change, temporaries, ambition));
    let may_print = |program: &Program, call: &Call| {
        call.op == Op::Call && program.member_name(ModuleId::MAIN, call.token).starts_with(NAME_PREFIX)
    };
    on_form::run(book, Pass::CompileFormats, may_print, &[&most, &less, &least])
}

fn compile_all(change: &mut Change<'_>, temporaries: &Temporaries, ambition: Ambition) {
    let (program, mut conversions) = (change.world.program, Conversions::default());
    // A record's or union's own `ToString` is one `%A`, and nothing that the user wrote.
    if matches!(program.method_name(change.method), "ToString" | "__DebugDisplay" | "get_Message")
        && program.has_attribute(ModuleId::MAIN, change.method.token(), "CompilerGeneratedAttribute")
    {
        return;
    }
    for call in change.function.all_insts().collect::<Vec<_>>() {
        let Some(print) = change.function[call].callee().and_then(|it| PrintFunction::of(program, it)) else {
            continue;
        };
        let origin = change.function[call].origin;
        let outcome = Site::read(program, &change.function, temporaries, call, print).and_then(|site| {
            require(site.arguments.len() <= ambition.max_arguments, Reason::OverBudget)?;
            let uses = Uses::follow(program, &change.function, temporaries, &site);
            require(ambition.makes_closures || uses.closures.is_empty(), Reason::PartiallyApplied)?;
            compile(change, &mut conversions, &site, uses)
        });
        change.note(outcome.err().unwrap_or(Reason::FormatCompiled), origin, []);
    }
    forget_unused_locals(program, &mut change.function);
}

/// Changes the function only once nothing can fail.
fn compile(change: &mut Change<'_>, conversions: &mut Conversions, site: &Site, uses: Uses) -> Result<(), Reason> {
    let (program, function, new_methods) = (change.world.program, &mut change.function, &mut change.new_methods);
    // Without unit in its signature, a program may never need to load FSharp.Core.
    let is_void = CoreType::UNIT.is(program, &site.result)
        && uses.closures.is_empty()
        && uses.calls.iter().all(|(call, _)| !function[*call].is_tail_call());
    let printer = Printer { program, site, conversions, new_methods };
    let method = printer.write(is_void).ok_or(Reason::FormatNeedsRuntime)?;
    let mut replacements: Vec<_> = uses.calls.into_iter().map(|(call, given)| (call, given, method.clone())).collect();
    for (maker, given) in uses.closures {
        let make = closure::maker(program, new_methods, site, &method, given.len()).ok_or(Reason::PartiallyApplied)?;
        replacements.push((maker, given, make));
    }
    let mut leading = function[site.call].args.to_vec();
    leading.pop();
    if let Some(getter) = &site.console {
        leading.push(Builder::before(program, function, site.call).get(getter, &[]));
    }
    for (inst, given, callee) in replacements {
        // The rules know a call by the call that it stands for.
        if function[inst].op == Op::Ldsfld {
            let origin = function[site.call].origin;
            function.edit(inst, |data| data.origin = origin);
        }
        call_instead(program, function, inst, &callee, &[&leading[..], &given].concat());
    }
    for inst in uses.spent.into_iter().rev() {
        function.result(inst).into_iter().for_each(|value| function.remove_copies(value));
        function.remove(inst);
    }
    site.remove_format(program, function);
    Ok(())
}

fn call_instead(program: &Program, function: &mut Function, old: Inst, callee: &MethodRef, args: &[Value]) {
    let is_tail = function[old].is_tail_call();
    let is_used = function.result(old).is_some_and(|result| function.is_used(result));
    let mut b = Builder::before(program, function, old);
    match b.run(callee, args) {
        Some(result) => take_place(b, old, result, is_tail),
        None => {
            let unit = is_used.then(|| b.null());
            b.replace(old, unit);
        }
    }
}

/// The JIT loads the type of every local, used or not.
fn forget_unused_locals(program: &Program, function: &mut Function) {
    for slot in function.slots.keys() {
        let name = core_name(program, &function.slots[slot].held);
        let is_of_format = name.is_some_and(|name| name.starts_with("PrintfFormat`") || name == "FSharpFunc`2");
        if is_of_format && function.accesses(slot).is_empty() {
            function.redeclare(slot, Type::OBJECT);
        }
    }
}
