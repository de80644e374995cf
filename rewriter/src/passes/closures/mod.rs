//! `lift-closures` and `specialize`: removes the closures that are only ever called.
//!
//! ```text
//! ldarg limit                            ldc.i4.0
//! newobj loop::.ctor                     ldarg limit
//! ldc.i4.0                          =>   call loop::Invoke(int32, int32)
//! callvirt FSharpFunc::Invoke
//!
//! ldarg seed                             ldarg items
//! newobj step::.ctor                     ldarg seed
//! ldarg items                       =>   call specialized::Iterate(int32[], int32)
//! call Array::Iterate<int32>
//! ```
//!
//! A closure goes when everything done with it is known: it is called with all its arguments, captured by closures
//! that go, or handed to a function that does no more than call it or hand it on. That function is then copied for it.
//! Its `Invoke` becomes static in place, with the captures as last arguments. Its class derives from `Object`, and
//! its other methods are emptied. Every `tail.` stays, except on a self call that becomes a loop.
//!
//! The two passes share one run, since a closure may be called in one place and handed over in another.

mod application;
mod copies;
mod cost;
mod emit;
mod environment;
mod family;
mod leaves;
mod outcome;
mod patches;
mod plan;
mod receivers;
mod shared;
mod tail_calls;
mod template;
mod trace;
mod variables;

use std::collections::VecDeque;

use rayon::prelude::*;

use crate::analysis::closures::Census;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::model::MethodId;
use crate::rules::Book;
use crate::{Pass, Reason};
use outcome::{Outcome, Study};
use receivers::Receivers;
use shared::Shared;
use trace::Kept;

/// Families that are studied side by side, and share a part of the budget.
const BATCH: usize = 256;
/// How often a family waits for the functions that it hands closures to.
const MAX_WAITS: usize = 2;
/// Copies may add this share of the assembly's code and metadata, or this many bytes if that is more.
const GROWTH_PERCENT: usize = 6;
const MIN_GROWTH: usize = 8192;

pub(super) fn lift(book: &mut Book<'_>) -> Result<()> {
    if book.is_on(Pass::Specialize) { Ok(()) } else { run(book) }
}

pub(super) fn specialize(book: &mut Book<'_>) -> Result<()> {
    run(book)
}

fn run(book: &mut Book<'_>) -> Result<()> {
    let census = Census::take(book.program())?;
    for &(class, body) in &census.unusual {
        let finding = Finding::new(Reason::UnusualClosure, Site::Closure(class, body));
        report(book, Kept { pass: Pass::LiftClosures, finding });
    }
    if census.roots.is_empty() {
        return Ok(());
    }
    let graph = book.graph()?;
    let size = census.code_bytes + book.program().main().image.metadata().len();
    let mut budget = (size / 100 * GROWTH_PERCENT).max(MIN_GROWTH);
    let mut receivers = Receivers::new(census.roots.iter().copied().collect());
    let mut queue: VecDeque<(MethodId, usize)> = census.roots.iter().map(|&root| (root, 0)).collect();
    queue.make_contiguous().sort_by_key(|&(root, _)| book.heat.rank(root));
    while !queue.is_empty() {
        let judge = book.judge(&graph);
        let (program, options, conventions) = (book.program(), book.options, book.conventions());
        let shared = Shared {
            program,
            options,
            conventions,
            judge: &judge,
            graph: &graph,
            census: &census,
            receivers: &receivers,
        };
        let remaining = queue.len();
        let batch: Vec<_> = queue.drain(..remaining.min(BATCH)).collect();
        let progress: Vec<_> =
            batch.par_iter().map(|&(root, waits)| advance(&shared, root, waits < MAX_WAITS)).collect();
        let (mut studies, mut outcomes, mut settled) = (Vec::new(), Vec::new(), Vec::new());
        for (&(root, waits), progress) in batch.iter().zip(progress) {
            match progress? {
                Progress::Waits => {
                    queue.insert(queue.len().min(BATCH / 2), (root, waits + 1));
                    continue;
                }
                Progress::NeedsBudget(study) => studies.push(study),
                Progress::Settled(outcome) => outcomes.push(Ok(outcome)),
            }
            settled.push(root);
        }
        ration(&mut studies, budget * settled.len() / remaining);
        outcomes.par_extend(studies.into_par_iter().map(|study| study.settle(&shared)));
        drop(judge);
        for outcome in outcomes {
            let outcome = outcome?;
            budget = budget.saturating_sub(outcome.copy_bytes);
            outcome.kept.into_iter().for_each(|kept| report(book, kept));
            outcome.ruling.map(|ruling| book.enact(ruling)).transpose()?;
        }
        settled.iter().for_each(|root| _ = receivers.pending.remove(root));
    }
    Ok(())
}

fn report(book: &mut Book<'_>, Kept { pass, finding }: Kept) {
    let other = if pass == Pass::Specialize { Pass::LiftClosures } else { Pass::Specialize };
    book.keep(if book.is_on(pass) { pass } else { other }, finding);
}

enum Progress {
    Waits,
    NeedsBudget(Study),
    Settled(Outcome),
}

/// Takes a family as far as it can go by itself, so that few are in memory at once.
fn advance(shared: &Shared<'_>, root: MethodId, may_wait: bool) -> Result<Progress> {
    Ok(match Study::of(shared, root)? {
        study if study.would_wait && may_wait => Progress::Waits,
        study if study.copying().next().is_some() => Progress::NeedsBudget(study),
        study => Progress::Settled(study.settle(shared)?),
    })
}

/// Spends the bytes on the copies that call their closure repeatedly, and then on the others, smallest first.
fn ration(studies: &mut [Study], mut bytes: usize) {
    let mut wishes = Vec::new();
    for (index, study) in studies.iter().enumerate() {
        wishes.extend(
            study.copying().map(|(closure, trace)| (!trace.is_called_repeatedly, trace.copy_bytes, index, closure)),
        );
    }
    wishes.sort_unstable();
    for (_, cost, index, closure) in wishes {
        match bytes.checked_sub(cost) {
            Some(left) => bytes = left,
            None => studies[index].keep(closure, Reason::OverBudget),
        }
    }
}
