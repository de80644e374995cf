//! What every pass works with: the program to read, the user's settings, and the way to have an edit made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::edit::Edit;
use super::judge::{Judge, Refusal, Ruling, Standing};
use super::store::{Store, Support};
use crate::analysis::conventions::Convention;
use crate::analysis::graph::CallGraph;
use crate::analysis::growth::Growth;
use crate::analysis::heat::Heat;
use crate::analysis::memo::Memo;
use crate::analysis::opt_out::OptOut;
use crate::error::Result;
use crate::findings::{Finding, Findings};
use crate::model::{MethodId, MethodRef, ModuleId, Program};
use crate::{Options, Pass, Reason};

/// A pass may add this share of the assembly, or this many bytes if that is more.
const GROWTH_PERCENT: usize = 5;
const MIN_GROWTH: usize = 32 * 1024;
/// A pass may read one instruction for so many bytes of the assembly, or this many instructions if that is more.
const BYTES_PER_EFFORT: usize = 16;
const MIN_EFFORT: usize = 1_500_000;
/// IL and metadata together are about this many times the metadata.
const SIZE_PER_METADATA: usize = 2;

pub(crate) struct Book<'a> {
    pub options: &'a Options,
    pub heat: Heat,
    store: Store<'a>,
    standing: Standing,
    findings: Findings,
    edit_count: usize,
    spent: BTreeMap<Pass, usize>,
    relied_on: BTreeSet<ModuleId>,
    graph: Option<Arc<CallGraph>>,
    /// Some edit holds only as long as the graph does.
    graph_is_relied_on: bool,
}

impl<'a> Book<'a> {
    pub fn new(program: &'a mut Program, options: &'a Options) -> Result<Self> {
        let standing = Standing {
            conventions: Convention::for_runtime(options.runtime.as_deref())?,
            policy: options.tail_policy,
            opt_out: OptOut::new(program, &options.exclude)?,
            growth: Growth::default(),
            first_frames: FxHashMap::default(),
            outlines: Memo::default(),
            changed_since_graph: BTreeSet::new(),
        };
        Ok(Self {
            options,
            heat: Heat::of(program, options.profile.as_ref()),
            store: Store::new(program),
            standing,
            findings: Findings::new(options),
            edit_count: 0,
            spent: BTreeMap::new(),
            relied_on: BTreeSet::new(),
            graph: None,
            graph_is_relied_on: false,
        })
    }

    pub fn program(&self) -> &Program {
        self.store.program()
    }

    pub fn is_on(&self, pass: Pass) -> bool {
        self.options.passes.contains(&pass)
    }

