//! The classes that the receiver of a call can have, where the code shows them.
//!
//! A value is followed back through variables, the results of direct calls, and static fields that no other assembly
//! can name, to a `newobj` or to a declared type that is sealed.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dispatch::Hierarchy;
use super::producers;
use crate::il::{Listing, Op, Operand};
use crate::metadata::Table;
use crate::metadata::flags::TypeFlags;
use crate::model::{FieldId, MethodId, ModuleId, Program, Type, TypeId};
use crate::verify::facts::function_arity;

/// How many calls and fields a value is followed through.
const MAX_DEPTH: u8 = 8;
/// A value that can have more classes than this counts as unknown.
const MAX_CLASSES: usize = 32;

/// None at all for a value that is always null.
type Classes = BTreeSet<TypeId>;

struct Body {
    method: MethodId,
    listing: Listing,
    locals: Vec<Type>,
    producers: Vec<Option<Box<[usize]>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    ResultOf(MethodId),
    HeldIn(FieldId),
}

pub(super) struct Receivers<'a> {
    program: &'a Program,
    hierarchy: &'a Hierarchy<'a>,
    /// The instructions that store to each static field or take its address, by method and offset.
    writers: FxHashMap<FieldId, Vec<(MethodId, u32)>>,
    bodies: Mutex<FxHashMap<MethodId, Option<Arc<Body>>>>,
    answers: Mutex<FxHashMap<(Question, u8), Option<Classes>>>,
}

impl<'a> Receivers<'a> {
    pub fn new(program: &'a Program, hierarchy: &'a Hierarchy<'a>) -> Self {
        let writes_of = |method: MethodId| {
            let mut writes = Vec::new();
            _ = program.raw_body(method).ok().flatten().map(|body| {
                body.scan(|offset, op, operand| {
                    if let (Op::Stsfld | Op::Ldsflda, Operand::Ref(token)) = (op, operand) {
                        let field = program.resolve_field(ModuleId::MAIN, token).ok().and_then(|it| it.definition);
                        writes.extend(field.map(|field| (field, (method, offset))));
                    }
                })
            });
            writes
        };
        let methods = program.main().metadata.rows(Table::MethodDef).into_par_iter().map(MethodId::in_main);
        let mut writers = FxHashMap::<FieldId, Vec<_>>::default();
        for (field, place) in methods.flat_map_iter(writes_of).collect::<Vec<_>>() {
            writers.entry(field).or_default().push(place);
        }
        Self { program, hierarchy, writers, bodies: Mutex::default(), answers: Mutex::default() }
    }

    pub fn of_call(&self, method: MethodId, at: usize) -> Option<Classes> {
        self.of_operand(&*self.body(method)?, at, MAX_DEPTH)
    }

    fn body(&self, method: MethodId) -> Option<Arc<Body>> {
        let program = self.program;
        remembered(&self.bodies, method, || {
            let listing = program.listing(method).ok()??;
            let locals = program.resolve_locals(method.module, program.raw_body(method).ok()??.locals).ok()?;
            Some(Arc::new(Body {
                method,
                producers: producers::find(program, method.module, &listing)?,
                listing,
                locals,
            }))
        })
    }

    fn of_operand(&self, body: &Body, at: usize, depth: u8) -> Option<Classes> {
        let (mut classes, mut seen) = (Classes::new(), FxHashSet::default());
        let mut pending = body.producers[at].as_deref()?.to_vec();
        while let Some(at) = pending.pop() {
            match (body.listing.instructions[at].op, self.exact_class(body, at)) {
                _ if !seen.insert(at) => {}
                (_, Some(class)) => _ = classes.insert(class),
                (Op::Ldnull, _) => {}
                (Op::Ldloc | Op::Ldarg | Op::Dup | Op::Castclass | Op::Isinst, _) => {
                    pending.extend(body.producers[at].as_deref()?);
                }
                _ => classes.extend(self.beyond(body, at, depth.checked_sub(1)?)?),
            }
        }
        (classes.len() <= MAX_CLASSES).then_some(classes)
    }

