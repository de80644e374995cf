//! The calls that one method makes, and where each can go.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::dispatch::Hierarchy;
use crate::error::Result;
use crate::fsharp::functions::{FunctionCall, function_call};
use crate::il::{Op, Operand};
use crate::metadata::flags::{ImplFlags, MethodFlags, TypeFlags};
use crate::metadata::{Table, Token, col};
use crate::model::{Availability, FieldId, MethodId, MethodRef, ModuleId, Primitive, Program, Type, TypeName};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Target {
    /// A method whose body may be relied on.
    Method(MethodId),
    /// One of these, by virtual dispatch.
    OneOf(Arc<[MethodId]>),
    /// The base class library, or `Adapt`: neither ends in a tail call.
    ChainEnd,
    /// A virtual, interface, delegate, `FSharpFunc` or `calli` target, or a method with no IL.
    Unknown,
    /// A method of an assembly that was not found, or only without its bodies.
    Missing,
    /// A method of an assembly whose bodies may not be relied on.
    NotTrusted,
}

impl Target {
    pub fn methods(&self) -> &[MethodId] {
        match self {
            Target::Method(id) => std::slice::from_ref(id),
            Target::OneOf(ids) => ids,
            _ => &[],
        }
    }

    /// Whether the call leads to the unknown node.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Target::Unknown | Target::Missing | Target::NotTrusted)
    }
}

/// A `call`, `callvirt`, `calli`, `newobj` or `jmp`.
#[derive(Debug, Clone)]
pub(crate) struct Call {
    /// The position in the method's listing.
    pub at: u32,
    pub op: Op,
    pub token: Token,
    /// It is directly before `ret`, prefixed or not.
    pub is_tail_edge: bool,
    pub is_prefixed: bool,
    /// The type that a `constrained.` prefix names.
    pub constraint: Option<Token>,
    /// Only straight code lies between it and a `throw`.
    pub leads_to_throw: bool,
    pub target: Target,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Calls {
    pub calls: Box<[Call]>,
    /// The methods of the main module whose address it takes.
    pub addresses: Box<[MethodId]>,
    /// The static fields of the main module that it stores to, or takes the address of.
    pub written_statics: Box<[FieldId]>,
    pub has_loop: bool,
    /// Whether its calls of unread code may run unknown code, and may look up the stack.
    pub(super) unread_calls: OnceLock<[bool; 2]>,
}

/// For each MemberRef of the main module, the first that names the same member with whatever type arguments.
/// Resolving those alone spares most of the work in generic code. The default knows of none.
#[derive(Default)]
pub(super) struct Synonyms(Vec<u32>);

impl Synonyms {
    pub fn new(program: &Program) -> Self {
        use col::member_ref::{CLASS, NAME, SIGNATURE};
        let metadata = &program.main().metadata;
        let mut firsts = FxHashMap::default();
        let first = |row| {
            let class = program.without_arguments(ModuleId::MAIN, metadata.token(CLASS, row));
            *firsts.entry((class, metadata.get(NAME, row), metadata.get(SIGNATURE, row))).or_insert(row)
        };
        Self([0].into_iter().chain(metadata.rows(Table::MemberRef).map(first)).collect())
    }

    /// A token for the same method or field, which is no MethodSpec.
    fn of(&self, program: &Program, module: ModuleId, token: Token) -> Token {
        let token = program.uninstantiated(module, token);
        let row = token.row_in(Table::MemberRef).filter(|_| module == ModuleId::MAIN);
        row.and_then(|row| self.0.get(row as usize)).map_or(token, |&first| Token::new(Table::MemberRef, first))
    }
}

impl Calls {
    pub fn has_prefix(&self) -> bool {
        self.calls.iter().any(|call| call.is_prefixed)
    }

    pub(super) fn has_same_edges(&self, other: &Self) -> bool {
        fn edges(facts: &Calls) -> impl Iterator<Item = (Token, bool, &Target)> {
            facts.calls.iter().map(|call| (call.token, call.is_tail_edge, &call.target))
        }
        self.addresses == other.addresses && self.has_loop == other.has_loop && edges(self).eq(edges(other))
    }