    /// The calling conventions that a choice must be good on.
    pub fn conventions(&self) -> &'static [Convention] {
        self.standing.conventions
    }

    /// The call graph of the code as it is now. Drop it before asking again, or the next one starts from nothing.
    pub fn graph(&mut self) -> Result<Arc<CallGraph>> {
        let changed: Vec<MethodId> = std::mem::take(&mut self.standing.changed_since_graph).into_iter().collect();
        changed.iter().for_each(|id| self.standing.outlines.forget(id));
        let graph = match self.graph.take() {
            Some(current) if changed.is_empty() => current,
            stale => Arc::new(match stale.and_then(Arc::into_inner) {
                Some(mut graph) => graph.update(self.program(), &changed).map(|()| graph)?,
                None => CallGraph::new(self.program())?,
            }),
        };
        Ok(self.graph.insert(graph).clone())
    }

    /// The graph may be older than the latest edits.
    pub fn judge<'b>(&'b self, graph: &'b CallGraph) -> Judge<'b> {
        Judge::new(self.program(), graph, &self.standing)
    }

    /// The bytes that the pass may still add. Edits past that are refused, so a pass should offer its best ones first.
    pub fn budget(&self, pass: Pass) -> usize {
        let allowed = (self.size() / 100 * GROWTH_PERCENT).max(MIN_GROWTH);
        allowed.saturating_sub(self.spent.get(&pass).copied().unwrap_or(0))
    }

    /// The instructions that a pass may read in its tries, so that weaving stays a small part of a build.
    pub fn effort(&self) -> usize {
        (self.size() / BYTES_PER_EFFORT).max(MIN_EFFORT)
    }

    fn size(&self) -> usize {
        self.program().main().image.metadata().len() * SIZE_PER_METADATA
    }

    /// Records a decision to leave something alone.
    pub fn keep(&mut self, pass: Pass, finding: Finding) {
        self.findings.record(pass, None, finding);
    }

    /// Whether [`Book::enact`] would make the edit. Support code that it names must be added before that.
    pub fn admits(&self, ruling: &Ruling) -> bool {
        self.obstacle(ruling).is_none()
    }

    fn obstacle(&self, ruling: &Ruling) -> Option<Reason> {
        let approved = match ruling {
            Ok(approved) => approved,
            Err(refusal) => return Some(refusal.reason),
        };
        if self.options.bisect_limit.is_some_and(|limit| self.edit_count >= limit) {
            return Some(Reason::BisectLimit);
        }
        (approved.added_bytes > self.budget(approved.payer()?)).then_some(Reason::OverBudget)
    }

    /// Makes the edit or records why not, and says which.
    pub fn enact(&mut self, ruling: Ruling) -> Result<bool> {
        let obstacle = self.obstacle(&ruling);
        let (mut approved, reason) = match (ruling, obstacle) {
            (Ok(approved), obstacle) => (approved, obstacle),
            (Err(Refusal { reason, findings, .. }), _) => {
                self.decline(findings, reason);
                return Ok(false);
            }
        };
        let findings = std::mem::take(&mut approved.edit.findings);
        if let Some(reason) = reason {
            self.decline(findings, reason);
            return Ok(false);
        }
        self.edit_count += 1;
        findings.into_iter().for_each(|(pass, finding)| self.findings.record(pass, Some(self.edit_count), finding));
        approved.payer().into_iter().for_each(|pass| *self.spent.entry(pass).or_default() += approved.added_bytes);
        self.graph_is_relied_on |= approved.relies_on_graph;
        let sources = approved.edit.bodies.iter().flat_map(|body| body.sources()).map(|source| source.id.module);
        self.relied_on.extend(sources.chain(approved.edit.relies_on.iter().copied()));
        let stored = self.store.edit(approved.edit, &approved.flags)?;
        for (&id, frame) in stored.iter().zip(approved.first_frames) {
            self.standing.first_frames.entry(id).or_insert(frame);
        }
        stored.iter().for_each(|id| self.standing.outlines.forget(id));
        self.standing.changed_since_graph.extend(stored);
        Ok(true)
    }

    /// Has each edit ruled on, side by side, and then enacts them in order.
    pub fn propose(&mut self, edits: Vec<Edit>) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let graph = self.graph()?;
        let rulings: Vec<Ruling> = {
            let judge = self.judge(&graph);
            edits.into_par_iter().map(|edit| judge.rule_on(edit)).collect()
        };
        rulings.into_iter().try_for_each(|ruling| self.enact(ruling).map(drop))
    }

    fn decline(&mut self, findings: Vec<(Pass, Finding)>, reason: Reason) {
        findings.into_iter().for_each(|(pass, finding)| self.keep(pass, Finding { reason, ..finding }));
    }

    /// Adds classes and methods that hold no code of the input, for many edits to call.
    pub fn add_support<T>(&mut self, pass: Pass, add: impl FnOnce(&mut Support<'_, 'a>) -> Result<T>) -> Result<T> {
        let mut support = Support::new(pass, &mut self.store);
        let added = add(&mut support)?;
        self.standing.changed_since_graph.extend(support.finish());
        Ok(added)
    }

    pub fn has_support(&self, name: &str) -> bool {
        self.store.has_support(name)
    }

    /// The method that a planned call of support code reaches, once that has been added.
    pub fn support(&self, planned: &MethodRef) -> Option<MethodRef> {
        self.store.support(planned)
    }

    pub fn finish(mut self) -> Result<Findings> {
        let program = self.store.program();
        program.check_references()?;
        self.relied_on.extend(self.graph.iter().filter(|_| self.graph_is_relied_on).flat_map(|it| it.modules_read()));
        self.relied_on.remove(&ModuleId::MAIN);
        self.findings.relied_on =
            self.relied_on.iter().map(|&module| program.reliance_on(module)).collect::<Result<_>>()?;
        self.findings.relied_on.sort();
        self.findings.warnings.extend(self.heat.warning);
        self.findings.edits = self.store.finish()?;
        Ok(self.findings)
    }
}
