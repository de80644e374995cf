//! One method's code with the facts that the rules ask about. Old and new code are described alike.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::edit::is_guard;
use crate::analysis::calls::Target;
use crate::analysis::conventions::{CallShape, Convention, Passage};
use crate::analysis::flow::{Flow, is_before_return};
use crate::analysis::graph::CallGraph;
use crate::analysis::library;
use crate::il::{Op, Origin};
use crate::metadata::flags::ImplFlags;
use crate::model::{Code, MethodRef, Program, Type};

/// A `call`, `callvirt`, `calli` or `newobj`.
pub(super) struct Site {
    pub at: usize,
    pub op: Op,
    /// `None` for `calli`.
    pub callee: Option<Arc<MethodRef>>,
    pub origin: Option<Origin>,
    pub is_prefixed: bool,
    /// Directly before `ret`.
    pub is_last: bool,
    pub target: Target,
    /// It is known to be the base class library's or FSharp.Core's, and to run none of the program's code.
    pub is_inert: bool,
    /// It only prepares an exception.
    pub is_cold: bool,
}

pub(super) struct Routine<'a> {
    pub code: Cow<'a, Code>,
    /// In its own terms, so `this` is among its arguments.
    pub method: MethodRef,
    pub flags: ImplFlags,
    pub sites: Vec<Site>,
    flow: OnceLock<Option<Flow>>,
}

impl<'a> Routine<'a> {
    pub fn new(program: &Program, graph: &CallGraph, method: MethodRef, flags: ImplFlags, code: Cow<'a, Code>) -> Self {
        let (mut sites, mut straight_since) = (Vec::<Site>::new(), 0);
        for (at, instruction) in code.instructions.iter().enumerate() {
            let (op, callee) = (instruction.op, instruction.method().cloned());
            if op.is_call() || op == Op::Newobj {
                let constraint = code.prefix(at, Op::Constrained).and_then(|at| code.instructions[at].named_type());
                let known = callee.as_ref().filter(|callee| constraint.is_none() && !callee.is_planned());
                sites.push(Site {
                    at,
                    op,
                    origin: instruction.origin,
                    is_prefixed: code.prefix(at, Op::Tail).is_some(),
                    is_last: op.is_call() && is_before_return(&code, at),
                    target: known.map_or(Target::Unknown, |callee| graph.target_of(program, op, callee)),
                    is_inert: is_guard(callee.as_deref())
                        || callee.as_ref().is_some_and(|callee| library::is_inert(program, callee, constraint)),
                    is_cold: false,
                    callee,
                });
            } else if !op.falls_through() || !instruction.targets().is_empty() {
                for site in sites[straight_since..].iter_mut().filter(|_| op == Op::Throw) {
                    site.is_cold = site.callee.as_ref().is_some_and(|callee| library::is_runtime(program, callee));
                }
                straight_since = sites.len();
            }
        }
        Self { code, method, flags, sites, flow: OnceLock::new() }
    }

    pub fn flow(&self) -> Option<&Flow> {
        self.flow.get_or_init(|| Flow::of_code(&self.code).ok()).as_ref()
    }

    pub fn has_prefix(&self) -> bool {
        self.sites.iter().any(|site| site.is_prefixed)
    }

    /// Whether it skips tiering, so that its frame is small and lets go of what it has finished with.
    pub fn is_optimised_at_once(&self) -> bool {
        self.has_prefix() || self.flags.contains(ImplFlags::AGGRESSIVE_OPTIMIZATION)
    }

    pub fn may_be_inlined(&self) -> bool {
        /// With a profile the JIT inlines up to 1,024 bytes.
        const MAX_INSTRUCTIONS: usize = 600;
        let is_small = self.code.instructions.len() <= MAX_INSTRUCTIONS;
        !self.has_prefix()
            && !self.flags.intersects(ImplFlags::NO_INLINING | ImplFlags::SYNCHRONIZED)
            && (is_small || self.flags.contains(ImplFlags::AGGRESSIVE_INLINING))
    }

    pub fn has_loop(&self) -> bool {
        let mut instructions = self.code.instructions.iter().enumerate();
        instructions.any(|(at, instruction)| instruction.targets().iter().any(|&target| target as usize <= at))
    }

    /// The instructions that take the address of a variable for more than reading a field.
    pub fn addresses(&self) -> impl Iterator<Item = usize> + '_ {
        let takes_address = |&at: &usize| match self.code.op(at) {
            Some(Op::Ldloca | Op::Ldarga) => !matches!(self.code.op(at + 1), Some(Op::Ldfld | Op::Initobj)),
            op => op == Some(Op::Localloc),
        };
        (0..self.code.instructions.len()).filter(takes_address)
    }

    /// The type of the variable that the instruction names.
    pub fn variable_type(&self, at: usize) -> Option<Type> {
        let instruction = &self.code.instructions[at];
        let index = usize::from(instruction.variable()?);
        match instruction.op {
            Op::Ldarg | Op::Ldarga | Op::Starg => self.method.argument_types().into_iter().nth(index),
            _ => self.code.locals.get(index).cloned(),
        }
    }

    /// How the JIT would make this call as a tail call. `None` if the size of a struct is not known.
    pub fn passage(&self, program: &Program, site: &Site, convention: Convention) -> Option<Passage> {
        let (caller, callee) = (CallShape::of(program, &self.method)?, CallShape::of(program, site.callee.as_ref()?)?);
        let is_own_parameter = |from_last: usize| {
            let producer = self.flow().and_then(|flow| flow.operands(site.at).nth_back(from_last).flatten());
            producer.is_some_and(|producer| self.code.op(producer) == Some(Op::Ldarg))
        };
        Some(convention.passage(&caller, &callee, is_own_parameter))
    }
}

impl Site {
    /// The value that it leaves, for which an unoptimised frame may have a slot.
    pub fn result(&self) -> Option<Type> {
        let callee = self.callee.as_ref()?;
        if self.op == Op::Newobj {
            return Some(callee.owner.clone());
        }
        callee.signature.returns_value().then(|| callee.signature.result.substitute(callee.generics()))
    }
}
