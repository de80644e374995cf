//! A method with the closures that it creates, and those that they create.
//!
//! A closure is followed only within its family, so families are analysed and rewritten one by one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::census::Census;
use super::classes::Class;
use super::variables::{Scope, Variables, number_of};
use super::view::{Stage, View, is_cast};
use crate::analysis::flow::Variable;
use crate::error::Result;
use crate::findings::Site;
use crate::il::Op;
use crate::model::{Generics, MethodId, ModuleId, Program, Type, TypeId, Types};

/// Each link takes up to five arguments.
const MAX_LINKS: usize = 12;

/// What a field of a link holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    Capture(usize),
    /// An argument that an earlier link was given.
    Parameter(usize),
    /// An earlier link's object.
    Link(usize),
}

/// One of the classes that make up a function. Each but the last only gathers arguments and creates the next.
pub(super) struct Link {
    pub class: Class,
    pub arguments: Types,
    pub slots: Vec<Slot>,
    /// How many instructions in earlier links and in this one's forwarding body name the class.
    pub forwarding_mentions: usize,
}

/// A function of the source. It has several links if it is generic or takes more than five arguments.
pub(super) struct Function {
    pub links: Vec<Link>,
    /// The variables that a caller supplies.
    pub bound: Vec<u32>,
    /// The body that creates it, and where.
    pub creator: usize,
    pub site: usize,
    /// For each capture: the `stfld` that fills it in just after creation, as for a sibling made later.
    pub patches: Vec<Option<usize>>,
    /// Nothing is known of its fields or type arguments.
    pub is_opaque: bool,
}

pub(super) struct Body {
    pub view: View,
    pub scope: Scope,
}

/// Body 0 is the root's, and body `n + 1` is the code of function `n`.
pub(super) struct Family {
    pub bodies: Vec<Body>,
    pub functions: Vec<Function>,
    pub variables: Variables,
    /// The function whose first link is this class.
    pub by_class: FxHashMap<TypeId, usize>,
    /// Closures whose code cannot be followed.
    pub unreadable: Vec<Class>,
}

impl Link {
    pub fn class_type(&self) -> Type {
        Type::class(self.class.id, self.arguments.clone())
    }
}

impl Function {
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
    pub fn of(program: &Program, census: &Census, root: MethodId) -> Result<Option<Self>> {
        let Some(view) = View::of(program, root)? else { return Ok(None) };
        let mut variables = Variables::default();
        let of_type = variables.declare(program, program.owner(root).token(), None)?;
        let of_method = variables.declare(program, root.token(), Some(&of_type))?;
        let bodies = vec![Body { view, scope: Scope { of_type, of_method } }];
        let (functions, by_class, unreadable) = Default::default();
        let mut family = Self { bodies, functions, variables, by_class, unreadable };
        let mut creator = 0;
        while let Some(body) = family.bodies.get(creator) {
            let sites: Vec<_> = creations(program, census, &body.view).collect();
            let patches = find_patches(program, census, &body.view, &sites);
            for ((site, class), patches) in sites.into_iter().zip(patches) {
                family.add(program, census, class, (creator, site), patches)?;
            }
            creator += 1;
        }
        Ok(Some(family))
    }

    pub fn root(&self) -> MethodId {
        self.bodies[0].view.method
    }

    fn add(
        &mut self,
        program: &Program,
        census: &Census,
        class: Class,
        (creator, site): (usize, usize),
        patches: Vec<Option<usize>>,
    ) -> Result<()> {
        let Body { view, scope } = &self.bodies[creator];
        let mut is_opaque = census.mentions(class.id).stores != patches.iter().flatten().count()
            || view.flow.operands(site).len() != class.captures;
        let arguments = match self.arguments_at(program, view, site, scope.generics(), &class)? {
            Some(arguments) => arguments,
            None => {
                is_opaque = true;
                self.variables.declare(program, class.id.token(), None)?
            }
        };
        let slots = (0..class.captures).map(Slot::Capture).collect();
        let links = vec![Link { class, arguments, slots, forwarding_mentions: 0 }];
        let mut function = Function { links, bound: Vec::new(), creator, site, patches, is_opaque };
        loop {
            let (entry, of_type) = (function.last().class.entry, function.last().arguments.clone());
            // Most closures escape at once, and then their code matters only if it has to do with others.
            let is_involved = census.mentions(function.last().class.id).is_involved;
            let Some(view) = (if is_involved { View::of(program, entry)? } else { Some(View::unread(entry)) }) else {
                self.unreadable.push(class);
                return Ok(());
            };
            let scope = Scope { of_method: self.variables.declare(program, entry.token(), Some(&of_type))?, of_type };
            if function.links.len() < MAX_LINKS && self.forward(program, census, &mut function, &view, &scope)? {
                function.bound.extend(scope.of_method.iter().filter_map(number_of));
                continue;
            }
            function.is_opaque |=
                function.last().class.arity == 0 || !view.flow.is_never_assigned(Variable::Argument(0));
            self.by_class.insert(class.id, self.functions.len());
            self.functions.push(function);
            self.bodies.push(Body { view, scope });
            return Ok(());
        }
    }

    /// The type arguments that a class is created with, if they are plain variables.
    fn arguments_at(
        &self,
        program: &Program,
        view: &View,
        site: usize,
        generics: Generics<'_>,
        class: &Class,
    ) -> Result<Option<Types>> {
        if program.generic_count(ModuleId::MAIN, class.id.token()) == 0 {
            return Ok(Some(Types::default()));
        }
        let owner = match view.op(site) {
            Op::Newobj => &program.resolve_method(ModuleId::MAIN, view.token(site))?.owner,
            _ => &program.resolve_field(ModuleId::MAIN, view.token(site))?.owner,
        };
        let arguments: Types = owner.arguments().iter().map(|argument| argument.substitute(generics)).collect();
        Ok(self.variables.stand_for(program, class.id.token(), &arguments)?.then_some(arguments))
    }

