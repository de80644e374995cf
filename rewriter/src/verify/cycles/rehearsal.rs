//! Interprets the IL that a stack budget can be made of: integers, variables, fields, arrays and calls.
//!
//! Every value, and every cell of memory, is 64 bits. Other assemblies are not entered: what they return is zero, as on
//! a fresh thread.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::il::{Listing, Op, Operand};
use crate::metadata::Token;
use crate::model::{MethodId, ModuleId, Program};

const MAX_STEPS: usize = 512;
const CELL: u64 = 8;
/// How much deeper the locals of a callee lie.
const FRAME: u64 = 64;
/// An object, and the static fields as a whole, each have this much room, far above the stack.
const OBJECT: u64 = 1 << 40;

pub(super) struct Rehearsal<'a> {
    program: &'a Program,
    listings: FxHashMap<MethodId, Rc<Listing>>,
    memory: FxHashMap<u64, u64>,
    last_object: u64,
    steps_left: usize,
}

impl<'a> Rehearsal<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            listings: FxHashMap::default(),
            memory: FxHashMap::default(),
            last_object: OBJECT,
            steps_left: 0,
        }
    }

    /// What the method returns with its locals at the address `frame`; `None` if it does anything else than the above.
    pub fn call(&mut self, method: MethodId, frame: u64) -> Option<u64> {
        self.steps_left = MAX_STEPS;
        self.run(method, &[], frame)
    }

    fn listing(&mut self, method: MethodId) -> Option<Rc<Listing>> {
        if !self.listings.contains_key(&method) {
            self.listings.insert(method, self.program.listing(method).ok()??.into());
        }
        self.listings.get(&method).cloned()
    }

    fn run(&mut self, method: MethodId, arguments: &[u64], frame: u64) -> Option<u64> {
        use Op::*;
        let listing = self.listing(method)?;
        let (mut stack, mut next) = (Vec::<u64>::new(), 0);
        (0..FRAME / CELL).for_each(|local| _ = self.memory.remove(&(frame + local * CELL)));
        loop {
            self.steps_left = self.steps_left.checked_sub(1)?;
            let instruction = listing.instructions.get(next)?;
            let (pops, pushes) = self.program.stack_effect(ModuleId::MAIN, instruction).ok()?;
            let operands = stack.split_off(stack.len().checked_sub(pops)?);
            next += 1;
            let result = match (instruction.op, &instruction.operand, operands.as_slice()) {
                (Ret, ..) => return Some(stack.pop().unwrap_or(0)),
                (Nop | Pop | Volatile | Ldnull | Ldstr, ..) => 0,
                (Dup | ConvI | ConvU | ConvI8 | ConvU8 | Isinst | Castclass, _, &[value]) => value,
                (ConvI4 | ConvU4, _, &[value]) => value as i32 as u64,
                (LdcI4 | LdcI8, &Operand::Number(number), _) => number as u64,
                (Ldarg, &Operand::Variable(index), _) => *arguments.get(usize::from(index))?,
                (Newarr, ..) => {
                    self.last_object += OBJECT;
                    self.last_object
                }
                (Call, &Operand::Ref(token), _) => {
                    let callee = self.program.resolve_method(ModuleId::MAIN, token).ok()?.definition;
                    callee.filter(|id| id.is_in_main()).map_or(Some(0), |id| self.run(id, &operands, frame - FRAME))?
                }
                (op, &Operand::Label(target), _) => {
                    next = if holds(op, &operands)? { target as usize } else { next };
                    0
                }
                (op @ (Ceq | Cgt | CgtUn | Clt | CltUn), ..) => holds(op, &operands)?.into(),
                (op, operand, _) => match address(op, operand, &operands, frame) {
                    Some(address) if matches!(op, Ldloca | Ldsflda | Ldflda | Ldelema) => address,
                    Some(address) if pushes == 0 => self.memory.insert(address, *operands.last()?).unwrap_or(0),
                    Some(address) => self.memory.get(&address).copied().unwrap_or(0),
                    None => calculate(op, &operands)?,
                },
            };
            stack.extend(std::iter::repeat_n(result, pushes));
        }
    }
}

/// The cell that an instruction loads, stores or points at.
fn address(op: Op, operand: &Operand<Token>, operands: &[u64], frame: u64) -> Option<u64> {
    use Op::*;
    let (start, index) = match (op, operand, operands) {
        (Ldloc | Ldloca | Stloc, &Operand::Variable(index), _) => (frame, index.into()),
        (Ldsfld | Ldsflda | Stsfld, Operand::Ref(field), _) => (OBJECT, field.0.into()),
        (Ldfld | Ldflda | Stfld, Operand::Ref(field), &[object, ..]) => (object, field.0.into()),
        (LdelemI | LdelemI4 | LdelemI8 | StelemI | StelemI4 | StelemI8 | Ldelema, _, &[array, index, ..]) => {
            (array, index)
        }
        (LdindI | LdindI4 | LdindU4 | LdindI8 | StindI | StindI4 | StindI8, _, &[address, ..]) => (address, 0),
        _ => return None,
    };
    Some(start.wrapping_add(index.wrapping_mul(CELL)))
}

fn calculate(op: Op, operands: &[u64]) -> Option<u64> {
    let &[left, right] = operands else { return None };
    Some(match op {
        Op::Add => left.wrapping_add(right),
        Op::Sub => left.wrapping_sub(right),
        Op::Mul => left.wrapping_mul(right),
        Op::And => left & right,
        Op::Or => left | right,
        Op::Xor => left ^ right,
        Op::Shl => left.wrapping_shl(right as u32),
        Op::ShrUn => left.wrapping_shr(right as u32),
        _ => return None,
    })
}

fn holds(test: Op, operands: &[u64]) -> Option<bool> {
    use Op::*;
    let (signed, unsigned) = match *operands {
        [] => return (test == Br).then_some(true),
        [value] => (value.cast_signed().cmp(&0), value.cmp(&0)),
        [left, right, ..] => (left.cast_signed().cmp(&right.cast_signed()), left.cmp(&right)),
    };
    Some(match test {
        Brfalse | Beq | Ceq => signed.is_eq(),
        Brtrue | BneUn => signed.is_ne(),
        Bge => signed.is_ge(),
        Bgt | Cgt => signed.is_gt(),
        Ble => signed.is_le(),
        Blt | Clt => signed.is_lt(),
        BgeUn => unsigned.is_ge(),
        BgtUn | CgtUn => unsigned.is_gt(),
        BleUn => unsigned.is_le(),
        BltUn | CltUn => unsigned.is_lt(),
        _ => return None,
    })
}
