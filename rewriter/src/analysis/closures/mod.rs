//! Every closure class of the assembly, and every instruction that names one.

mod classes;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::il::{Op, Operand};
use crate::model::{MethodId, ModuleId, Program, TypeId};
pub(crate) use classes::Class;
use classes::{Shape, shape_of};

/// The instructions that name a class, outside its constructors.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mentions {
    pub all: usize,
    /// Those that can change a captured reference.
    pub stores: usize,
    /// Its own code creates a closure, or does more with `this` than read its fields.
    pub is_involved: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Creation,
    Store,
    Other,
    /// No mention: see [`Mentions::is_involved`].
    Involvement,
}

pub(crate) struct Census {
    /// The plain classes that one instruction creates.
    classes: FxHashMap<TypeId, (Class, Mentions)>,
    /// The methods that create such a class and are not the code of one, in order.
    pub roots: Vec<MethodId>,
    /// The other function classes, each with its code.
    pub unusual: Vec<(TypeId, MethodId)>,
    /// The size of all method bodies.
    pub code_bytes: usize,
}

impl Census {
    pub fn take(program: &Program) -> Result<Self> {
        let types: Vec<TypeId> = program.types(ModuleId::MAIN).collect();
        let shapes: Vec<Option<Shape>> = types.par_iter().map(|&id| shape_of(program, id)).collect();
        let class_of = |id: TypeId| match shapes.get((id.row as usize).wrapping_sub(1)) {
            Some(Some(Shape::Closure(class))) => Some(class),
            _ => None,
        };
        let methods: Vec<MethodId> = program.all_methods(ModuleId::MAIN).collect();
        let scans: Vec<_> = methods.par_chunks(1024).map(|methods| scan(program, methods, &class_of)).collect();

        let mut tallies = vec![(Mentions::default(), Vec::new()); types.len() + 1];
        let mut code_bytes = 0;
        for scanned in scans {
            let (bytes, mentions) = scanned?;
            code_bytes += bytes;
            for (class, method, kind) in mentions {
                let (tally, creators) = &mut tallies[class.row as usize];
                tally.all += usize::from(kind != Kind::Involvement);
                tally.is_involved |= kind == Kind::Involvement;
                tally.stores += usize::from(kind == Kind::Store);
                creators.extend((kind == Kind::Creation).then_some(method));
            }
        }

        let mut census = Self { classes: FxHashMap::default(), roots: Vec::new(), unusual: Vec::new(), code_bytes };
        for ((&id, shape), (mentions, creators)) in types.iter().zip(&shapes).zip(&tallies[1..]) {
            match (shape, creators.as_slice()) {
                (Some(Shape::Closure(class)), &[creator]) => {
                    census.classes.insert(id, (*class, *mentions));
                    census.roots.push(creator);
                }
                (Some(Shape::Closure(Class { entry, .. }) | Shape::Unusual(entry)), _) => {
                    census.unusual.push((id, *entry))
                }
                (None, _) => {}
            }
        }
        census.roots.retain(|&creator| !census.classes.contains_key(&program.owner(creator)));
        census.roots.sort_unstable();
        census.roots.dedup();
        Ok(census)
    }

    pub fn class(&self, id: TypeId) -> Option<&Class> {
        self.classes.get(&id).map(|(class, _)| class)
    }

    pub fn mentions(&self, id: TypeId) -> Mentions {
        self.classes.get(&id).map(|&(_, mentions)| mentions).unwrap_or_default()
    }
}

type Mention = (TypeId, MethodId, Kind);

fn scan<'a>(
    program: &Program,
    methods: &[MethodId],
    class_of: &impl Fn(TypeId) -> Option<&'a Class>,
) -> Result<(usize, Vec<Mention>)> {
    let (mut bytes, mut mentions) = (0, Vec::new());
    for &method in methods {
        let Some(body) = program.raw_body(method)? else { continue };
        bytes += body.bytes.len();
        let own_class = class_of(program.owner(method));
        if own_class.is_some_and(|class| class.entry != method) {
            continue;
        }
        let (mut is_involved, mut follows_this) = (false, false);
        let scanned = body.scan(|_, op, operand| {
            is_involved |= follows_this && !matches!(op, Op::Ldfld | Op::Ldflda);
            follows_this = matches!((op, &operand), (Op::Ldarg | Op::Ldarga | Op::Starg, Operand::Variable(0)));
            is_involved |= follows_this && op != Op::Ldarg;
            let Operand::Ref(token) = operand else { return };
            let Some(class) = program.own_type_in(token).and_then(class_of) else { return };
            let holds_reference = || {
                let field = program.resolve_field(ModuleId::MAIN, token);
                field.is_ok_and(|field| field.declared_type.is_reference() == Some(true))
            };
            let kind = match op {
                _ if class.is_created_by(op) => Kind::Creation,
                Op::Stfld | Op::Stsfld | Op::Ldsflda | Op::Newobj => Kind::Store,
                Op::Ldflda if holds_reference() => Kind::Store,
                _ => Kind::Other,
            };
            is_involved |= kind == Kind::Creation;
            mentions.push((class.id, method, kind));
        });
        scanned.map_err(|error| program.blame(method, error))?;
        mentions.extend(own_class.filter(|_| is_involved).map(|class| (class.id, method, Kind::Involvement)));
    }
    Ok((bytes, mentions))
}
