//! Narrows the calls whose receiver has a known class. The graph asks for this in methods that hold a `tail.`.
//!
//! The receiver is followed back through `dup`, and through variables that one store alone reaches. Its class is known
//! when it comes from:
//!
//! - `newobj`;
//! - a `castclass`, `box`, variable, field or call whose declared type is a sealed class, such as a singleton closure's;
//! - `Adapt`, given a closure that already takes that many arguments;
//! - a small method of the main module, called without dispatch, of which every `ret` returns one known class;
//! - a static field that no other assembly can name and whose address is never taken, if one method alone stores to it,
//!   and always one class, known by the rules above. That is how a top-level function value is kept.
//!
//! `Invoke` and `InvokeFast` on a closure then reach its own `Invoke`, if that takes as many arguments.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::calls::{Call, Calls, Target, is_dispatched};
use super::dispatch::{Hierarchy, invoke_of};
use super::flow::{Flow, Variable};
use crate::fsharp::functions::{FunctionCall, function_call};
use crate::il::{Listing, Op};
use crate::metadata::flags::{MethodFlags, TypeFlags};
use crate::model::{Availability, FieldId, MethodId, Program, Type, TypeId};

/// The largest method whose results are looked at.
const MAX_FACTORY_BYTES: usize = 256;
/// How many calls and fields a value is followed through.
const MAX_DEPTH: usize = 3;

/// What one method stores to each field: objects of one known class, or `None`.
type Stored = FxHashMap<FieldId, Option<TypeId>>;

pub(super) struct Receivers<'a> {
    program: &'a Program,
    hierarchy: &'a Hierarchy,
    /// For each static field that is written: the one method that does, or `None`.
    writers: FxHashMap<FieldId, Option<MethodId>>,
    stored: FxHashMap<MethodId, OnceLock<Stored>>,
}

struct Body {
    method: MethodId,
    listing: Listing,
    flow: Flow,
}

/// How far a value may still be followed. What a field is given is never followed to another field, so that no
/// answer depends on the order of the questions.
#[derive(Clone, Copy)]
struct Reach {
    depth: usize,
    into_fields: bool,
}

impl<'a> Receivers<'a> {
    /// `known` must cover the main module.
    pub fn new<'b>(
        program: &'a Program,
        hierarchy: &'a Hierarchy,
        known: impl Iterator<Item = (MethodId, &'b Calls)>,
    ) -> Self {
        let (mut writers, mut stored) = (FxHashMap::default(), FxHashMap::default());
        for (method, facts) in known {
            for &field in &facts.written_statics {
                let writer = writers.entry(field).or_insert(Some(method));
                *writer = writer.filter(|&first| first == method);
                stored.entry(method).or_default();
            }
        }
        Self { program, hierarchy, writers, stored }
    }

    pub fn narrow(&self, method: MethodId, calls: &mut [Call]) {
        let is_open = |call: &Call| call.target == Target::Unknown && call.constraint.is_none();
        if !calls.iter().any(is_open) {
            return;
        }
        let Some(body) = self.body(method) else { return };
        for call in calls.iter_mut().filter(|call| is_open(call)) {
            call.target = self.target(&body, call).unwrap_or(Target::Unknown);
        }
    }

    fn body(&self, method: MethodId) -> Option<Body> {
        let listing = self.program.listing(method).ok()??;
        Some(Body { method, flow: Flow::of_listing(self.program, method.module, &listing).ok()?, listing })
    }

    fn target(&self, body: &Body, call: &Call) -> Option<Target> {
        let program = self.program;
        let callee = program.resolve_uninstantiated(body.method.module, call.token).ok()?;
        let class = || self.class_of_operand(body, call.at as usize, Reach { depth: MAX_DEPTH, into_fields: true });
        match function_call(program, callee) {
            Some(FunctionCall::Invoke(arity) | FunctionCall::InvokeFast(arity)) => {
                let class = class().filter(|class| program.availability(class.module) == Availability::Reliable)?;
                invoke_of(program, class, arity).map(|invoke| Target::OneOf([invoke].into()))
            }
            None if call.op == Op::Callvirt => {
                let declared = callee.definition.filter(|id| id.is_in_main())?;
                self.hierarchy.candidates(program, declared, Some(class()?)).map(Target::OneOf)
            }
            _ => None,
        }
    }

