//! What happens to each instruction once it is known which closures go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Shared;
use super::family::{Family, Slot};
use super::receivers::Receiver;
use super::template::Template;
use super::trace::{Kind, Trace, Use};
use crate::analysis::flow::is_before_return;
use crate::error::{Error, Result};
use crate::il::Op;
use crate::model::{Generics, MethodRef, ModuleId, Type, Types};
use crate::{Pass, Reason};

/// Copies for one closure, and the size of a copy's type arguments. Polymorphic recursion stops at these.
const MAX_COPIES: usize = 24;
const MAX_TYPE_PARTS: usize = 64;

/// A captured value that is not itself a closure which goes. It becomes an argument wherever it is needed.
pub(super) struct Leaf {
    /// The body that it comes from.
    pub body: usize,
    /// Which argument of that body holds it for good. Otherwise a new local does.
    pub argument: Option<usize>,
    pub value_type: Type,
    pub name: Arc<str>,
}

/// What makes two captures the same leaf, within a body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Argument(usize),
    Instruction(usize),
    OwnCapture(usize),
}

#[derive(Clone)]
pub(super) enum Edit {
    Remove,
    /// Takes values off the stack, last first, into leaves or nowhere.
    Take(Vec<Option<usize>>),
    Load(usize),
    LoadAddress(usize),
    Call {
        target: usize,
        bound: Types,
    },
    /// A tail call to itself.
    Loop,
    /// A call to this function, which stays a closure.
    Direct(usize),
}

/// A higher-order function at given type arguments, with closures in place of some arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Specialization {
    pub method: MethodRef,
    /// Each argument, with the function that it holds.
    pub closures: Vec<(u16, usize)>,
    pub checks_null: bool,
}

pub(super) enum Role {
    /// The root, or the code of a closure that stays.
    Kept,
    Lifted,
    Copy(Specialization, Arc<Template>),
}

/// A method of the result. Those of the family's bodies come first, at the same numbers.
pub(super) struct Routine {
    pub role: Role,
    /// The function that must stay a closure if this cannot be done.
    pub function: usize,
    pub edits: BTreeMap<usize, Edit>,
    /// Values that become the receiver of a direct call to a function.
    pub casts: BTreeMap<usize, usize>,
    /// The leaves and type variables that it takes besides its own.
    pub leaves: BTreeSet<usize>,
    pub variables: BTreeSet<u32>,
    /// Unused last arguments, which give its tail calls room to be jumps.
    pub padding: usize,
}

/// A call between routines.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub at: usize,
    pub is_tail: bool,
}

/// Functions that must stay closures after all.
pub(super) type Objections = Vec<(usize, Reason)>;

pub(super) struct Plan<'a> {
    pub shared: &'a Shared<'a>,
    pub family: &'a Family,
    traces: &'a [Trace],
    pub routines: Vec<Routine>,
    pub leaves: Vec<Leaf>,
    pub objections: Objections,
    /// Tail calls between routines that now use the helper, and are left for `strip-tail`.
    pub widened: Vec<Edge>,
    known_leaves: FxHashMap<(usize, Source, Type), usize>,
    /// For each function that goes: the leaf of each capture, unless that is a closure which goes too.
    captures: Vec<Vec<Option<usize>>>,
    copies: FxHashMap<Specialization, usize>,
}

impl Routine {
    fn new(role: Role, function: usize) -> Self {
        let (edits, casts, leaves, variables) = Default::default();
        Self { role, function, edits, casts, leaves, variables, padding: 0 }
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.role, Role::Kept)
    }

    pub fn is_copy(&self) -> bool {
        matches!(self.role, Role::Copy(..))
    }

    pub fn calls(&self) -> impl Iterator<Item = (usize, usize, &Types)> {
        self.edits.iter().filter_map(|(&at, edit)| match edit {
            Edit::Call { target, bound } => Some((at, *target, bound)),
            _ => None,
        })
    }
}

