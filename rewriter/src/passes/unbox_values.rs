//! Replaces a tuple, option, record, union case, ref cell or closure that does not escape by its fields.
//!
//! ```text
//! let pair = divide a b                  let first = a / b
//! fst pair + snd pair             =>     let second = a % b
//!                                        first + second
//! ```
//!
//! All the work is [`Dissolver`]'s. An object is still made wherever the program could tell it from a copy.

use super::on_form::{self, Change};
use crate::analysis::calls::{Call, Target};
use crate::error::Result;
use crate::findings::Site;
use crate::il::Op;
use crate::ir::{Function, Graph, Inst};
use crate::model::{ModuleId, Program};
use crate::rules::Book;
use crate::transform::dissolve::{Dissolver, Means};
use crate::{Pass, Reason};

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let by = |means| move |change: &mut Change<'_>| unbox(change, means);
    on_form::run(
        book,
        Pass::UnboxValues,
        may_make_object,
        &[&by(Means::Inlining), &by(Means::Twins), &by(Means::Local)],
    )
}

fn may_make_object(program: &Program, call: &Call) -> bool {
    let gives_object = || {
        program
            .resolve_uninstantiated(ModuleId::MAIN, call.token)
            .is_ok_and(|it| it.signature.result.name().is_some() && it.signature.result.is_reference() == Some(true))
    };
    !call.leads_to_throw
        && !call.is_tail_edge
        && (call.op == Op::Newobj || (call.target != Target::Unknown && gives_object()))
}

fn unbox(change: &mut Change<'_>, means: Means) {
    let (method, host) = (change.method, change.host());
    let runs_once = matches!(change.world.program.method_name(method), ".cctor" | "main@" | "staticInitialization@");
    let graph = Graph::of(&change.function);
    let mut repeats = change.function.per_inst(false);
    change
        .function
        .all_insts()
        .for_each(|inst| repeats[inst] = graph.is_in_loop(&change.function, change.function.block_of(inst)));
    let is_wanted = |_: &Function, inst: Inst| !runs_once || repeats.get(inst) != Some(&false);
    let mut dissolver = Dissolver::new(change.world, host, means, &mut change.new_methods);
    let outcomes = dissolver.dissolve_all(&mut change.function, is_wanted);
    change.effort += dissolver.effort;
    for (origin, outcome) in outcomes {
        match outcome {
            Ok(()) => change.note(Reason::ValueStaysHere, origin, []),
            Err((reason, place)) => {
                change.note(reason, origin, place.map(|place| Site::Instruction(method, Some(place))))
            }
        }
    }
}
