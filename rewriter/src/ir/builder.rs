//! Writes new code into a function, straight or with branches, loops and handlers.
//!
//! ```text
//! let mut b = Builder::before(program, &mut function, call);   // new code takes the call's origin
//! let total = b.variable(Type::INT32);                         // a slot, which `simplify` makes values of
//! let (head, body, done) = (b.block(), b.block(), b.block());
//! b.store(total, zero);
//! b.jump(head);
//! b.switch_to(head);                                           // blocks are laid out in this order
//! b.branch(Op::Brtrue, &[more], body, done);
//! ...
//! b.switch_to(done);
//! let sum = b.load(total);
//! b.replace(call, Some(sum));                                  // or `b.finish()`, to go on to `call`
//! ```

use std::sync::Arc;

use super::edit::Position;
use super::entity::{Block, Inst, Region, Slot, Value};
use super::function::{Function, RegionData, RegionKind};
use super::instruction::{Edge, Immediate, InstData};
use super::typing::{self, Coercion};
use crate::il::{Op, Origin};
use crate::model::{FieldRef, MethodRef, Program, Ref, Type};

pub(crate) struct Builder<'a> {
    pub program: &'a Program,
    pub function: &'a mut Function,
    /// Given to each new instruction that has none.
    pub origin: Option<Origin>,
    position: Position,
    /// What followed the place where building began, once a terminator has parted it from its block.
    rest: Option<Block>,
}

/// A `try` that is being written.
#[must_use]
pub(crate) struct OpenTry {
    enter: Inst,
    /// Where the body and the catch handlers go on. Jump here to leave early.
    pub after: Block,
}

impl<'a> Builder<'a> {
    /// Inserts before an instruction, with its origin. After any branch, end with [`Self::finish`] or [`Self::replace`].
    pub fn before(program: &'a Program, function: &'a mut Function, inst: Inst) -> Self {
        Self { program, origin: function[inst].origin, function, position: Position::Before(inst), rest: None }
    }

    /// Appends to a placed block that has no terminator.
    pub fn at_end(program: &'a Program, function: &'a mut Function, block: Block) -> Self {
        Self { program, function, origin: None, position: Position::End(block), rest: None }
    }

    /// Goes on to the instruction that building began before, unless the current block has ended.
    pub fn finish(mut self) {
        if let Some(rest) = self.rest.filter(|_| self.is_open()) {
            self.jump(rest);
        }
    }