impl<'a> Plan<'a> {
    pub fn new(shared: &'a Shared<'a>, family: &'a Family, traces: &'a [Trace]) -> Result<Self> {
        let role = |trace: &Trace| if trace.kept.is_some() { Role::Kept } else { Role::Lifted };
        let of_functions = traces.iter().enumerate().map(|(function, trace)| Routine::new(role(trace), function));
        let routines = [Routine::new(Role::Kept, 0)].into_iter().chain(of_functions).collect();
        let (leaves, objections, widened, known_leaves, captures, copies) = Default::default();
        let mut plan =
            Self { shared, family, traces, routines, leaves, objections, widened, known_leaves, captures, copies };
        let mut reads = FxHashMap::default();
        for (function, trace) in traces.iter().enumerate() {
            for used in &trace.uses {
                if let Kind::Read { link, field } = used.kind {
                    reads.insert((used.body, used.at), (function, family.functions[function].links[link].slots[field]));
                }
            }
        }
        for function in 0..traces.len() {
            let captures = if plan.goes(function) { plan.find_leaves(function, &reads)? } else { Vec::new() };
            plan.captures.push(captures);
        }
        plan.edit_uses()?;
        (0..traces.len())
            .filter(|&function| traces[function].kept.is_none())
            .for_each(|function| plan.edit_creation(function));
        plan.edit_copies()?;
        Ok(plan)
    }

    fn goes(&self, function: usize) -> bool {
        self.traces[function].kept.is_none()
    }

