//! What happens to each instruction once it is known which closures go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::family::Family;
use super::shared::Shared;
use super::template::Template;
use super::trace::{Kind, Trace, Use};
use crate::analysis::flow::Variable;
use crate::analysis::flow::is_before_return;
use crate::error::Result;
use crate::il::Op;
use crate::model::{MethodRef, ModuleId, Type, Types};
use crate::{Pass, Reason};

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
    pub traces: &'a [Trace],
    pub routines: Vec<Routine>,
    pub leaves: Vec<Leaf>,
    pub objections: Objections,
    may_call_directly: bool,
    pub known_leaves: FxHashMap<(usize, Source, Type), usize>,
    /// For each function that goes: the leaf of each capture, unless that is a closure which goes too.
    pub captures: Vec<Vec<Option<usize>>>,
    pub copies: FxHashMap<Specialization, usize>,
}

impl Routine {
    pub fn new(role: Role, function: usize) -> Self {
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
    pub fn new(
        shared: &'a Shared<'a>,
        family: &'a Family,
        traces: &'a [Trace],
        may_call_directly: bool,
    ) -> Result<Self> {
        let role = |trace: &Trace| if trace.kept.is_some() { Role::Kept } else { Role::Lifted };
        let of_functions = traces.iter().enumerate().map(|(function, trace)| Routine::new(role(trace), function));
        let routines = [Routine::new(Role::Kept, 0)].into_iter().chain(of_functions).collect();
        let (leaves, objections, known_leaves, captures, copies) = Default::default();
        let mut plan = Self {
            shared,
            family,
            traces,
            routines,
            leaves,
            objections,
            may_call_directly,
            known_leaves,
            captures,
            copies,
        };
        plan.find_leaves()?;
        plan.edit_uses()?;
        (0..traces.len())
            .filter(|&function| traces[function].kept.is_none())
            .for_each(|function| plan.edit_creation(function));
        plan.edit_copies()?;
        Ok(plan)
    }

    pub fn goes(&self, function: usize) -> bool {
        self.traces[function].kept.is_none()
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
            && self.may_call_directly
            && link.class.arity > 0
            && is_nameable
            && (has_class || may_cast)
        {
            let routine = &mut self.routines[used.body];
            routine.edits.insert(used.at, Edit::Direct(function));
            routine.casts.extend((!has_class).then_some((receiver, function)));
        }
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
}

/// A captured value that is not itself a closure which goes. It becomes an argument wherever it is needed.
pub(super) struct Leaf {
    /// The body that it comes from.
    pub body: usize,
    /// The variable of that body which holds it for as long as it is needed. Otherwise a new local does.
    pub home: Option<Variable>,
    pub value_type: Type,
    pub name: Arc<str>,
}

/// What makes two captures the same leaf, within a body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// By its number after the rewrite.
    Variable(Variable),
    Instruction(usize),
    OwnCapture(usize),
}
