//! Turns a table of exception clauses into a tree of regions.

use std::cmp::Reverse;

use crate::il::{Handler, Label};
use crate::ir::{Function, Region, RegionData, RegionKind, Unfit};
use crate::model::{Code, Ref};

/// A protected body with its handlers.
pub(super) struct Try {
    pub body: Region,
    pub start: Label,
    pub handlers: Vec<(Region, Label)>,
}

pub(super) struct Regions {
    /// Outermost first.
    pub tries: Vec<Try>,
    /// The innermost region of each instruction.
    pub of_instruction: Vec<Option<Region>>,
}

pub(super) fn read(function: &mut Function, code: &Code) -> Result<Regions, Unfit> {
    const TANGLED: Unfit = Unfit("its exception regions do not nest");
    let (mut tries, mut spans) = (Vec::new(), Vec::new());
    let mut add = |kind, start: Label, end: Label| {
        let region = function.regions.push(RegionData { kind, parent: None });
        spans.push((start, Reverse(end), region));
        (region, start)
    };
    let mut clauses: Vec<_> = code.regions.iter().collect();
    clauses.sort_by_key(|clause| (clause.try_start, Reverse(clause.try_end)));
    for group in clauses.chunk_by(|one, other| (one.try_start, one.try_end) == (other.try_start, other.try_end)) {
        let (body, start) = add(RegionKind::Try, group[0].try_start, group[0].try_end);
        let mut handlers = Vec::new();
        for clause in group {
            let kind = match &clause.kind {
                Handler::Catch(Ref::Type(class)) => RegionKind::Catch((**class).clone()),
                Handler::Filter(start) => {
                    handlers.push(add(RegionKind::Filter, *start, clause.handler_start));
                    RegionKind::Filtered
                }
                Handler::Finally if group.len() == 1 => RegionKind::Finally,
                Handler::Fault if group.len() == 1 => RegionKind::Fault,
                _ => return Err(TANGLED),
            };
            handlers.push(add(kind, clause.handler_start, clause.handler_end));
        }
        tries.push(Try { body, start, handlers });
    }
    spans.sort();
    let (mut of_instruction, mut open) = (vec![None; code.instructions.len()], Vec::<(Label, Region)>::new());
    for (start, Reverse(end), region) in spans {
        while open.pop_if(|(outer_end, _)| *outer_end <= start).is_some() {}
        if start >= end || open.last().is_some_and(|&(outer_end, _)| outer_end < end) {
            return Err(TANGLED);
        }
        function.regions[region].parent = open.last().map(|&(_, outer)| outer);
        of_instruction.get_mut(start as usize..end as usize).ok_or(TANGLED)?.fill(Some(region));
        open.push((end, region));
    }
    let parent = |region: Region| function.regions[region].parent;
    let are_siblings = |found: &Try| found.handlers.iter().all(|&(handler, _)| parent(handler) == parent(found.body));
    tries.iter().all(are_siblings).then_some(Regions { tries, of_instruction }).ok_or(TANGLED)
}
