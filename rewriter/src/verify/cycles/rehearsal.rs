//! Interprets the little IL that a stack budget is made of: integers, arrays of them, static fields and calls.
//!
//! Every value is 64 bits. Other assemblies are not entered: what they return is zero, as on a fresh thread.

use rustc_hash::FxHashMap;

use crate::il::{Op, Operand};
use crate::metadata::Token;
use crate::model::{MethodId, ModuleId, Program};

const MAX_STEPS: usize = 512;
const MAX_ARRAY: u64 = 64;
/// How much deeper the locals of a callee lie.
const FRAME: u64 = 64;

pub(super) struct Rehearsal<'a> {
    program: &'a Program,
    statics: FxHashMap<Token, u64>,
    /// An array is known by its index here, plus one.
    arrays: Vec<Vec<u64>>,
    steps_left: usize,
}

impl<'a> Rehearsal<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, statics: FxHashMap::default(), arrays: Vec::new(), steps_left: 0 }
    }

    /// What the method returns with its locals at the address `frame`; `None` if it does anything else than the above.
    pub fn call(&mut self, method: MethodId, frame: u64) -> Option<u64> {
        self.steps_left = MAX_STEPS;
        self.run(method, &[], frame)
    }

    fn run(&mut self, method: MethodId, arguments: &[u64], frame: u64) -> Option<u64> {
        use Op::*;
        self.program.raw_body(method).ok()?.filter(|body| body.code.len() <= MAX_STEPS)?;
        let listing = self.program.listing(method).ok()??;
        let (mut stack, mut locals, mut next) = (Vec::<u64>::new(), FxHashMap::<u16, u64>::default(), 0);
        loop {
            self.steps_left = self.steps_left.checked_sub(1)?;
            let instruction = listing.instructions.get(next)?;
            let (pops, pushes) = self.program.stack_effect(ModuleId::MAIN, instruction).ok()?;
            let operands = stack.split_off(stack.len().checked_sub(pops)?);
            next += 1;
            let result = match (instruction.op, &instruction.operand, operands.as_slice()) {
                (Ret, ..) => return Some(stack.pop().unwrap_or(0)),
                (Nop | Pop | Ldnull | Ldstr, ..) => 0,
                (Dup | ConvI | ConvU | Isinst | Castclass, _, &[value]) => value,
                (LdcI4 | LdcI8, &Operand::Number(number), _) => number as u64,
                (Ldarg, &Operand::Variable(index), _) => *arguments.get(usize::from(index))?,
                (Ldloc, Operand::Variable(index), _) => locals.get(index).copied().unwrap_or(0),
                (Stloc, &Operand::Variable(index), &[value]) => locals.insert(index, value).unwrap_or(0),
                (Ldloca, ..) => frame,
                (Ldsfld, Operand::Ref(field), _) => self.statics.get(field).copied().unwrap_or(0),
                (Stsfld, &Operand::Ref(field), &[value]) => self.statics.insert(field, value).unwrap_or(0),
                (Add, _, &[left, right]) => left.wrapping_add(right),
                (Sub, _, &[left, right]) => left.wrapping_sub(right),
                (And, _, &[left, right]) => left & right,
                (Newarr, _, &[length @ ..=MAX_ARRAY]) => {
                    self.arrays.push(vec![0; length as usize]);
                    self.arrays.len() as u64
                }
                (LdelemI, _, &[array, index]) => *self.element(array, index)?,
                (StelemI, _, &[array, index, value]) => std::mem::replace(self.element(array, index)?, value),
                (Call, &Operand::Ref(token), _) => {
                    let callee = self.program.resolve_method(ModuleId::MAIN, token).ok()?.definition;
                    callee.filter(|id| id.is_in_main()).map_or(Some(0), |id| self.run(id, &operands, frame - FRAME))?
                }
                (op, &Operand::Label(target), _) => {
                    next = if is_taken(op, &operands)? { target as usize } else { next };
                    0
                }
                _ => return None,
            };
            stack.extend(std::iter::repeat_n(result, pushes));
        }
    }

    fn element(&mut self, array: u64, index: u64) -> Option<&mut u64> {
        self.arrays.get_mut((array as usize).checked_sub(1)?)?.get_mut(index as usize)
    }
}

fn is_taken(branch: Op, operands: &[u64]) -> Option<bool> {
    Some(match (branch, operands) {
        (Op::Br, _) => true,
        (Op::Brtrue, &[value]) => value != 0,
        (Op::Brfalse, &[value]) => value == 0,
        (Op::Beq, [left, right]) => left == right,
        (Op::BneUn, [left, right]) => left != right,
        (Op::BgeUn, [left, right]) => left >= right,
        (Op::BgtUn, [left, right]) => left > right,
        (Op::BleUn, [left, right]) => left <= right,
        (Op::BltUn, [left, right]) => left < right,
        _ => return None,
    })
}
