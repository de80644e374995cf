//! Whether a cycle may be fused, whether that pays, and where the loop can go.

use super::cycle::{Cycle, Jump, direct_callee};
use super::emit;
use super::variables::may_hold_reference;
use crate::analysis::calls::Call;
use crate::analysis::components::Digraph;
use crate::analysis::conventions::{CallShape, Convention};
use crate::analysis::copying::{check_copyable, runs_initializer};
use crate::analysis::frames::check_may_grow;
use crate::analysis::graph::CallGraph;
use crate::analysis::walks::Walks;
use crate::error::Error;
use crate::il::Op;
use crate::model::{Code, Instr, MethodId, Program, Type, TypeId, Types};
use crate::passes::context::Context;
use crate::{Reason, TailPolicy};

// The JIT stops optimising a method at 2,000 blocks, 2,000 variables or 8,000 uses of them.
const MAX_INSTRUCTIONS: usize = 6000;
const MAX_BRANCHES: usize = 900;
const MAX_LOCALS: usize = 400;
/// Every entry fills every slot.
const MAX_SLOTS: usize = 40;

pub(super) enum Declined {
    Because(Reason),
    Failed(Error),
}

impl From<Reason> for Declined {
    fn from(reason: Reason) -> Self {
        Self::Because(reason)
    }
}

impl From<Error> for Declined {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) fn require(condition: bool, otherwise: Reason) -> Result<(), Reason> {
    if condition { Ok(()) } else { Err(otherwise) }
}

pub(super) struct Plan {
    pub cycle: Cycle,
    pub code: Code,
    /// The type that the loop's class is nested in.
    pub host: Option<TypeId>,
    /// For each member, whether its entry must leave no frame behind.
    pub needs_prefix: Vec<bool>,
}

pub(super) struct Judge<'a> {
    pub context: &'a Context<'a>,
    pub graph: &'a CallGraph,
    pub walks: Walks<'a>,
}