    pub(super) fn of(program: &Program, hierarchy: &Hierarchy, synonyms: &Synonyms, method: MethodId) -> Result<Self> {
        let Some(body) = program.raw_body(method)? else { return Ok(Self::default()) };
        let (mut calls, mut addresses, mut written_statics) = (Vec::<Call>::new(), Vec::new(), Vec::new());
        let (mut at, mut has_loop, mut is_prefixed, mut after_call) = (0, false, false, false);
        let (mut constraint, mut straight_since) = (None::<Token>, 0);
        let member = |token| synonyms.of(program, method.module, token);
        let scanned = body.scan(|offset, op, operand| {
            if !op.falls_through() || matches!(operand, Operand::Label(_) | Operand::Switch(_)) {
                calls[straight_since..].iter_mut().for_each(|call| call.leads_to_throw = op == Op::Throw);
                straight_since = calls.len();
            }
            match (op, operand) {
                (Op::Constrained, Operand::Ref(token)) => constraint = Some(token),
                (Op::Call | Op::Callvirt | Op::Calli | Op::Newobj | Op::Jmp, Operand::Ref(token)) => {
                    let target = if constraint.is_some() {
                        Target::Unknown
                    } else {
                        target_of(program, hierarchy, method.module, op, member(token))
                    };
                    calls.push(Call {
                        at,
                        op,
                        token,
                        is_tail_edge: is_prefixed || op == Op::Jmp,
                        is_prefixed,
                        constraint,
                        leads_to_throw: false,
                        target,
                    });
                }
                (Op::Ldftn | Op::Ldvirtftn, Operand::Ref(token)) => {
                    addresses.extend(definition_of(program, method.module, member(token)).filter(|id| id.is_in_main()));
                }
                (Op::Stsfld | Op::Ldsflda, Operand::Ref(token)) if method.is_in_main() => {
                    written_statics.extend(own_field(program, member(token)));
                }
                (Op::Ret, _) if after_call => {
                    calls.iter_mut().next_back().into_iter().for_each(|call| call.is_tail_edge = true)
                }
                (_, Operand::Label(target)) => has_loop |= target <= offset,
                (_, Operand::Switch(targets)) => has_loop |= targets.iter().any(|&target| target <= offset),
                _ => {}
            }
            after_call = op.is_call() || (after_call && op == Op::Nop);
            is_prefixed = op.is_prefix() && (is_prefixed || op == Op::Tail);
            constraint = constraint.filter(|_| op.is_prefix());
            at += 1;
        });
        scanned.map_err(|error| program.blame(method, error))?;
        let (calls, addresses, written_statics) = (calls.into(), addresses.into(), written_statics.into());
        Ok(Self { calls, addresses, written_statics, has_loop, unread_calls: OnceLock::new() })
    }
}

fn own_field(program: &Program, token: Token) -> Option<FieldId> {
    match token.row_in(Table::Field) {
        Some(row) => Some(FieldId::in_main(row)),
        None => program.resolve_field(ModuleId::MAIN, token).ok()?.definition.filter(|id| id.is_in_main()),
    }
}

/// Whether a call of `id` by this instruction can reach an override.
pub(super) fn is_dispatched(program: &Program, op: Op, id: MethodId) -> bool {
    let flags = program.method_flags(id);
    op == Op::Callvirt
        && flags.contains(MethodFlags::VIRTUAL)
        && !flags.contains(MethodFlags::FINAL)
        && !program.type_flags(program.owner(id)).contains(TypeFlags::SEALED)
}

fn definition_of(program: &Program, module: ModuleId, token: Token) -> Option<MethodId> {
    match token.row_in(Table::MethodDef) {
        Some(row) => program.metadata(module).contains(token).then_some(MethodId { module, row }),
        None => program.resolve_method(module, token).ok()?.definition,
    }
}

fn target_of(program: &Program, hierarchy: &Hierarchy, module: ModuleId, op: Op, token: Token) -> Target {
    let target = match token.table() {
        Some(Table::MethodDef) => {
            definition_of(program, module, token).map(|id| defined_target(program, hierarchy, op, id))
        }
        _ => program.resolve_method(module, token).ok().map(|method| named_target(program, hierarchy, op, method)),
    };
    target.unwrap_or(Target::Unknown)
}

pub(super) fn named_target(program: &Program, hierarchy: &Hierarchy, op: Op, method: &MethodRef) -> Target {
    match (function_call(program, method), method.definition) {
        (Some(FunctionCall::Adapt(_)), _) => Target::ChainEnd,
        (Some(_), _) => Target::Unknown,
        (None, Some(id)) => defined_target(program, hierarchy, op, id),
        (None, None) => unresolved_target(program, op, method),
    }
}

fn defined_target(program: &Program, hierarchy: &Hierarchy, op: Op, id: MethodId) -> Target {
    if is_dispatched(program, op, id) {
        return hierarchy.candidates(program, id, None).map_or(Target::Unknown, Target::OneOf);
    }
    let is_delegate = op != Op::Newobj && program.impl_flags(id).intersects(ImplFlags::CODE_TYPE);
    let has_body = || {
        program.metadata(id.module).get(col::method_def::RVA, id.row) != 0
            || program.module(id.module).edits.contains_key(&id.row)
    };
    match program.availability(id.module) {
        _ if is_delegate => Target::Unknown,
        // A reference assembly does not mark a delegate's methods as the runtime's.
        Availability::BaseLibrary
            if op != Op::Newobj && program.extends_system(program.owner(id), "MulticastDelegate") =>
        {
            Target::Unknown
        }
        Availability::BaseLibrary => Target::ChainEnd,
        Availability::NotTrusted => Target::NotTrusted,
        Availability::ReferenceAssembly => Target::Missing,
        Availability::Reliable if has_body() => Target::Method(id),
        Availability::Reliable => Target::Unknown,
    }
}

fn unresolved_target(program: &Program, op: Op, method: &MethodRef) -> Target {
    match &method.owner {
        Type::Named { name: name @ TypeName::External(_), .. } if !program.is_in_base_library(name) => Target::Missing,
        Type::Named { name: TypeName::Defined(_), .. } | Type::TypeParameter(_) | Type::MethodParameter(_) => {
            Target::Unknown
        }
        Type::Primitive(Primitive::String) => Target::ChainEnd,
        _ if op == Op::Callvirt || &*method.name == "Invoke" => Target::Unknown,
        _ => Target::ChainEnd,
    }
}
