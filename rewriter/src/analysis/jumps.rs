//! The methods where a tail cycle is bounded only by the JIT's good will.
//!
//! F# leaves `tail.` off a call with a byref argument. The optimising JIT still makes it a jump, unless the frame has a
//! local whose address is taken, and inlining can bring one in. So nothing may become newly inlinable there.

use rustc_hash::FxHashSet;

use super::calls::Call;
use super::graph::CallGraph;
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodId, ModuleId, Program};

/// The largest body that the JIT inlines unasked, when it has no profile.
const MAX_INLINED_BYTES: usize = 128;

/// Whether the method has an unprefixed call on a tail cycle, and either is optimised at once or that cycle is all known.
pub(crate) fn needs_jumps(program: &Program, graph: &CallGraph, method: MethodId) -> bool {
    let is_on_cycle = |call: &Call| {
        if graph.is_optimised_at_once(program, method) {
            graph.is_on_tail_cycle(program, method, call)
        } else {
            call.target.methods().iter().any(|&callee| graph.share_known_tail_cycle(method, callee))
        }
    };
    graph.calls(method).iter().filter(|call| call.is_tail_edge && !call.is_prefixed).any(is_on_cycle)
}

/// The methods that need jumps, and those that the JIT might inline into them if they had no prefix.
pub(crate) fn compiled_with_jumps(program: &Program, graph: &CallGraph) -> FxHashSet<MethodId> {
    let mut pending: Vec<_> =
        program.all_methods(ModuleId::MAIN).filter(|&method| needs_jumps(program, graph, method)).collect();
    let mut found: FxHashSet<_> = pending.iter().copied().collect();
    while let Some(method) = pending.pop() {
        let ordinary = graph.calls(method).iter().filter(|call| !call.is_prefixed);
        for &callee in ordinary.flat_map(|call| call.target.methods()) {
            let is_new = may_be_inlined(program, callee) && found.insert(callee);
            if is_new && !graph.facts(callee).has_prefix() {
                pending.push(callee);
            }
        }
    }
    found
}

fn may_be_inlined(program: &Program, method: MethodId) -> bool {
    let flags = program.impl_flags(method);
    let is_small = || matches!(program.raw_body(method), Ok(Some(body)) if body.code.len() <= MAX_INLINED_BYTES);
    !flags.contains(ImplFlags::NO_INLINING) && (flags.contains(ImplFlags::AGGRESSIVE_INLINING) || is_small())
}
