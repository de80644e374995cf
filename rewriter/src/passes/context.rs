//! What every pass works with: the program, the user's settings, and the record of what was done.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::findings::{Finding, Findings};
use crate::analysis::conventions::Convention;
use crate::analysis::graph::CallGraph;
use crate::analysis::opt_out::OptOut;
use crate::error::Result;
use crate::il::EncodedBody;
use crate::model::{Code, MethodId, ModuleId, Program};
use crate::pe::{EditRecord, MethodOrigin};
use crate::{Options, Pass, Reason};

pub(super) struct Context<'a> {
    pub program: &'a mut Program,
    pub options: &'a Options,
    /// The calling conventions that a choice must be good on.
    pub conventions: &'static [Convention],
    pub opt_out: OptOut,
    /// Tail calls, by caller and callee, that use the helper only because a closure's captures became arguments.
    pub widened_calls: BTreeSet<(MethodId, MethodId)>,
    findings: Findings,
    edit_count: usize,
    relied_on: BTreeSet<ModuleId>,
    graph: Option<Arc<CallGraph>>,
    changed_since_graph: Vec<MethodId>,
}

impl<'a> Context<'a> {
    pub fn new(program: &'a mut Program, options: &'a Options) -> Result<Self> {
        Ok(Self {
            conventions: Convention::for_runtime(options.runtime.as_deref())?,
            opt_out: OptOut::new(program, &options.exclude)?,
            widened_calls: BTreeSet::new(),
            findings: Findings::new(options),
            edit_count: 0,
            relied_on: BTreeSet::new(),
            graph: None,
            changed_since_graph: Vec::new(),
            program,
            options,
        })
    }

    pub fn is_on(&self, pass: Pass) -> bool {
        self.options.passes.contains(&pass)
    }

    pub fn is_opted_out(&self, id: MethodId) -> bool {
        self.opt_out.covers(self.program, id)
    }

    /// The call graph of the code as it is now. Drop it before asking again, or the next one starts from nothing.
    pub fn graph(&mut self) -> Result<Arc<CallGraph>> {
        let changed = std::mem::take(&mut self.changed_since_graph);
        let graph = match self.graph.take() {
            Some(current) if changed.is_empty() => current,
            stale => Arc::new(match stale.and_then(Arc::into_inner) {
                Some(mut graph) => graph.update(self.program, &changed).map(|()| graph)?,
                None => CallGraph::new(self.program)?,
            }),
        };
        Ok(self.graph.insert(graph).clone())
    }

    /// Records a decision to leave something alone.
    pub fn keep(&mut self, pass: Pass, finding: Finding) {
        self.findings.made.push((pass, None, finding));
    }

    /// Records decisions that stand or fall together as one edit, and says whether the bisect limit allows it.
    #[must_use]
    pub fn begin_edit(&mut self, findings: impl IntoIterator<Item = (Pass, Finding)>) -> bool {
        let allowed = self.options.bisect_limit.is_none_or(|limit| self.edit_count < limit);
        self.edit_count += usize::from(allowed);
        for (pass, finding) in findings {
            if allowed {
                self.findings.made.push((pass, Some(self.edit_count), finding));
            } else {
                self.keep(pass, Finding::new(Reason::BisectLimit, finding.site));
            }
        }
        allowed
    }

    /// Records decisions about single instructions, each change as an edit of its own. Returns the positions to change,
    /// for the methods that have any.
    pub fn begin_edits_at(
        &mut self,
        pass: Pass,
        verdicts: impl IntoIterator<Item = (MethodId, Result<Vec<(usize, Finding)>>)>,
    ) -> Result<Vec<(MethodId, Vec<usize>)>> {
        let mut edits = Vec::new();
        for (method, verdicts) in verdicts {
            let mut positions = Vec::new();
            for (at, finding) in verdicts? {
                if !finding.reason.is_change() {
                    self.keep(pass, finding);
                } else if self.begin_edit([(pass, finding)]) {
                    positions.push(at);
                }
            }
            edits.extend((!positions.is_empty()).then_some((method, positions)));
        }
        Ok(edits)
    }

    /// An edit holds only while these modules' bodies are the ones that run.
    pub fn rely_on(&mut self, modules: impl IntoIterator<Item = ModuleId>) {
        self.relied_on.extend(modules.into_iter().filter(|&module| module != ModuleId::MAIN));
    }

    /// Stores new code. `origins` are the methods whose code it now holds, itself included if it kept its own.
    pub fn set_code(&mut self, pass: Pass, id: MethodId, code: &Code, origins: &[MethodId]) -> Result<()> {
        self.program.set_code(id, code)?;
        self.record(pass, id, origins);
        Ok(())
    }

    /// Stores a changed version of a method's own body.
    pub fn set_body(&mut self, pass: Pass, id: MethodId, body: EncodedBody) {
        self.program.set_body(id, body);
        self.record(pass, id, &[id]);
    }

    fn record(&mut self, pass: Pass, id: MethodId, origins: &[MethodId]) {
        self.rely_on(origins.iter().map(|origin| origin.module));
        let origin = |origin: &MethodId| MethodOrigin {
            assembly: (!origin.is_in_main()).then(|| self.program.module(origin.module).name().to_owned()),
            token: origin.token().0,
        };
        let origins = origins.iter().map(origin).collect();
        self.findings.edits.push(EditRecord { pass, method: id.token().0, origins });
        self.changed_since_graph.push(id);
    }

    pub fn finish(mut self) -> Result<Findings> {
        self.program.check_references()?;
        self.findings.relied_on =
            self.relied_on.iter().map(|&module| self.program.reliance_on(module)).collect::<Result<_>>()?;
        self.findings.relied_on.sort();
        Ok(self.findings)
    }
}