impl Judge<'_> {
    pub fn plan(&self, ids: &[MethodId]) -> Result<Plan, Declined> {
        let (program, graph) = (&*self.context.program, self.graph);
        require(!ids.iter().any(|&id| self.context.is_opted_out(id)), Reason::OptedOut)?;
        ids.iter().try_for_each(|&id| check_may_grow(program, graph, id))?;
        let is_strict = self.context.options.tail_policy == TailPolicy::Strict;
        require(!is_strict || !graph.reaches_unknown(program, ids[0]), Reason::StrictPolicy)?;

        let cycle = Cycle::new(program, graph, ids, &copyable_bodies(program, ids)?)?;
        require(!skips_initializer(program, &cycle), Reason::RunsTypeInitializer)?;
        require(cycle.slots.len() <= MAX_SLOTS, Reason::OverBudget)?;
        require(!can_idle(program, &cycle), Reason::UnsupportedShape)?;

        let needs_prefix = self.entries_with_prefix(ids);
        self.check_entry_cost(&cycle, &needs_prefix)?;
        require(!(has_struct_with_reference(program, &cycle) && self.walks_round(ids)), Reason::WalksArgument)?;

        let code = emit::loop_code(program, &cycle, MAX_INSTRUCTIONS).ok_or(Reason::OverBudget)?;
        let branches: usize = code.instructions.iter().map(|instruction| instruction.targets().len()).sum();
        require(branches <= MAX_BRANCHES, Reason::OverBudget)?;
        let host = host(program, &cycle, &code).ok_or(Reason::OutOfReach)?;
        Ok(Plan { cycle, code, host, needs_prefix })
    }

    fn walks_round(&self, ids: &[MethodId]) -> bool {
        let is_jump = |call: &&Call| direct_callee(call).is_some_and(|callee| ids.binary_search(&callee).is_ok());
        ids.iter()
            .any(|&id| self.graph.calls(id).iter().filter(is_jump).any(|call| self.walks.walks_argument(id, call)))
    }

    fn entries_with_prefix(&self, ids: &[MethodId]) -> Vec<bool> {
        let (program, graph) = (&*self.context.program, self.graph);
        let mut needs_prefix = vec![false; ids.len()];
        for &id in ids {
            for call in graph.calls(id).iter().filter(|call| call.is_tail_edge) {
                if let Some(callee) = direct_callee(call).and_then(|callee| ids.binary_search(&callee).ok()) {
                    needs_prefix[callee] = needs_prefix[callee] || self.walks.walks_argument(id, call);
                } else if graph.is_on_tail_cycle(program, id, call)
                    || call.target.methods().iter().any(|&callee| graph.share_recursion(id, callee))
                {
                    return vec![true; ids.len()];
                }
            }
        }
        needs_prefix
    }

    /// Where the cycle's calls are jumps already, a short run would lose if its entry went through the helper.
    fn check_entry_cost(&self, cycle: &Cycle, needs_prefix: &[bool]) -> Result<(), Reason> {
        if !needs_prefix.contains(&true) {
            return Ok(());
        }
        let program = &*self.context.program;
        let shapes =
            cycle.members.iter().map(|member| CallShape::of(program, &program.self_reference(member.id).ok()?));
        let shapes: Vec<CallShape> = shapes.collect::<Option<_>>().ok_or(Reason::LayoutUnknown)?;
        let is_generic = !cycle.generic_parameters.is_empty();
        let fused = CallShape::new(program, &emit::loop_parameters(cycle), &cycle.result, is_generic);
        let fused = fused.ok_or(Reason::LayoutUnknown)?;
        let loses = |convention: &Convention| {
            let used_helper = cycle.members.iter().zip(&shapes).any(|(member, shape)| {
                member.jumps.iter().any(|jump| convention.uses_helper(shape, &shapes[jump.callee]))
            });
            let mut entries = shapes.iter().zip(needs_prefix);
            !used_helper && entries.any(|(shape, &is_prefixed)| is_prefixed && convention.uses_helper(shape, &fused))
        };
        require(!self.context.conventions.iter().any(loses), Reason::AlreadyAJump)
    }
}

fn copyable_bodies(program: &Program, ids: &[MethodId]) -> Result<Vec<Code>, Declined> {
    let (mut bodies, mut instructions, mut locals) = (Vec::new(), 0, 0);
    for &id in ids {
        let code = program.code(id)?.ok_or(Reason::UnsupportedShape)?;
        check_copyable(program, id, &code)?;
        require(!matches!(program.method_name(id), ".ctor" | ".cctor"), Reason::UnsupportedShape)?;
        (instructions, locals) = (instructions + code.instructions.len(), locals + code.locals.len());
        let arguments = program.signature(id)?.argument_count();
        require(
            instructions <= MAX_INSTRUCTIONS && locals <= MAX_LOCALS && arguments <= MAX_SLOTS,
            Reason::OverBudget,
        )?;
        bodies.push(code);
    }
    Ok(bodies)
}

/// An entry runs its own class's initialiser, but a jump to a member of another class would run none.
fn skips_initializer(program: &Program, cycle: &Cycle) -> bool {
    let jumps =
        cycle.members.iter().flat_map(|member| member.jumps.iter().map(|jump| &member.code.instructions[jump.at]));
    let mut owners = jumps.filter_map(|call| Some(&call.method()?.owner));
    let first = owners.next();
    owners.any(|owner| Some(owner) != first) && cycle.members.iter().any(|member| runs_initializer(program, member.id))
}

/// The JIT keeps such a struct in slots of its own, which the loop cannot clear.
fn has_struct_with_reference(program: &Program, cycle: &Cycle) -> bool {
    let is_one =
        |held: &Type| held.name().is_some() && held.is_reference() == Some(false) && may_hold_reference(program, held);
    let makes_one = |instruction: &Instr| {
        instruction.method().is_some_and(|callee| match instruction.op {
            Op::Newobj => is_one(&callee.owner),
            _ => is_one(&callee.signature.result.substitute(callee.generics())),
        })
    };
    cycle.members.iter().any(|member| {
        let mut others = member
            .code
            .instructions
            .iter()
            .enumerate()
            .filter(|(at, _)| member.jumps.iter().all(|jump| jump.at != *at));
        member.code.locals.iter().any(is_one) || others.any(|(_, instruction)| makes_one(instruction))
    })
}

