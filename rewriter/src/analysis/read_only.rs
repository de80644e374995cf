//! Whether the address of a captured struct is only read through.
//!
//! A closure's field lasts from one call to the next, and an argument does not, so a change in place would be lost.

use crate::il::Op;
use crate::ir::{Function, Place, Use, Value, lift};
use crate::model::{Availability, MethodRef, ModuleId, Program, Type};

const MAX_DEPTH: usize = 4;
/// Bodies read for one address.
const MAX_BODIES: usize = 32;

/// Structs of the base class library that no method changes, setters apart.
const IMMUTABLE: &[(&str, &[&str])] = &[
    ("System", &["Decimal", "Half", "Int128", "UInt128", "Guid", "Memory`1", "ReadOnlyMemory`1"]),
    ("System", &["DateTime", "DateTimeOffset", "DateOnly", "TimeOnly", "TimeSpan"]),
    ("System.Numerics", &["BigInteger", "Complex", "Quaternion", "Vector2", "Vector3", "Vector4", "Vector`1"]),
];
/// Those whose getters change nothing, though other methods may call into the values that they hold.
const WRAPPERS: &[(&str, &str)] = &[
    ("System", "Nullable`1"),
    ("System", "ArraySegment`1"),
    ("System.Collections.Generic", "KeyValuePair`2"),
    ("System.Collections.Immutable", "ImmutableArray`1"),
    ("System.Threading", "CancellationToken"),
];

/// The modules whose bodies show that the address is only read through, and is not kept.
pub(crate) fn prove_read_only(program: &Program, function: &Function, address: Value) -> Option<Vec<ModuleId>> {
    let mut proof = Proof { program, read: Vec::new() };
    proof.only_reads(function, address, 0).then_some(proof.read)
}

fn is_immutable(program: &Program, owner: &Type) -> bool {
    let Some(name) = owner.name() else { return matches!(owner, Type::Primitive(_)) };
    let is_among =
        |(namespace, known): &(&str, &[&str])| known.iter().any(|known| program.is_named(name, namespace, &[known]));
    (program.is_in_base_library(name) && IMMUTABLE.iter().any(is_among))
        || owner.defined().is_some_and(|id| program.extends_system(id, "Enum"))
}

struct Proof<'a> {
    program: &'a Program,
    read: Vec<ModuleId>,
}

impl Proof<'_> {
    fn only_reads(&mut self, function: &Function, address: Value, depth: usize) -> bool {
        let is_read = |Use { inst, place }: Use| {
            let data = &function[inst];
            match (data.op, &data.prefixes.constrained) {
                _ if place != Place::Operand(0) || data.is_tail_call() => false,
                (Op::Ldfld | Op::Ldobj, _) => true,
                (Op::Ldflda, _) => {
                    depth < MAX_DEPTH
                        && function.result(inst).is_some_and(|it| self.only_reads(function, it, depth + 1))
                }
                (Op::Call, None) => data.method().is_some_and(|callee| {
                    callee.signature.has_this && self.leaves_alone(callee, function.is_in_tail_position(inst), depth)
                }),
                (Op::Callvirt, Some(named)) => is_immutable(self.program, named),
                _ => false,
            }
        };
        function.real_uses(address).into_iter().all(is_read)
    }

    fn leaves_alone(&mut self, callee: &MethodRef, is_last: bool, depth: usize) -> bool {
        let program = self.program;
        if &*callee.name == ".ctor" || callee.name.starts_with("set_") {
            return false;
        }
        if is_immutable(program, &callee.owner) {
            return true;
        }
        if let Some(name) = callee.owner.name().filter(|name| program.is_in_base_library(name)) {
            return (callee.name.starts_with("get_") || &*callee.name == "GetValueOrDefault")
                && WRAPPERS.iter().any(|(namespace, known)| program.is_named(name, namespace, &[known]));
        }
        let is_readable = |module| program.availability(module) == Availability::Reliable;
        let Some(id) = callee.definition.filter(|id| is_readable(id.module)) else { return false };
        if depth >= MAX_DEPTH || self.read.len() >= MAX_BODIES {
            return false;
        }
        self.read.push(id.module);
        let Ok(function) = lift(program, id) else { return false };
        // The JIT can make a last call a jump, but not once it is given an address in the caller's frame.
        let ends_in_call =
            || function.all_insts().any(|it| function[it].op.is_call() && function.is_in_tail_position(it));
        !(is_last && ends_in_call()) && self.only_reads(&function, function.arguments()[0], depth + 1)
    }
}