    /// Adds the next link, if the last one's code does nothing but create it from what it has and was given.
    fn forward(
        &self,
        program: &Program,
        census: &Census,
        function: &mut Function,
        view: &View,
        scope: &Scope,
    ) -> Result<bool> {
        let code = &view.listing.instructions;
        let is_simple = |op| matches!(op, Op::Nop | Op::Ldarg | Op::Ldfld | Op::Ldloc | Op::Stloc | Op::Box);
        let mut others = (0..code.len()).filter(|&at| !is_simple(code[at].op));
        let (Some(site), Some(ret), None) = (others.next(), others.next(), others.next()) else { return Ok(false) };
        let Some((_, class)) = creations(program, census, view).next().filter(|_| code[ret].op == Op::Ret) else {
            return Ok(false);
        };
        let origin = |producer| {
            let source = view.flow.source(&view.listing, producer);
            if code[source].op == Op::Box { view.flow.operand(source, 0) } else { Some(source) }
        };
        let current = function.links.len() - 1;
        let (mut slots, mut reads) = (vec![None; code.len()], Vec::new());
        let slot_of =
            |slots: &[Option<Slot>], producer: Option<usize>| slots[view.flow.source(&view.listing, producer?)];
        for at in 0..code.len() {
            slots[at] = match (code[at].op, code[at].variable()) {
                (Op::Ldarg, Some(0)) => Some(Slot::Link(current)),
                (Op::Ldarg, Some(index)) => {
                    Some(Slot::Parameter(function.arguments_before(current) + usize::from(index) - 1))
                }
                (Op::Ldfld, _) => {
                    let Some(Slot::Link(link)) = slot_of(&slots, view.flow.operand(at, 0)) else { return Ok(false) };
                    let Link { class, slots, .. } = &function.links[link];
                    let is_own = program.own_type_in(view.token(at)) == Some(class.id);
                    let Some(index) = class.capture_index(program, view.token(at)).filter(|_| is_own) else {
                        return Ok(false);
                    };
                    reads.push(link);
                    Some(slots[index])
                }
                _ => None,
            };
        }
        let slots: Option<Vec<Slot>> = view.flow.operands(site).map(|operand| slot_of(&slots, operand)).collect();
        let Some(slots) = slots.filter(|slots| slots.len() == class.captures) else { return Ok(false) };
        // A closure that returns another is a function in its own right, unless it passes itself on.
        let is_link = (function.last().class.arity == 0 || slots.contains(&Slot::Link(current)))
            && view.flow.operand(ret, 0).and_then(origin) == Some(site)
            && view.listing.regions.is_empty()
            && census.mentions(class.id).stores == 0;
        let Some(arguments) = self.arguments_at(program, view, site, scope.generics(), &class)?.filter(|_| is_link)
        else {
            return Ok(false);
        };
        reads.into_iter().for_each(|link| function.links[link].forwarding_mentions += 1);
        let boxes = (0..code.len())
            .filter(|&at| code[at].op == Op::Box && program.own_type_in(view.token(at)) == Some(class.id));
        function.links.push(Link { class, arguments, slots, forwarding_mentions: 1 + boxes.count() });
        Ok(true)
    }
}

fn creations<'a>(
    program: &'a Program,
    census: &'a Census,
    view: &'a View,
) -> impl Iterator<Item = (usize, Class)> + 'a {
    let candidates = (0..view.listing.instructions.len()).filter(|&at| matches!(view.op(at), Op::Newobj | Op::Ldsfld));
    candidates.filter_map(|at| {
        let class = census.class(program.own_type_in(view.token(at))?)?;
        class.is_created_by(view.op(at)).then_some((at, *class))
    })
}

/// For each site, the stores that complete its object before any other code can run.
fn find_patches(program: &Program, census: &Census, view: &View, sites: &[(usize, Class)]) -> Vec<Vec<Option<usize>>> {
    let mut patches: Vec<Vec<Option<usize>>> = sites.iter().map(|(_, class)| vec![None; class.captures]).collect();
    if sites.iter().all(|(_, class)| census.mentions(class.id).stores == 0) {
        return patches;
    }
    let site_at = |at: usize| sites.binary_search_by_key(&at, |&(site, _)| site).ok();
    let created: FxHashSet<TypeId> = sites.iter().map(|(_, class)| class.id).collect();
    let mut quiet_since = 0;
    for at in 0..view.listing.instructions.len() {
        let patched = || {
            let mut object = view.flow.source(&view.listing, view.flow.operand(at, 0)?);
            if is_cast(view.op(object)) {
                object = view.flow.source(&view.listing, view.flow.operand(object, 0)?);
            }
            let index = site_at(object)
                .filter(|_| object >= quiet_since && view.flow.block_of(object) == view.flow.block_of(at))?;
            let class = &sites[index].1;
            let capture = class.capture_index(program, view.token(at))?;
            (program.own_type_in(view.token(at)) == Some(class.id)).then_some((index, capture))
        };
        let is_quiet = match view.op(at) {
            Op::Stfld => patched().is_some_and(|(index, capture)| patches[index][capture].replace(at).is_none()),
            Op::Ldfld => program.own_type_in(view.token(at)).is_none_or(|class| !created.contains(&class)),
            Op::Nop | Op::Ldarg | Op::Ldloc | Op::Stloc | Op::Ldnull | Op::Dup => true,
            op => is_cast(op) || site_at(at).is_some(),
        };
        if !is_quiet {
            quiet_since = at + 1;
        }
    }
    patches
}
