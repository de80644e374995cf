//! Writes a copy of a stream's own code: the body of a loop, the function of a `collect`, or the step of a `seq { }`.

use crate::il::Op;
use crate::ir::{Builder, Edge, Function, Value};
use crate::transform::inline::Copier;

/// Gives what the code returns. `copy` may already name variables to use, which then keep their values.
pub(super) fn splice(b: &mut Builder<'_>, code: &Function, given: &[Value], copy: &mut Copier) -> Option<Value> {
    let start = b.block();
    copy.values.extend(code.arguments().iter().copied().zip(given.iter().copied()));
    b.continue_in(start);
    for slot in code.slots.keys().filter(|&slot| code.slots[slot].may_be_unset && !code.accesses(slot).is_empty()) {
        if !copy.slots.contains_key(&slot) {
            let (zero, own) = (b.zero(&code.slots[slot].held), copy.slot(b.function, code, slot));
            b.store(own, zero);
        }
    }
    let first = copy.blocks(b.function, code, &code.blocks().collect::<Vec<_>>(), start);
    let after = b.block();
    b.jump(first);
    b.function.place_after(after, *copy.blocks.get(&code.blocks().last()?)?);
    let result = b.parameter(after, code.result_type.clone());
    for ret in copy.insts.values().copied().filter(|&inst| b.function[inst].op == Op::Ret).collect::<Vec<_>>() {
        let returned = b.function[ret].args[0];
        b.function.redirect(ret, Edge::new(after, &[returned]));
    }
    b.switch_to(after);
    b.function.merged.extend(code.merged.iter().cloned());
    b.function.relies_on.extend(&code.relies_on);
    Some(result)
}
