//! Where each captured value is found once the closure that held it is gone.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::family::{ClosureId, Family, Held, RoutineId};
use super::trace::{Kind, Trace};
use crate::error::{Error, Result};
use crate::ir::{Inst, Slot, Table, Value, entities};
use crate::model::{FieldRef, Program, Type};

entities! {
    LeafId, "leaf";
}

/// A captured value that is not itself a closure which goes. It becomes an argument wherever it is needed.
pub(super) struct Leaf {
    /// The routine that it comes from.
    pub body: RoutineId,
    pub source: Source,
    pub held: Type,
    pub name: Arc<str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// It is made before the closure, and so before every call of that.
    Value(Value),
    /// One that is set once.
    Variable(Slot),
    /// An argument that an earlier link gathered, by its position among all.
    Argument(usize),
    /// A capture of the routine's own closure, which stays.
    Field(Arc<FieldRef>),
}

#[derive(Default)]
pub(super) struct Leaves {
    pub all: Table<LeafId, Leaf>,
    known: FxHashMap<(RoutineId, Source, Type), LeafId>,
    /// By closure and capture.
    of_captures: FxHashMap<(ClosureId, usize), LeafId>,
}

/// The closure, link and field that each load reads.
type Reads = FxHashMap<(RoutineId, Inst), (ClosureId, usize, usize)>;

impl Leaves {
    pub fn find(program: &Program, family: &Family, traces: &Table<ClosureId, Trace>) -> Result<Self> {
        let (mut leaves, mut reads) = (Self::default(), Reads::default());
        for (id, used) in traces.iter().flat_map(|(id, trace)| trace.uses.iter().map(move |used| (id, used))) {
            if let Kind::Read { link, field } = used.kind {
                reads.insert((used.body, used.inst), (id, link, field));
            }
        }
        for (id, trace) in traces.iter().filter(|(_, trace)| trace.kept.is_none()) {
            for (capture, held) in trace.holds.iter().enumerate() {
                if held.is_none_or(|held| traces[held.closure].kept.is_some()) {
                    let leaf = leaves.captured(program, family, traces, &reads, (id, capture))?;
                    leaves.of_captures.insert((id, capture), leaf);
                }
            }
        }
        Ok(leaves)
    }

    fn captured(
        &mut self,
        program: &Program,
        family: &Family,
        traces: &Table<ClosureId, Trace>,
        reads: &Reads,
        (id, capture): (ClosureId, usize),
    ) -> Result<LeafId> {
        let (closure, field) = (&family.closures[id], field_of(program, family, id, 0, capture)?);
        let (creator, function) = (closure.creator, family.function(closure.creator));
        let given = match closure.creation.patches[capture] {
            Some(patch) => function[patch].args[1],
            None => function[closure.creation.site].args[capture],
        };
        // A number may have been cut down by a variable that it passed through.
        let first = if field.field_type().is_reference() == Some(true) { function.source(given) } else { given };
        let read = function.producer(first).and_then(|load| Some((&function[load], *reads.get(&(creator, load))?)));
        let mut own_field = None;
        if let Some((load, (owner, link, index))) = read {
            let inherited = match traces[owner].kept {
                None => self.in_field(program, family, owner, link, index)?,
                Some(_) => None,
            };
            if let Some(leaf) = inherited.filter(|&leaf| self.all[leaf].held == field.field_type()) {
                return Ok(leaf);
            }
            let is_fixed = traces[owner].kept.is_some() && !traces[owner].may_change;
            own_field = load.field().filter(|_| is_fixed && function.arguments().first() == load.args.first());
        }
        let variable = function.producer(given).and_then(|load| function[load].slot());
        let source = match (own_field, variable.filter(|&slot| function.only_store(slot).is_some())) {
            (Some(own), _) => Source::Field(own.clone()),
            _ if function.arguments().contains(&first) => Source::Value(first),
            (_, Some(slot)) => Source::Variable(slot),
            _ => Source::Value(given),
        };
        Ok(self.leaf(creator, source, &field))
    }

    /// `None` if the field holds a closure that goes.
    pub fn in_field(
        &mut self,
        program: &Program,
        family: &Family,
        id: ClosureId,
        link: usize,
        field: usize,
    ) -> Result<Option<LeafId>> {
        Ok(match family.closures[id].links[link].fields[field] {
            Held::Link(_) => None,
            Held::Capture(capture) => self.of_captures.get(&(id, capture)).copied(),
            Held::Argument(index) => {
                Some(self.leaf(id.code(), Source::Argument(index), &field_of(program, family, id, link, field)?))
            }
        })
    }

    fn leaf(&mut self, body: RoutineId, source: Source, field: &FieldRef) -> LeafId {
        let (held, name) = (field.field_type(), field.name.clone());
        let key = (body, source.clone(), held.clone());
        *self.known.entry(key).or_insert_with(|| self.all.push(Leaf { body, source, held, name }))
    }
}

fn field_of(program: &Program, family: &Family, id: ClosureId, link: usize, field: usize) -> Result<FieldRef> {
    let link = &family.closures[id].links[link];
    let id = program.fields(link.class.id).nth(field).ok_or_else(|| Error::malformed("a closure lacks a field"))?;
    Ok(program.field(id)?.with_owner(link.class_type()))
}
