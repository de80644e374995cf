//! Whether a method is valid IL: its declaration, its regions and prefixes, what it names, and its stack.
//!
//! The rules are those of correct IL, not of verifiable IL. What cannot be told without metadata that is absent passes.

mod access;
mod declarations;
mod fault;
mod frame;
mod instructions;
mod machine;
mod members;
mod operands;
mod pops;
mod regions;
mod stack;
mod type_arguments;
mod values;

pub(super) use declarations::type_faults;
pub(crate) use fault::Fault;

use crate::error::Result;
use crate::il::{Listing, Op, OperandKind, RawBody};
use crate::model::{MethodId, ModuleId, Program, Type};
use fault::{Finding, Rule};
use frame::Frame;
use operands::{Operands, Scope};
use regions::Blocks;
use type_arguments::unfit_argument;

/// Checks the methods of one module, from any number of threads.
pub(crate) struct Validator<'a> {
    program: &'a Program,
    operands: Operands<'a>,
}

impl<'a> Validator<'a> {
    pub fn new(program: &'a Program, module: ModuleId) -> Self {
        Self { program, operands: Operands::new(program, module) }
    }

    /// Whether the JIT may throw when it compiles this method of the module, as it now stands.
    pub fn jit_may_refuse(&self, id: MethodId) -> bool {
        !self.faults(id).is_empty()
    }

    pub fn faults(&self, id: MethodId) -> Vec<Fault> {
        let of_method = |rule, message| Fault { rule, place: None, member: None, message };
        let check = || {
            let body = self.program.module(id.module).raw_body(id.row)?;
            let declared = declarations::method_fault(self.program, id, body.is_some())?;
            let mut faults = body.map(|body| self.body_faults(id, &body)).transpose()?.unwrap_or_default();
            faults.extend(declared.map(|message| of_method(Rule::Declaration, message.to_owned())));
            Ok(faults)
        };
        check().unwrap_or_else(|error: crate::Error| vec![of_method(Rule::Encoding, error.message().to_owned())])
    }

    fn body_faults(&self, id: MethodId, body: &RawBody<'_>) -> Result<Vec<Fault>> {
        let listing = body.decode(id.row)?;
        let locals = self.program.resolve_locals(id.module, body.locals)?;
        let (scope, labelled) = (Scope::of(self.program, id), listing.labelled());
        let mut findings = Vec::new();
        let blocks = Blocks::new(&listing, &mut findings);
        check_prefixes(&listing, &labelled, &blocks, &mut findings);
        self.operands.check(scope, &listing, (body.locals, &locals), &mut findings)?;
        let unloadable = self.program.signature(id)?.types().find_map(|part| unfit_argument(self.program, part));
        findings.extend(unloadable.map(|message| (Rule::TypeArguments, None, message)));
        let owner = self.program.owner(id);
        let this = self.program.signature(id)?.has_this.then(|| self.program.self_type(owner)).transpose()?;
        let this = this.map(|this| if self.program.is_value_type(owner) { Type::ByRef(this.into()) } else { this });
        let frame = Frame { id, listing: &listing, labelled: &labelled, blocks: &blocks, locals: &locals, this };
        stack::check(self.program, &frame, body.max_stack, &mut findings)?;

        findings.sort_by_key(|&(rule, at, _)| (at, rule as u8));
        findings.dedup_by(|a, b| (a.0, a.1) == (b.0, b.1));
        Ok(findings.into_iter().map(|finding| self.locate(id.module, &listing, finding)).collect())
    }

    fn locate(&self, module: ModuleId, listing: &Listing, (rule, at, message): Finding) -> Fault {
        let instruction = at.and_then(|at| listing.instructions.get(at));
        let member = instruction.and_then(|instruction| {
            let token = *instruction.reference()?;
            match instruction.op.operand_kind() {
                OperandKind::Method => Some(self.program.resolve_method(module, token).ok()?.name.clone()),
                OperandKind::Field => Some(self.program.resolve_field(module, token).ok()?.name.clone()),
                _ => None,
            }
        });
        let place = instruction.and_then(|instruction| Some((instruction.op, instruction.origin?.offset)));
        Fault { rule, place, member, message }
    }
}

fn check_prefixes(listing: &Listing, labelled: &[bool], blocks: &Blocks, findings: &mut Vec<Finding>) {
    use Op::*;
    // The next instruction that is no prefix.
    let mut subject = listing.instructions.len();
    for (at, instruction) in listing.instructions.iter().enumerate().rev() {
        if !instruction.op.is_prefix() {
            subject = at;
            continue;
        }
        let prefixed = listing.op(subject).unwrap_or(Nop);
        let reaches_memory = || {
            matches!(prefixed, Ldfld | Stfld | Ldsfld | Stsfld | Ldobj | Stobj | Cpblk | Initblk)
                || prefixed.name()[1..].get(1..4) == Some("ind")
        };
        let problem = match instruction.op {
            _ if labelled[at + 1] => "a branch or region parts the prefix from its instruction",
            Tail if !prefixed.is_call() => "the prefix is not followed by a call",
            Tail if listing.op(subject + 1) != Some(Ret) => "the call is not followed directly by ret",
            Tail if blocks.is_protected(at) => "a tail call cannot leave an exception region",
            Constrained if !matches!(prefixed, Call | Callvirt | Ldftn) => "the prefix is not followed by a call",
            Readonly if !matches!(prefixed, Ldelema | Call) => "the prefix is not followed by ldelema",
            Volatile | Unaligned if !reaches_memory() => "the prefix is not followed by a load or store",
            _ => continue,
        };
        findings.push((Rule::Prefixes, Some(at), problem.to_owned()));
    }
}
