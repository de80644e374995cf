//! Exception regions: how they nest, and how control may enter and leave them (I.12.4.2).

use std::cmp::Reverse;
use std::ops::Range;

use super::fault::{Finding, Rule};
use crate::il::{Handler, Listing, Op};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Catch,
    Filter,
    /// Or a fault handler.
    Finally,
    Try,
}

struct Block {
    kind: Kind,
    range: Range<usize>,
    /// The index of its clause.
    clause: usize,
    parent: Option<usize>,
}

/// The try, filter and handler blocks of a method, as a tree.
#[derive(Default)]
pub(super) struct Blocks {
    blocks: Vec<Block>,
    /// By instruction; empty in a method without regions.
    innermost: Vec<Option<usize>>,
    /// For each clause, its try block.
    guarded: Vec<Range<usize>>,
}

impl Blocks {
    pub fn new(listing: &Listing, findings: &mut Vec<Finding>) -> Self {
        if listing.regions.is_empty() {
            return Self::default();
        }
        let (mut blocks, mut guarded) = (Vec::new(), Vec::new());
        for (clause, region) in listing.regions.iter().enumerate() {
            let mut add = |kind, start: u32, end: u32| {
                blocks.push(Block { kind, range: start as usize..end as usize, clause, parent: None });
            };
            add(Kind::Try, region.try_start, region.try_end);
            let is_finally = matches!(region.kind, Handler::Finally | Handler::Fault);
            add(if is_finally { Kind::Finally } else { Kind::Catch }, region.handler_start, region.handler_end);
            if let Handler::Filter(start) = region.kind {
                add(Kind::Filter, start, region.handler_start);
            }
            guarded.push(region.try_start as usize..region.try_end as usize);
        }
        blocks.sort_by_key(|block| (block.range.start, Reverse(block.range.end), block.kind, Reverse(block.clause)));
        // Several handlers may share one try block.
        blocks.dedup_by(|a, b| a.kind == Kind::Try && b.kind == Kind::Try && a.range == b.range);

        let mut innermost = Vec::with_capacity(listing.instructions.len());
        let (mut open, mut next): (Option<usize>, usize) = (None, 0);
        for at in 0..listing.instructions.len() {
            while let Some(ended) = open.filter(|&block| blocks[block].range.end <= at) {
                open = blocks[ended].parent;
            }
            while blocks.get(next).is_some_and(|block| block.range.start == at) {
                let problem = open.and_then(|outer| nesting_fault(&blocks[outer], &blocks[next]));
                findings.extend(problem.map(|problem| (Rule::Regions, Some(at), problem.to_owned())));
                blocks[next].parent = open.replace(next);
                next += 1;
            }
            innermost.push(open);
        }
        Self { blocks, innermost, guarded }
    }

    /// From the innermost outwards.
    fn around(&self, at: usize) -> impl Iterator<Item = &Block> {
        let innermost = self.innermost.get(at).copied().flatten();
        std::iter::successors(innermost, |&block| self.blocks[block].parent).map(|block| &self.blocks[block])
    }

    pub fn is_protected(&self, at: usize) -> bool {
        self.around(at).next().is_some()
    }

    /// What is wrong with the instruction at `from` passing control to `to`, with `depth` values on the stack.
    #[inline]
    pub fn transfer_fault(&self, op: Op, from: usize, to: usize, depth: usize) -> Option<&'static str> {
        if self.blocks.is_empty() {
            return None;
        }
        let mut left = self.around(from).take_while(|block| !block.range.contains(&to));
        if op != Op::Leave && left.next().is_some() {
            return Some("control leaves an exception region without leave");
        }
        let mut resumed = None;
        for block in left {
            match block.kind {
                Kind::Finally | Kind::Filter => return Some("leave cannot end a finally, fault or filter block"),
                Kind::Catch => resumed = Some(&self.guarded[block.clause]),
                Kind::Try => {}
            }
        }
        self.around(to).take_while(|block| !block.range.contains(&from)).find_map(|block| match block.kind {
            Kind::Try if resumed == Some(&block.range) => None,
            Kind::Try if block.range.start != to => Some("control enters the middle of a try block"),
            Kind::Try => (depth > 0).then_some("the stack is not empty on entering a try block"),
            _ => Some("control enters a handler without an exception"),
        })
    }

    /// What is wrong with an instruction that ends a method or a handler standing at `at`.
    pub fn ending_fault(&self, op: Op, at: usize) -> Option<&'static str> {
        let innermost = || self.around(at).next().map(|block| block.kind);
        match op {
            Op::Ret | Op::Jmp if self.is_protected(at) => {
                Some("the method cannot return from inside an exception region")
            }
            Op::Endfinally if innermost() != Some(Kind::Finally) => Some("it is not in a finally or fault block"),
            Op::Endfilter if innermost() != Some(Kind::Filter) => Some("it is not in a filter"),
            Op::Rethrow if self.around(at).all(|block| block.kind != Kind::Catch) => Some("it is not in a catch block"),
            _ => None,
        }
    }
}

fn nesting_fault(outer: &Block, inner: &Block) -> Option<&'static str> {
    if inner.range.end > outer.range.end || inner.clause == outer.clause {
        Some("exception regions overlap")
    } else if inner.clause > outer.clause {
        Some("an exception region is listed after the one around it")
    } else {
        None
    }
}
