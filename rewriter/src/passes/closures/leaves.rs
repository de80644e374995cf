//! Where each captured value is found once the closure that held it is gone.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::family::Slot;
use super::plan::{Edit, Leaf, Plan, Source};
use super::trace::{Kind, Use};
use crate::analysis::flow::{Definition, Variable};
use crate::error::{Error, Result};
use crate::il::Op;
use crate::model::{Generics, Type};

/// How far after its creation a closure's last call may be, for its captures to be read from where they were.
const MAX_BRIEF_LIFE: usize = 64;

/// The function and slot that each field load reads, by body and position.
type Reads = FxHashMap<(usize, usize), (usize, Slot)>;

impl Plan<'_> {
    pub fn find_leaves(&mut self) -> Result<()> {
        let mut reads = Reads::default();
        let mut is_held = vec![false; self.traces.len()];
        for (function, trace) in self.traces.iter().enumerate() {
            for used in &trace.uses {
                if let Kind::Read { link, field } = used.kind {
                    reads.insert(
                        (used.body, used.at),
                        (function, self.family.functions[function].links[link].slots[field]),
                    );
                }
            }
            let others = trace.holds.iter().flatten().filter(|held| held.function != function);
            others.for_each(|held| is_held[held.function] = true);
        }
        for (function, trace) in self.traces.iter().enumerate() {
            let mut leaves = Vec::new();
            for (capture, held) in trace.holds.iter().enumerate().filter(|_| trace.kept.is_none()) {
                let is_leaf = held.is_none_or(|held| !self.goes(held.function));
                leaves.push(is_leaf.then(|| self.leaf_of(function, capture, &reads, is_held[function])).transpose()?);
            }
            self.captures.push(leaves);
        }
        Ok(())
    }

    fn leaf_of(&mut self, function: usize, capture: usize, reads: &Reads, is_held: bool) -> Result<usize> {
        let creator = self.family.functions[function].creator;
        let view = &self.family.bodies[creator].view;
        let (value_type, name) = self.field(function, 0, capture)?;
        let (at, operand) = self.filled_at(function, capture);
        let Some(producer) = view.flow.operand(at, operand) else {
            // Values that meet on the stack are like no other capture.
            let unique = view.listing.instructions.len() + self.leaves.len();
            return Ok(self.leaf(creator, Source::Instruction(unique), value_type, name));
        };
        // A number may have been narrowed by a local that it passed through.
        let is_reference = value_type.is_reference() == Some(true);
        let source = if is_reference { view.flow.source(&view.listing, producer) } else { producer };
        let read = reads.get(&(creator, source)).copied();
        match read.filter(|&(owner, _)| self.goes(owner)) {
            Some((owner, Slot::Parameter(index))) => {
                return Ok(self.leaf(owner + 1, Source::Variable(Variable::Argument(index as u16)), value_type, name));
            }
            Some((owner, Slot::Capture(index))) => {
                let inherited = self.captures.get(owner).and_then(|captures| captures[index]);
                if let Some(leaf) = inherited.filter(|&leaf| self.leaves[leaf].value_type == value_type) {
                    return Ok(leaf);
                }
            }
            _ => {}
        }
        let loaded = Variable::of(&view.listing.instructions[producer])
            .filter(|_| matches!(view.op(producer), Op::Ldarg | Op::Ldloc));
        let is_set_once = |variable| {
            matches!(view.flow.definition(variable, producer), Definition::Store(_))
                && view.flow.stores(variable).nth(1).is_none()
        };
        let steady = loaded
            .filter(|&variable| is_set_once(variable) || (!is_held && self.outlasts(function, variable, producer)));
        let cannot_change_in_place = is_reference || matches!(value_type, Type::Primitive(_));
        let source = match (view.constant_argument(source).map(Variable::Argument).or(steady), read) {
            (Some(Variable::Argument(index)), _) => {
                Source::Variable(Variable::Argument(self.renumbered(creator, index)))
            }
            (Some(local), _) => Source::Variable(local),
            (_, Some((owner, Slot::Capture(index)))) if owner + 1 == creator && cannot_change_in_place => {
                Source::OwnCapture(index)
            }
            _ => Source::Instruction(source),
        };
        Ok(self.leaf(creator, source, value_type, name))
    }

    /// Whether the variable is sure to keep the value loaded at `load` until the creator's last use of the function.
    fn outlasts(&self, function: usize, variable: Variable, load: usize) -> bool {
        let creator = self.family.functions[function].creator;
        let (view, uses) = (&self.family.bodies[creator].view, &self.traces[function].uses);
        let block = view.flow.block_of(load);
        let mut last = load;
        for used in uses.iter().filter(|used| used.body == creator) {
            if used.at < load || used.at > load + MAX_BRIEF_LIFE || view.flow.block_of(used.at) != block {
                return false;
            }
            last = last.max(used.at);
        }
        let writes_no_memory = |at: usize| {
            at == self.family.functions[function].site
                || matches!(
                    view.op(at),
                    Op::Nop | Op::Ldarg | Op::Ldloc | Op::Stloc | Op::Ldnull | Op::LdcI4 | Op::Ldfld
                )
        };
        let is_exposed = view.flow.is_address_taken(variable);
        (load..last).all(|at| {
            let is_store = matches!(view.op(at), Op::Starg | Op::Stloc)
                && Variable::of(&view.listing.instructions[at]) == Some(variable);
            !is_store && (!is_exposed || writes_no_memory(at))
        })
    }

    fn leaf(&mut self, body: usize, source: Source, value_type: Type, name: Arc<str>) -> usize {
        *self.known_leaves.entry((body, source, value_type.clone())).or_insert_with(|| {
            let home = if let Source::Variable(variable) = source { Some(variable) } else { None };
            self.leaves.push(Leaf { body, home, value_type, name });
            self.leaves.len() - 1
        })
    }

    fn field(&self, function: usize, link: usize, field: usize) -> Result<(Type, Arc<str>)> {
        let (program, link) = (self.shared.program, &self.family.functions[function].links[link]);
        let id = program.fields(link.class.id).nth(field).ok_or_else(|| Error::malformed("a closure lacks a field"))?;
        let field = program.field(id)?;
        Ok((field.declared_type.substitute(Generics::of_type(&link.arguments)), field.name.clone()))
    }

    /// The instruction that takes a capture's value, and which of its operands that is.
    fn filled_at(&self, function: usize, capture: usize) -> (usize, usize) {
        let function = &self.family.functions[function];
        function.patches[capture].map_or((function.site, capture), |patch| (patch, 1))
    }

    pub fn edit_for_read(&mut self, function: usize, used: &Use, link: usize, field: usize) -> Result<Edit> {
        let leaf = match self.family.functions[function].links[link].slots[field] {
            Slot::Link(_) => None,
            Slot::Capture(capture) => self.captures[function][capture],
            Slot::Parameter(index) => {
                let (value_type, name) = self.field(function, link, field)?;
                Some(self.leaf(function + 1, Source::Variable(Variable::Argument(index as u16)), value_type, name))
            }
        };
        let is_address = self.family.bodies[used.body].view.op(used.at) == Op::Ldflda;
        Ok(leaf.map_or(Edit::Remove, if is_address { Edit::LoadAddress } else { Edit::Load }))
    }

    pub fn edit_creation(&mut self, index: usize) {
        let (function, trace) = (&self.family.functions[index], &self.traces[index]);
        let mut taken = Vec::new();
        for (capture, patch) in function.patches.iter().enumerate() {
            let (at, operand) = self.filled_at(index, capture);
            let value =
                self.captures[index][capture].and_then(|leaf| self.take(function.creator, at, operand, Some(leaf)));
            if patch.is_none() {
                taken.extend(value);
                continue;
            }
            self.routines[function.creator].edits.insert(at, Edit::Take(value.into_iter().collect()));
            if trace.overwritten[capture].is_none_or(|object| !self.goes(object.function)) {
                taken.extend(self.take(function.creator, function.site, capture, None));
            }
        }
        taken.reverse();
        self.routines[function.creator].edits.insert(function.site, Edit::Take(taken));
    }

    /// How to take an operand off the stack, or `None` if it is no longer pushed.
    fn take(&mut self, body: usize, at: usize, operand: usize, leaf: Option<usize>) -> Option<Option<usize>> {
        let stored = leaf.filter(|&leaf| self.leaves[leaf].body == body && self.leaves[leaf].home.is_none());
        let (view, edits) = (&self.family.bodies[body].view, &mut self.routines[body].edits);
        let is_plain_load = |&producer: &usize| {
            let is_load = matches!(view.op(producer), Op::Ldarg | Op::Ldloc)
                || matches!(edits.get(&producer), Some(Edit::Load(_)));
            stored.is_none() && is_load && view.sole_consumer(producer).is_some()
        };
        let Some(producer) = view.flow.operand(at, operand).filter(is_plain_load) else { return Some(stored) };
        edits.insert(producer, Edit::Remove);
        None
    }
}