/// Whether a whole lap can change nothing: it only copies and tests values, or computes some and passes on the old ones.
/// It may reduce to an empty loop with two ways in, which the JIT never finishes compiling.
fn can_idle(program: &Program, cycle: &Cycle) -> bool {
    use Op::*;
    let only_copies = |instruction: &Instr| {
        matches!(instruction.op, Nop | Tail | Dup | Pop | Ldnull | LdcI4 | LdcI8 | Ceq | Cgt | CgtUn | Clt | CltUn)
            || instruction.variable().is_some()
            || !instruction.targets().is_empty()
    };
    let may_fold = |instruction: &Instr| match instruction.method() {
        Some(callee) => {
            callee.owner.name().is_none_or(|owner| program.is_in_base_library(owner))
                && callee.signature.returns_value()
        }
        None => !matches!(instruction.op, Stfld | Stsfld | Stobj | Stelem | Ldfld | Throw),
    };
    let mut idle_jumps = Vec::new();
    for (member, index) in cycle.members.iter().zip(0..) {
        let code = &member.code;
        let reached_through = |is_idle: &dyn Fn(&Instr) -> bool| {
            let idle = (0..code.instructions.len()).filter(|&at| is_idle(&code.instructions[at]));
            let steps: Vec<_> =
                idle.flat_map(|at| code.successors(at).map(move |next| (at as u32, next as u32))).collect();
            Digraph::new(code.instructions.len(), &steps).search([0], |_, _| true)
        };
        let (by_copies, by_folding) = (reached_through(&only_copies), reached_through(&may_fold));
        let is_unchanged =
            |passed: &Option<u16>| passed.is_some_and(|argument| member.is_constant[usize::from(argument)]);
        let is_idle = |jump: &&Jump| {
            by_copies[jump.at].is_some() || (by_folding[jump.at].is_some() && jump.passed_on.iter().all(is_unchanged))
        };
        idle_jumps.extend(member.jumps.iter().filter(is_idle).map(|jump| (index, jump.callee as u32)));
    }
    let laps = Digraph::new(cycle.members.len(), &idle_jumps).components();
    (0..cycle.members.len() as u32).any(|member| laps.on_cycle(member))
}

/// A place from which all the code is within reach, and which every entry can reach. `Some(None)` is the top level.
fn host(program: &Program, cycle: &Cycle, code: &Code) -> Option<Option<TypeId>> {
    const MODULE_CLASS: u32 = 1;
    let owners = || cycle.members.iter().map(|member| program.owner(member.id));
    let encloses_all = |&outer: &TypeId| owners().all(|owner| program.self_and_enclosing(owner).any(|id| id == outer));
    let mut candidates: Vec<TypeId> = owners().flat_map(|owner| program.self_and_enclosing(owner)).collect();
    candidates.retain(|candidate| candidate.row != MODULE_CLASS);
    candidates.dedup();
    candidates.sort_by_cached_key(|candidate| !encloses_all(candidate));

    let constraints = || cycle.generic_parameters.iter().flat_map(|parameter| &parameter.constraints);
    let declared = || cycle.slots.iter().chain([&cycle.result]).chain(constraints());
    let every_entry_names = |named: &Type| owners().all(|owner| program.can_name_type(Some(owner), named));
    let suits = |&host: &Option<TypeId>| {
        host.is_none_or(|host| every_entry_names(&Type::class(host, Types::default())))
            && declared().all(|named| program.can_name_type(host, named) && every_entry_names(named))
            && program.can_host(host, code)
    };
    candidates.into_iter().map(Some).chain([None]).find(suits)
}