    /// Finishes, and removes the instruction that building began before. `value` stands for its result.
    /// In place of a tail call, the function returns `value`.
    pub fn replace(mut self, inst: Inst, value: Option<Value>) -> &'a mut Function {
        if let (Some(old), Some(new)) = (self.function.demote_tail_call(inst), value) {
            self.function.replace_uses(old, new);
        }
        if let Some(rest) = self.rest.filter(|_| self.is_open()) {
            self.jump(rest);
        }
        self.function.remove(inst);
        self.function
    }

    pub fn current_block(&self) -> Block {
        match self.position {
            Position::Before(inst) => self.function.block_of(inst),
            Position::End(block) => block,
        }
    }

    /// Whether the current block can take more instructions.
    pub fn is_open(&self) -> bool {
        !matches!(self.position, Position::End(block) if self.function.terminator(block).is_some())
    }

    /// A new block in the current region. It is placed when it is switched to.
    pub fn block(&mut self) -> Block {
        self.function.add_block(self.function.region_of(self.current_block()))
    }

    pub fn parameter(&mut self, block: Block, held: Type) -> Value {
        self.function.add_parameter(block, held)
    }

    /// Goes on writing at the end of `block`, which is placed after the current one if it has no place yet.
    pub fn switch_to(&mut self, block: Block) {
        self.part_from_rest();
        if !self.function.is_placed(block) {
            self.function.place_after(block, self.current_block());
        }
        self.position = Position::End(block);
    }

    fn part_from_rest(&mut self) {
        if let Position::Before(inst) = self.position {
            self.position = Position::End(self.function.block_of(inst));
            self.rest = Some(self.function.split_before(inst));
        }
    }

    /// Any instruction. The type of its result is worked out.
    pub fn emit(&mut self, data: InstData) -> Inst {
        let result = typing::result_type(self.program, self.function, &data);
        self.emit_typed(data, result)
    }

    pub fn emit_typed(&mut self, mut data: InstData, result: Option<Type>) -> Inst {
        if data.is_terminator() {
            self.part_from_rest();
        }
        data.origin = data.origin.or(self.origin);
        self.function.insert(self.position, data, result)
    }

    /// Writes straight code of this function a second time. Returns the copy of its last instruction.
    pub fn repeat(&mut self, code: &[Inst]) -> Inst {
        let mut copies: Vec<Inst> = Vec::new();
        for &inst in code {
            let (function, mut data) = (&*self.function, self.function[inst].clone());
            for value in data.values_mut() {
                let earlier = code.iter().zip(&copies).find(|(old, _)| function.result(**old) == Some(*value));
                *value = earlier.and_then(|(_, &copy)| function.result(copy)).unwrap_or(*value);
            }
            let held = function.result(inst).map(|result| function.type_of(result).clone());
            copies.push(self.emit_typed(data, held));
        }
        copies.pop().expect("there is code to repeat")
    }

    /// An instruction that has a result.
    pub fn value(&mut self, data: InstData) -> Value {
        let inst = self.emit(data);
        self.function.result(inst).expect("the instruction has a result")
    }

    fn typed_value(&mut self, data: InstData, held: &Type) -> Value {
        let value = self.value(data);
        self.function.set_type(value, held.unmodified().clone());
        value
    }

    /// Arithmetic, a comparison, a conversion, `ldlen` and the like.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        self.value(InstData::new(op, args))
    }

    /// `box`, `isinst`, `castclass`, `unbox.any`, `newarr`, `ldelem`, `ldobj` and the like.
    pub fn on_type(&mut self, op: Op, named: Type, args: &[Value]) -> Value {
        self.value(InstData::new(op, args).naming(Ref::Type(Arc::new(named))))
    }

    pub fn int(&mut self, number: i32) -> Value {
        self.value(InstData::new(Op::LdcI4, &[]).with(Immediate::Number(number.into())))
    }

    pub fn long(&mut self, number: i64) -> Value {
        self.value(InstData::new(Op::LdcI8, &[]).with(Immediate::Number(number)))
    }

    /// The default value of any type: null, 0 or a zeroed struct.
    pub fn zero(&mut self, held: &Type) -> Value {
        self.typed_value(typing::zero_of(self.program, held), held)
    }

    /// `call`, `callvirt` or `newobj`.
    pub fn call(&mut self, op: Op, method: impl Into<Arc<MethodRef>>, args: &[Value]) -> Option<Value> {
        let inst = self.emit(InstData::new(op, args).naming(Ref::Method(method.into())));
        self.function.result(inst)
    }

    /// Ends the block.
    pub fn tail_call(&mut self, op: Op, method: impl Into<Arc<MethodRef>>, args: &[Value]) -> Inst {
        let mut data = InstData::new(op, args).naming(Ref::Method(method.into()));
        data.prefixes.tail = true;
        self.emit(data)
    }

    pub fn load_field(&mut self, field: impl Into<Arc<FieldRef>>, object: Value) -> Value {
        self.value(InstData::new(Op::Ldfld, &[object]).naming(Ref::Field(field.into())))
    }

    /// An item of a `System.Tuple`, counting from 0.
    pub fn tuple_item(&mut self, class: &Type, tuple: Value, index: u32) -> Value {
        let getter = MethodRef::of_instance(class, &format!("get_Item{}", index + 1), &[], Type::TypeParameter(index));
        self.get(&getter, &[tuple])
    }

    pub fn store_item(&mut self, held: &Type, array: Value, index: Value, item: Value) {
        self.emit(InstData::new(Op::Stelem, &[array, index, item]).naming(Ref::Type(Arc::new(held.clone()))));
    }

    pub fn store_through(&mut self, held: &Type, address: Value, value: Value) {
        self.emit(InstData::new(Op::Stobj, &[address, value]).naming(Ref::Type(Arc::new(held.clone()))));
    }

    /// A mutable variable. It is zero on entry to the function, not each time that control passes here.
    pub fn variable(&mut self, held: Type) -> Slot {
        self.function.add_slot(held)
    }

    pub fn load(&mut self, slot: Slot) -> Value {
        self.value(InstData::new(Op::Ldloc, &[]).with(Immediate::Slot(slot)))
    }

    pub fn store(&mut self, slot: Slot, value: Value) {
        self.emit(InstData::new(Op::Stloc, &[value]).with(Immediate::Slot(slot)));
    }

    /// It stops the JIT making a jump of any call without `tail.` in the method.
    pub fn address(&mut self, slot: Slot) -> Value {
        self.value(InstData::new(Op::Ldloca, &[]).with(Immediate::Slot(slot)))
    }

    /// A new variable that holds the value.
    pub fn variable_with(&mut self, held: &Type, value: Value) -> Slot {
        let slot = self.variable(held.unmodified().clone());
        self.store(slot, value);
        slot
    }

    /// The address of a copy, for calling a method of a struct.
    pub fn borrow(&mut self, held: &Type, value: Value) -> Value {
        let slot = self.variable_with(held, value);
        self.address(slot)
    }

    pub fn text(&mut self, units: &Arc<[u16]>) -> Value {
        self.value(InstData::new(Op::Ldstr, &[]).naming(Ref::Text(units.clone())))
    }

    pub fn null(&mut self) -> Value {
        self.op(Op::Ldnull, &[])
    }

    /// A call of something that returns a value. It is a `callvirt` if it has an object as its `this`.
    pub fn get(&mut self, method: &MethodRef, args: &[Value]) -> Value {
        self.run(method, args).expect("the method returns a value")
    }

    pub fn run(&mut self, method: &MethodRef, args: &[Value]) -> Option<Value> {
        let op = match () {
            _ if &*method.name == ".ctor" => Op::Newobj,
            _ if method.signature.has_this && method.owner.is_reference() != Some(false) => Op::Callvirt,
            _ => Op::Call,
        };
        self.call(op, method.clone(), args)
    }

    /// Goes to `target` if the test holds, and otherwise on.
    pub fn jump_if(&mut self, op: Op, args: &[Value], target: impl Into<Edge>) {
        let next = self.block();
        self.branch(op, args, target, next);
        self.switch_to(next);
    }

    /// Runs what `write` writes if the test holds.
    pub fn when<T>(&mut self, op: Op, args: &[Value], write: impl FnOnce(&mut Self) -> T) -> T {
        let (then, after) = (self.block(), self.block());
        self.branch(op, args, then, after);
        self.switch_to(then);
        let written = write(self);
        self.continue_in(after);
        written
    }

    /// What `then` gives if the test holds, and otherwise what `otherwise` gives.
    pub fn select(
        &mut self,
        op: Op,
        args: &[Value],
        held: Type,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (taken, join) = (self.block(), self.block());
        self.jump_if(op, args, taken);
        let value = otherwise(self);
        self.jump(Edge::new(join, &[value]));
        self.switch_to(taken);
        let value = then(self);
        self.jump(Edge::new(join, &[value]));
        self.switch_to(join);
        self.parameter(join, held)
    }

    /// Jumps to the block, unless the current one has ended, and goes on writing there.
    pub fn continue_in(&mut self, block: Block) {
        if self.is_open() {
            self.jump(block);
        }
        self.switch_to(block);
    }

    /// Adds a constant to an `int32` variable.
    pub fn increase(&mut self, slot: Slot, by: i32) {
        let (old, by) = (self.load(slot), self.int(by));
        let new = self.op(Op::Add, &[old, by]);
        self.store(slot, new);
    }

    /// The value as a variable, field or parameter of this type would hold it: cut down, if the type is narrow.
    pub fn coerce(&mut self, value: Value, wanted: &Type) -> Value {
        match typing::coercion(self.program, self.function, value, wanted) {
            Coercion::Unchanged => value,
            Coercion::Convert(op) => self.typed_value(InstData::new(op, &[value]), wanted),
            Coercion::Unknown => {
                let slot = self.variable(wanted.unmodified().clone());
                self.store(slot, value);
                self.load(slot)
            }
        }
    }

    /// To a block, or by an [`Edge`] with arguments. It may leave a `try` or a catch handler.
    pub fn jump(&mut self, edge: impl Into<Edge>) {
        self.emit(InstData::jump(edge));
    }

    /// `brtrue`, `brfalse`, `beq`, `blt` and the like.
    pub fn branch(&mut self, op: Op, args: &[Value], taken: impl Into<Edge>, not_taken: impl Into<Edge>) {
        self.emit(InstData::new(op, args).to(vec![taken.into(), not_taken.into()]));
    }

    /// Not within a region: jump out first.
    pub fn ret(&mut self, value: Option<Value>) {
        self.emit(InstData::new(Op::Ret, value.as_slice()));
    }

    /// Starts a protected body. Write it, then each handler after [`Self::begin_handler`], then [`Self::end_try`].
    ///
    /// A handler can use the values made before this point. What the body makes reaches it only through a variable.
    pub fn begin_try(&mut self) -> OpenTry {
        let after = self.block();
        let body = self.region_entry(RegionKind::Try, self.function.region_of(after));
        let enter = self.emit(InstData::new(Op::Try, &[]).to(vec![body.into()]));
        self.switch_to(body);
        OpenTry { enter, after }
    }

    /// Ends the body or handler being written. Gives the exception, if this kind of handler gets one.
    /// A `try` has one `Finally`, one `Fault`, or any number of catches.
    pub fn begin_handler(&mut self, open: &OpenTry, kind: RegionKind) -> Option<Value> {
        self.close_region(open);
        let caught = match &kind {
            RegionKind::Catch(class) => Some(class.stored_as(crate::model::Storage::Class)),
            RegionKind::Filter | RegionKind::Filtered => Some(Type::OBJECT),
            _ => None,
        };
        let handler = self.region_entry(kind, self.function.region_of(open.after));
        self.function.edit(open.enter, |enter| enter.targets.push(handler.into()));
        self.switch_to(handler);
        caught.map(|class| self.parameter(handler, class))
    }

    /// Ends the last handler, and goes on writing after the `try`.
    pub fn end_try(&mut self, open: OpenTry) {
        self.close_region(&open);
        self.switch_to(open.after);
    }

    fn region_entry(&mut self, kind: RegionKind, parent: Option<Region>) -> Block {
        let region = self.function.regions.push(RegionData { kind, parent });
        self.function.add_block(Some(region))
    }

    fn close_region(&mut self, open: &OpenTry) {
        let region = self.function.region_of(self.current_block());
        match region.map(|region| &self.function.regions[region].kind) {
            _ if !self.is_open() => {}
            Some(RegionKind::Finally | RegionKind::Fault) => _ = self.emit(InstData::new(Op::Endfinally, &[])),
            _ => self.jump(open.after),
        }
    }
}