    /// The class that the instruction makes, or the declared type of what it pushes if that is sealed.
    fn exact_class(&self, body: &Body, at: usize) -> Option<TypeId> {
        let (program, module, instruction) = (self.program, body.method.module, &body.listing.instructions[at]);
        let token = instruction.reference().copied();
        let class = match instruction.op {
            Op::Newobj => return program.resolve_method(module, token?).ok()?.owner.defined(),
            Op::Castclass | Op::Isinst | Op::Box => program.resolve_type(module, token?).ok()?.defined(),
            Op::Ldfld | Op::Ldsfld => program.resolve_field(module, token?).ok()?.declared_type.defined(),
            Op::Call | Op::Callvirt => program.resolve_uninstantiated(module, token?).ok()?.signature.result.defined(),
            Op::Ldloc => body.locals.get(usize::from(instruction.variable()?))?.defined(),
            Op::Ldarg => {
                let signature = program.signature(body.method).ok()?;
                match usize::from(instruction.variable()?).checked_sub(signature.has_this.into()) {
                    Some(index) => signature.parameters.get(index)?.defined(),
                    None => Some(program.owner(body.method)),
                }
            }
            _ => None,
        };
        class.filter(|&class| program.type_flags(class).contains(TypeFlags::SEALED))
    }

    /// What an instruction brings from outside the method.
    fn beyond(&self, body: &Body, at: usize, depth: u8) -> Option<Classes> {
        let (program, module, instruction) = (self.program, body.method.module, &body.listing.instructions[at]);
        let token = *instruction.reference()?;
        let question = match instruction.op {
            Op::Ldsfld => Question::HeldIn(program.resolve_field(module, token).ok()?.definition?),
            Op::Call | Op::Callvirt if body.listing.prefix(at, Op::Constrained).is_none() => {
                let callee = program.resolve_uninstantiated(module, token).ok()?;
                if let Some(arity) = function_arity(program, &callee.owner).filter(|_| &*callee.name == "Adapt") {
                    // `Adapt` gives back a closure that already takes that many arguments.
                    let fits = |&class: &TypeId| {
                        program.base(class).and_then(|it| function_arity(program, &it)) == Some(arity)
                    };
                    return self.of_operand(body, at, depth).filter(|classes| classes.iter().all(fits));
                }
                let is_direct = |&id: &MethodId| id.is_in_main() && !self.hierarchy.is_dispatched(instruction.op, id);
                Question::ResultOf(callee.definition.filter(is_direct)?)
            }
            _ => return None,
        };
        remembered(&self.answers, (question, depth), || self.answer(question, depth))
    }

    fn answer(&self, question: Question, depth: u8) -> Option<Classes> {
        let (program, mut classes) = (self.program, Classes::new());
        match question {
            Question::ResultOf(method) => {
                let body = self.body(method).filter(|body| !body.listing.contains(Op::Jmp))?;
                for (at, _) in body.listing.instructions.iter().enumerate().filter(|(_, it)| it.op == Op::Ret) {
                    classes.extend(self.of_operand(&body, at, depth)?);
                }
            }
            Question::HeldIn(field) => {
                let is_own = field.is_in_main()
                    && !self.hierarchy.is_exposed(program.field_owner(field), program.field_flags(field).access());
                for &(method, offset) in self.writers.get(&field).filter(|_| is_own)? {
                    let body = self.body(method)?;
                    let at =
                        body.listing.instructions.partition_point(|it| it.origin.is_some_and(|it| it.offset < offset));
                    classes.extend(self.of_operand(&body, at, depth)?);
                }
            }
        }
        Some(classes)
    }
}

/// `compute` runs outside the lock, so it may ask for other keys.
fn remembered<K: Hash + Eq, V: Clone>(
    known: &Mutex<FxHashMap<K, Option<V>>>,
    key: K,
    compute: impl FnOnce() -> Option<V>,
) -> Option<V> {
    if let Some(value) = known.lock().ok()?.get(&key) {
        return value.clone();
    }
    let value = compute();
    known.lock().ok()?.insert(key, value.clone());
    value
}