    fn leaf(&mut self, body: usize, source: Source, value_type: Type, name: Arc<str>) -> usize {
        *self.known_leaves.entry((body, source, value_type.clone())).or_insert_with(|| {
            let argument = if let Source::Argument(index) = source { Some(index) } else { None };
            self.leaves.push(Leaf { body, argument, value_type, name });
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

    fn find_leaves(
        &mut self,
        function: usize,
        reads: &FxHashMap<(usize, usize), (usize, Slot)>,
    ) -> Result<Vec<Option<usize>>> {
        let family = self.family;
        let creator = family.functions[function].creator;
        let view = &family.bodies[creator].view;
        let mut found = Vec::new();
        for (capture, held) in self.traces[function].holds.iter().enumerate() {
            if held.is_some_and(|held| self.goes(held.function)) {
                found.push(None);
                continue;
            }
            let (value_type, name) = self.field(function, 0, capture)?;
            let (at, operand) = self.filled_at(function, capture);
            let Some(source) = view.flow.operand(at, operand).map(|producer| view.flow.source(&view.listing, producer))
            else {
                // Values that meet on the stack are like no other capture.
                let unique = view.listing.instructions.len() + self.leaves.len();
                found.push(Some(self.leaf(creator, Source::Instruction(unique), value_type, name)));
                continue;
            };
            let cannot_change_in_place =
                value_type.is_reference() == Some(true) || matches!(value_type, Type::Primitive(_));
            let (body, source) = match (view.constant_argument(source), reads.get(&(creator, source))) {
                (Some(index), _) => (creator, Source::Argument(self.renumbered(creator, index).into())),
                (_, Some(&(owner, Slot::Parameter(index)))) if self.goes(owner) => (owner + 1, Source::Argument(index)),
                (_, Some(&(owner, Slot::Capture(index)))) if self.goes(owner) => {
                    let inherited = self.captures.get(owner).and_then(|captures| captures[index]);
                    if let Some(leaf) = inherited.filter(|&leaf| self.leaves[leaf].value_type == value_type) {
                        found.push(Some(leaf));
                        continue;
                    }
                    (creator, Source::Instruction(source))
                }
                (_, Some(&(owner, Slot::Capture(index)))) if owner + 1 == creator && cannot_change_in_place => {
                    (creator, Source::OwnCapture(index))
                }
                _ => (creator, Source::Instruction(source)),
            };
            found.push(Some(self.leaf(body, source, value_type, name)));
        }
        Ok(found)
    }

    /// The number that an argument has after the rewrite.
    pub fn renumbered(&self, routine: usize, argument: u16) -> u16 {
        match &self.routines[routine].role {
            Role::Kept => argument,
            Role::Lifted => {
                let function = &self.family.functions[routine - 1];
                (function.arguments_before(function.links.len() - 1) as u16).saturating_add(argument).saturating_sub(1)
            }
            Role::Copy(copy, _) => argument - copy.closures.iter().filter(|&&(gone, _)| gone < argument).count() as u16,
        }
    }

    fn edit_uses(&mut self) -> Result<()> {
        let mut handovers = BTreeMap::<(usize, usize), Vec<(u16, usize)>>::new();
        for (function, trace) in self.traces.iter().enumerate() {
            for used in &trace.uses {
                let edit = match &used.kind {
                    Kind::Call { receiver: Some(receiver), .. } if !self.goes(function) => {
                        self.call_directly(function, used, *receiver);
                        continue;
                    }
                    _ if !self.goes(function) => continue,
                    Kind::Carry => Edit::Remove,
                    &Kind::Read { link, field } => self.edit_for_read(function, used, link, field)?,
                    Kind::Call { bound, .. } => Edit::Call { target: function + 1, bound: bound.clone() },
                    Kind::Handover(receiver) => {
                        handovers.entry((used.body, used.at)).or_default().push((receiver.argument, function));
                        continue;
                    }
                };
                self.routines[used.body].edits.insert(used.at, edit);
            }
        }
        for ((body, at), closures) in handovers {
            let blamed = closures[0].1;
            self.call_copy(body, at, closures, blamed)?;
        }
        Ok(())
    }

    fn edit_for_read(&mut self, function: usize, used: &Use, link: usize, field: usize) -> Result<Edit> {
        let leaf = match self.family.functions[function].links[link].slots[field] {
            Slot::Link(_) => None,
            Slot::Capture(capture) => self.captures[function][capture],
            Slot::Parameter(index) => {
                let (value_type, name) = self.field(function, link, field)?;
                Some(self.leaf(function + 1, Source::Argument(index), value_type, name))
            }
        };
        let is_address = self.family.bodies[used.body].view.op(used.at) == Op::Ldflda;
        Ok(leaf.map_or(Edit::Remove, if is_address { Edit::LoadAddress } else { Edit::Load }))
    }

    fn call_directly(&mut self, function: usize, used: &Use, receiver: usize) {
        let (body, [link]) = (&self.family.bodies[used.body], self.family.functions[function].links.as_slice()) else {
            return;
        };
        let view = &body.view;
        let has_class = matches!(view.op(receiver), Op::Newobj | Op::Ldsfld | Op::Ldarg);
        // A cast to a generic class may cost more than the virtual call that it saves.
        let may_cast = view.sole_consumer(receiver).is_some() && (link.class.arity > 1 || link.arguments.is_empty());
        let program = self.shared.program;
        let is_nameable = link
            .arguments
            .iter()
            .all(|argument| body.scope.of_type.contains(argument) || body.scope.of_method.contains(argument))
            && program.can_name_type(Some(program.owner(view.method)), &Type::class(link.class.id, Types::default()));
        if self.shared.is_on(Pass::LiftClosures)
            && !self.shared.with_jumps.contains(&view.method)
            && link.class.arity > 0
            && is_nameable
            && (has_class || may_cast)
        {
            let routine = &mut self.routines[used.body];
            routine.edits.insert(used.at, Edit::Direct(function));
            routine.casts.extend((!has_class).then_some((receiver, function)));
        }
    }

    fn edit_creation(&mut self, index: usize) {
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
        let stored = leaf.filter(|&leaf| self.leaves[leaf].body == body && self.leaves[leaf].argument.is_none());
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

    /// What the call at `at` named before the rewrite, in the family's terms.
    pub fn callee(&self, routine: usize, at: usize) -> Option<MethodRef> {
        match &self.routines[routine].role {
            Role::Copy(copy, template) => {
                Some(template.code.instructions[at].method()?.substitute(copy.method.generics()))
            }
            _ => {
                let body = &self.family.bodies[routine];
                let callee = self.shared.program.resolve_method(ModuleId::MAIN, body.view.token(at)).ok()?;
                Some(callee.substitute(body.scope.generics()))
            }
        }
    }

    pub fn op(&self, routine: usize, at: usize) -> Option<Op> {
        match &self.routines[routine].role {
            Role::Copy(_, template) => template.code.op(at),
            _ => self.family.bodies[routine].view.listing.op(at),
        }
    }

    pub fn is_tail_edge(&self, routine: usize, at: usize) -> bool {
        match &self.routines[routine].role {
            Role::Copy(_, template) => is_before_return(&template.code, at),
            _ => is_before_return(&self.family.bodies[routine].view.listing, at),
        }
    }

    pub fn edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (from, routine) in self.routines.iter().enumerate() {
            edges.extend(routine.calls().map(|(at, to, _)| Edge {
                from,
                to,
                at,
                is_tail: self.is_tail_edge(from, at),
            }));
        }
        edges
    }

    fn call_copy(&mut self, from: usize, at: usize, mut closures: Vec<(u16, usize)>, blamed: usize) -> Result<()> {
        let method = self.callee(from, at).ok_or_else(|| Error::malformed("a call names no method"))?;
        closures.sort_unstable();
        let copy = Specialization { method, closures, checks_null: self.op(from, at) == Some(Op::Callvirt) };
        let target = match self.copies.get(&copy) {
            Some(&known) => known,
            None => match self.template_for(&copy, blamed) {
                Ok(template) => {
                    self.copies.insert(copy.clone(), self.routines.len());
                    self.routines.push(Routine::new(Role::Copy(copy, template), blamed));
                    self.routines.len() - 1
                }
                Err(reason) => return Ok(self.objections.push((blamed, reason))),
            },
        };
        self.routines[from].edits.insert(at, Edit::Call { target, bound: Types::default() });
        Ok(())
    }

    fn template_for(&self, copy: &Specialization, blamed: usize) -> Result<Arc<Template>, Reason> {
        let Generics { of_type, of_method } = copy.method.generics();
        let made = self.routines[self.family.bodies.len()..].iter().filter(|routine| routine.function == blamed);
        if made.count() >= MAX_COPIES
            || of_type.iter().chain(of_method).any(|argument| argument.is_larger_than(MAX_TYPE_PARTS))
        {
            return Err(Reason::OverBudget);
        }
        self.shared.receivers.template(self.shared.program, copy.method.definition.ok_or(Reason::DependencyMissing)?)
    }

    /// Copies made on the way are added to the end, and edited in their turn.
    fn edit_copies(&mut self) -> Result<()> {
        let mut index = self.family.bodies.len();
        while let Some(Routine { role: Role::Copy(copy, template), function: blamed, .. }) = self.routines.get(index) {
            let (copy, blamed) = (copy.clone(), *blamed);
            let mut handovers: BTreeMap<usize, Vec<(u16, usize)>> =
                template.hidden_calls.iter().map(|&(at, _)| (at, Vec::new())).collect();
            for (&(argument, function), method) in copy.closures.iter().zip(copy.method.definition.iter().cycle()) {
                let receiver =
                    Receiver { method: *method, argument, arity: self.family.functions[function].first().class.arity };
                let usage = match self.shared.receivers.usage(self.shared.program, receiver) {
                    Ok(usage) => usage,
                    Err(reason) => return Ok(self.objections.push((function, reason))),
                };
                let edits = &mut self.routines[index].edits;
                edits.extend(usage.carriers.iter().map(|&at| (at, Edit::Remove)));
                edits.extend(
                    usage.calls.iter().map(|&at| (at, Edit::Call { target: function + 1, bound: Types::default() })),
                );
                usage
                    .handovers
                    .iter()
                    .for_each(|(at, next)| handovers.entry(*at).or_default().push((next.argument, function)));
            }
            for (at, closures) in handovers {
                self.call_copy(index, at, closures, blamed)?;
            }
            index += 1;
        }
        Ok(())
    }
}