    /// The exact class of the first operand of the instruction at `at`, unless that is null.
    fn class_of_operand(&self, body: &Body, at: usize, reach: Reach) -> Option<TypeId> {
        let (program, module) = (self.program, body.method.module);
        let source = body.flow.source(&body.listing, body.flow.operand(at, 0)?);
        let instruction = &body.listing.instructions[source];
        let token = instruction.reference().copied();
        let further = reach.depth.checked_sub(1).map(|depth| Reach { depth, ..reach });
        match instruction.op {
            Op::Newobj => program.resolve_method(module, token?).ok()?.owner.defined(),
            Op::Castclass | Op::Box => self.sealed(&program.resolve_type(module, token?).ok()?),
            Op::Ldarg | Op::Ldloc => self.sealed(&self.declared_type(body.method, Variable::of(instruction)?)?),
            Op::Ldfld | Op::Ldsfld => {
                let field = program.resolve_field(module, token?).ok()?;
                let stored = || self.class_in_field(field.definition.filter(|_| reach.into_fields)?);
                self.sealed(&field.declared_type).or_else(stored)
            }
            Op::Call | Op::Callvirt => {
                let callee = program.resolve_uninstantiated(module, token?).ok()?;
                match function_call(program, callee) {
                    Some(FunctionCall::Adapt(arity)) => (self.class_of_operand(body, source, further?))
                        .filter(|&class| invoke_of(program, class, arity).is_some()),
                    Some(_) => None,
                    None => self.sealed(&callee.signature.result).or_else(|| {
                        let is_constrained = body.listing.prefix(source, Op::Constrained).is_some();
                        let is_direct = |id| !is_constrained && !is_dispatched(program, instruction.op, id);
                        self.class_of_result(
                            callee.definition.filter(|&id| id.is_in_main() && is_direct(id))?,
                            further?,
                        )
                    }),
                }
            }
            _ => None,
        }
    }

    fn sealed(&self, declared: &Type) -> Option<TypeId> {
        declared.defined().filter(|&class| self.program.type_flags(class).contains(TypeFlags::SEALED))
    }

    fn declared_type(&self, method: MethodId, variable: Variable) -> Option<Type> {
        let program = self.program;
        match variable {
            Variable::Local(index) => {
                let locals = program.resolve_locals(method.module, program.raw_body(method).ok()??.locals).ok()?;
                locals.into_iter().nth(index.into())
            }
            Variable::Argument(index) => {
                let own = program.method(method).ok()?;
                let this = (!program.method_flags(method).contains(MethodFlags::STATIC)).then_some(&own.owner);
                this.into_iter().chain(&own.signature.parameters).nth(index.into()).cloned()
            }
        }
    }

    fn class_of_result(&self, method: MethodId, reach: Reach) -> Option<TypeId> {
        self.program.il_bytes(method).filter(|&bytes| bytes <= MAX_FACTORY_BYTES)?;
        let body = self.body(method).filter(|body| !body.listing.contains(Op::Jmp))?;
        let returns = (0..body.listing.instructions.len()).filter(|&at| body.listing.op(at) == Some(Op::Ret));
        let mut classes = returns.map(|at| self.class_of_operand(&body, at, reach));
        classes.next()?.filter(|&first| classes.all(|class| class == Some(first)))
    }

    fn class_in_field(&self, field: FieldId) -> Option<TypeId> {
        let (program, writer) = (self.program, (*self.writers.get(&field)?)?);
        if self.hierarchy.is_exposed(program, program.field_owner(field), program.field_flags(field).access()) {
            return None;
        }
        *self.stored[&writer].get_or_init(|| self.stored_by(writer).unwrap_or_default()).get(&field)?
    }

    fn stored_by(&self, writer: MethodId) -> Option<Stored> {
        let (body, mut stored) = (self.body(writer)?, Stored::default());
        for (at, instruction) in body.listing.instructions.iter().enumerate() {
            let class = match instruction.op {
                Op::Stsfld => self.class_of_operand(&body, at, Reach { depth: MAX_DEPTH, into_fields: false }),
                Op::Ldsflda => None,
                _ => continue,
            };
            if let Some(field) = self.program.resolve_field(writer.module, *instruction.reference()?).ok()?.definition {
                let known = stored.entry(field).or_insert(class);
                *known = known.filter(|&first| Some(first) == class);
            }
        }
        Some(stored)
    }
}
