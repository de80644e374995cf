//! Whether a method's frame may grow. Fusing and guarding both add to it.

use super::graph::CallGraph;
use crate::Reason;
use crate::model::{MethodId, Program};

/// A frame may not grow if it waits on a recursion. Nor may it gain a local whose address is taken, if the method
/// relies on the JIT to make a jump of a call with no prefix.
pub(crate) fn check_may_grow(program: &Program, graph: &CallGraph, method: MethodId) -> Result<(), Reason> {
    let mut unprefixed = graph.calls(method).iter().filter(|call| !call.is_prefixed);
    if unprefixed.any(|call| graph.is_on_tail_cycle(program, method, call)) {
        Err(Reason::UnprefixedCycle)
    } else if graph.waits_in_recursion(method) {
        Err(Reason::Recursive)
    } else {
        Ok(())
    }
}
