//! A method with the closures that it creates, and those that they create.
//!
//! A closure is followed only within its family, so families are analysed and rewritten one by one.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::application::Stage;
use super::patches::{Creation, creation, creations};
use super::variables::{Scope, Variables, number_of};
use crate::analysis::closures::{Census, Class};
use crate::error::Result;
use crate::findings::Site;
use crate::il::Op;
use crate::ir::{Entity, Function, Inst, Table, Value, entities, lift};
use crate::model::{Generics, MethodId, Program, Type, Types};

/// Each link takes up to five arguments.
const MAX_LINKS: usize = 12;

entities! {
    ClosureId, "closure";
    /// A method of the result: the root, then the code of each closure, then any copies.
    RoutineId, "routine";
}

impl ClosureId {
    pub fn code(self) -> RoutineId {
        RoutineId::new(self.index() + 1)
    }
}

impl RoutineId {
    pub const ROOT: Self = Self(0);
}

/// What a field of a link holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Held {
    Capture(usize),
    /// An argument that an earlier link was given.
    Argument(usize),
    /// An earlier link's object.
    Link(usize),
}

/// One of the classes that make up a closure. Each but the last only gathers arguments and creates the next.
pub(super) struct Link {
    pub class: Class,
    pub arguments: Types,
    pub fields: Vec<Held>,
    /// How many instructions in the code of earlier links, and in its own if that only forwards, name the class.
    pub forwarding_mentions: usize,
}

/// A function of the source. It has several links if it is generic or takes more than five arguments.
pub(super) struct Closure {
    pub links: Vec<Link>,
    /// The type variables that a caller supplies.
    pub bound: Vec<u32>,
    pub creator: RoutineId,
    pub creation: Creation,
    /// Nothing is known of its fields or type arguments.
    pub is_opaque: bool,
}

pub(super) struct Body {
    pub method: MethodId,
    pub scope: Scope,
    /// In the family's type variables. Most closures escape at once, and then their code is never lifted.
    pub function: Option<Function>,
}

#[derive(Default)]
pub(super) struct Family {
    pub bodies: Table<RoutineId, Body>,
    pub closures: Table<ClosureId, Closure>,
    pub variables: Variables,
    /// The closure that each instruction creates or patches.
    pub built_by: FxHashMap<(RoutineId, Inst), ClosureId>,
}

impl Link {
    pub fn class_type(&self) -> Type {
        Type::class(self.class.id, self.arguments.clone())
    }
}

impl Body {
    pub fn lift(&mut self, program: &Program) {
        self.function = lift(program, self.method).ok();
        self.function.iter_mut().for_each(|function| function.substitute(self.scope.generics()));
    }
}

impl Closure {
    pub fn first(&self) -> &Link {
        &self.links[0]
    }

    pub fn last(&self) -> &Link {
        &self.links[self.links.len() - 1]
    }

    pub fn stages(&self) -> Vec<Stage> {
        self.links.iter().map(|link| Stage { arity: link.class.arity, entry: Some(link.class.entry) }).collect()
    }

    /// How many arguments the links before this one take.
    pub fn arguments_before(&self, link: usize) -> usize {
        self.links[..link].iter().map(|link| link.class.arity).sum()
    }

    pub fn place(&self) -> Site {
        Site::Closure(self.first().class.id, self.last().class.entry)
    }

    /// The types of all its arguments, and of its result.
    pub fn signature(&self, program: &Program) -> Result<(Vec<Type>, Type)> {
        let (mut parameters, mut result) = (Vec::new(), Type::VOID);
        for link in self.links.iter().filter(|link| link.class.arity > 0) {
            let signature = program.signature(link.class.entry)?.substitute(Generics::of_type(&link.arguments));
            parameters.extend(signature.parameters);
            result = signature.result;
        }
        Ok((parameters, result))
    }
}

impl Family {
    pub fn of(program: &Program, census: &Census, root: MethodId) -> Result<Self> {
        let mut family = Self::default();
        let of_type = family.variables.declare(program, program.owner(root).token(), None)?;
        let of_method = family.variables.declare(program, root.token(), Some(&of_type))?;
        let mut body = Body { method: root, scope: Scope { of_type, of_method }, function: None };
        body.lift(program);
        let mut pending = VecDeque::from([family.bodies.push(body)]);
        while let Some(creator) = pending.pop_front() {
            let Some(function) = &mut family.bodies[creator].function else { continue };
            for creation in creations(program, census, function) {
                pending.push_back(family.add(program, census, creator, creation)?);
            }
        }
        Ok(family)
    }

    pub fn root(&self) -> MethodId {
        self.bodies[RoutineId::ROOT].method
    }

    /// The code of a body in which something was found.
    pub fn function(&self, body: RoutineId) -> &Function {
        self.bodies[body].function.as_ref().expect("only code that was lifted is followed")
    }

