//! The rule book: the one place that says whether an edit keeps the promises, and the only way to make one.
//!
//! A pass builds an [`Edit`], has a [`Judge`] rule on it, on any thread, and hands the ruling to the [`Book`]:
//!
//! ```text
//! let graph = book.graph()?;
//! let judge = book.judge(&graph);
//! let rulings: Vec<_> = methods.par_iter().map(|&method| judge.rule_on(edit_of(method))).collect();
//! rulings.into_iter().try_for_each(|ruling| book.enact(ruling).map(drop))
//! ```
//!
//! The rules read the finished code and the code that it came from, and never how the one became the other. A call is
//! matched with its old self by its origin, so new code must keep the origin of the call that it stands for.

mod book;
mod draft;
mod edit;
mod frames;
mod holding;
mod jit_faults;
mod judge;
mod moved_code;
mod routine;
mod store;
mod tail_calls;
mod weight;

pub(crate) use book::Book;
pub(crate) use edit::{Body, COMPARISONS, Declaration, Edit, HAS_ROOM, Home, RETURNED, Source};
pub(crate) use judge::{Approved, Judge, Ruling};
pub(crate) use store::Support;
