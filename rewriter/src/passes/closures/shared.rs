//! What the work on every family reads.

use super::receivers::Receivers;
use crate::analysis::closures::Census;
use crate::analysis::conventions::Convention;
use crate::analysis::graph::CallGraph;
use crate::model::Program;
use crate::rules::Judge;
use crate::{Options, Pass};

pub(super) struct Shared<'a> {
    pub program: &'a Program,
    pub options: &'a Options,
    pub conventions: &'static [Convention],
    pub judge: &'a Judge<'a>,
    /// As it was before this pass.
    pub graph: &'a CallGraph,
    pub census: &'a Census,
    pub receivers: &'a Receivers,
}

impl Shared<'_> {
    pub fn is_on(&self, pass: Pass) -> bool {
        self.options.passes.contains(&pass)
    }
}