    pub fn site(&self, body: RoutineId, inst: Inst) -> Site {
        Site::Instruction(self.bodies[body].method, self.function(body)[inst].origin)
    }

    fn add(&mut self, program: &Program, census: &Census, creator: RoutineId, creation: Creation) -> Result<RoutineId> {
        let (class, patches) = (creation.class, || creation.patches.iter().flatten().copied());
        let given = self.arguments_at(program, self.function(creator), &creation)?;
        let is_opaque = census.mentions(class.id).stores != patches().count()
            || self.function(creator)[creation.site].args.len() != class.captures
            || given.is_none();
        let arguments = given.map_or_else(|| self.variables.declare(program, class.id.token(), None), Ok)?;
        let id = ClosureId::new(self.closures.len());
        self.built_by.extend(patches().chain([creation.site]).map(|inst| ((creator, inst), id)));
        let fields = (0..class.captures).map(Held::Capture).collect();
        let links = vec![Link { class, arguments, fields, forwarding_mentions: 0 }];
        let mut closure = Closure { links, bound: Vec::new(), creator, creation, is_opaque };
        loop {
            let (last, of_type) = (closure.last().class, closure.last().arguments.clone());
            let of_method = self.variables.declare(program, last.entry.token(), Some(&of_type))?;
            let mut body = Body { method: last.entry, scope: Scope { of_type, of_method }, function: None };
            if census.mentions(last.id).is_involved {
                body.lift(program);
            }
            let next = body.function.as_ref().filter(|_| closure.links.len() < MAX_LINKS);
            let Some(link) = next.and_then(|function| self.next_link(program, census, &mut closure, function)) else {
                closure.is_opaque |= last.arity == 0;
                self.closures.push(closure);
                return Ok(self.bodies.push(body));
            };
            closure.links.push(link);
            closure.bound.extend(body.scope.of_method.iter().filter_map(number_of));
        }
    }

    /// The type arguments that a class is created with, if they are plain variables.
    fn arguments_at(&self, program: &Program, function: &Function, creation: &Creation) -> Result<Option<Types>> {
        let arguments = function[creation.site].class().map(Type::arguments).unwrap_or_default();
        let are_plain = self.variables.stand_for(program, creation.class.id.token(), arguments)?;
        Ok(are_plain.then(|| arguments.iter().cloned().collect()))
    }

    /// The link that the last one's code creates, if it does nothing else and gives it only what it has.
    fn next_link(
        &self,
        program: &Program,
        census: &Census,
        closure: &mut Closure,
        function: &Function,
    ) -> Option<Link> {
        let is_simple = |op| matches!(op, Op::Br | Op::Ldfld | Op::Ldloc | Op::Stloc | Op::Box);
        let mut others = function.all_insts().filter(|&inst| !is_simple(function[inst].op));
        let (Some(site), Some(ret), None) = (others.next(), others.next(), others.next()) else { return None };
        let creation = creation(census, function, site).filter(|_| function[ret].op == Op::Ret)?;
        let (class, current) = (creation.class, closure.links.len() - 1);
        let before = closure.arguments_before(current);
        let gathered = (before..).map(Held::Argument);
        let mut held: FxHashMap<Value, Held> =
            function.arguments().iter().copied().zip([Held::Link(current)].into_iter().chain(gathered)).collect();
        for read in function.all_insts().filter(|&inst| function[inst].op == Op::Ldfld) {
            let &Held::Link(link) = held.get(&function.source(function[read].args[0]))? else { return None };
            let Link { class, fields, .. } = &closure.links[link];
            held.insert(function.result(read)?, fields[class.capture_of(program, function[read].field()?)?]);
        }
        let fields = function[site].args.iter().map(|&value| held.get(&function.source(value)).copied());
        let fields: Vec<Held> = fields.collect::<Option<_>>()?;
        let returned = function.maker(*function[ret].args.first()?)?;
        let returned =
            if function[returned].op == Op::Box { function.maker(function[returned].args[0])? } else { returned };
        // A closure that returns another is a function in its own right, unless it passes itself on.
        let is_link = (closure.last().class.arity == 0 || fields.contains(&Held::Link(current)))
            && returned == site
            && fields.len() == class.captures
            && census.mentions(class.id).stores == 0;
        let arguments = self.arguments_at(program, function, &creation).ok()?.filter(|_| is_link)?;
        let mut next = Link { class, arguments, fields, forwarding_mentions: 0 };
        for link in closure.links.iter_mut().chain([&mut next]) {
            let names_it = |&inst: &Inst| function[inst].class().and_then(Type::defined) == Some(link.class.id);
            link.forwarding_mentions += function.all_insts().filter(names_it).count();
        }
        Some(next)
    }
}
