//! The class that says whether the stack is shallow. Its code is the same in every assembly:
//!
//! ```text
//! static class <TailCallBudget>
//!     [ThreadStatic] static nuint[] thread       // [0] the top, [1] how many answers were "no"
//!     static nuint edge
//!
//!     static bool HasRoom()
//!         here = address of a local
//!         if edge - here < 32768: return false
//!         cell = thread ?? Join(here)
//!         if cell[0] - here < 32768: return true
//!         if here >= cell[0]: cell[0] = here; return true
//!         if ++cell[1] & 255 == 0: edge = min(cell[0] - 32768, here + 16384)
//!         return false
//!
//!     static void Returned()
//!         a volatile store of 0 to a local
//!
//!     static nuint[] Join(nuint here)
//!         slot = Thread.GetNamedDataSlot("ilweave.stack")
//!         cell = Thread.GetData(slot) as nuint[]
//!         if cell == null:
//!             Thread.SetData(slot, cell = new nuint[2])
//!             if address of a local >= here: cell[0] = nuint.MaxValue
//!         return thread = cell
//! ```
//!
//! All comparisons are unsigned. The top is the shallowest address at which the thread has asked. All woven assemblies
//! find the same cell by its name, so they share one budget. Nothing is put back, so an exception has nothing to upset.
//! On a stack that grows upwards, as an interpreter's may, there is never room.
//!
//! `edge` only saves time: it spares a long cycle the thread-static read, and "no" is always a safe answer. It is
//! seldom written, so that threads do not fight over it.

use std::sync::Arc;

use crate::Pass;
use crate::error::Result;
use crate::il::{Op, Operand};
use crate::metadata::flags::{FieldFlags, ImplFlags};
use crate::model::{
    Code, FieldRef, Instr, MethodRef, NewMethod, NewType, Primitive, Program, Ref, Signature, Storage, Type,
};
use crate::passes::context::Context;

const BYTES: i32 = 32 * 1024;
/// `edge` moves when none of these bits is set in the count of refusals.
const SELDOM: i32 = 0xff;
const CLASS: &str = "<TailCallBudget>";
const SLOT: &str = "ilweave.stack";
const ADDRESS: Type = Type::Primitive(Primitive::UIntPtr);

/// What the class uses of the base class library.
pub(super) struct Library {
    thread_static: MethodRef,
    get_slot: MethodRef,
    get_data: MethodRef,
    set_data: MethodRef,
}

impl Library {
    /// `None` if the target framework lacks any of it, or the application's own copy has had some trimmed away.
    pub fn find(program: &Program) -> Option<Self> {
        const HOME: &str = "System.Threading.Thread";
        let thread = program.library_class(HOME, "System.Threading", "Thread")?;
        let slot = program.library_class(HOME, "System", "LocalDataStoreSlot")?;
        let attribute = program.core_type("System", "ThreadStaticAttribute", Storage::Class)?;
        let is_at_hand = program.definition(&Type::OBJECT).is_some();
        let method = |owner: &Type, name, signature| {
            let declared = || program.find_method(program.definition(owner)?, name, &signature);
            (!is_at_hand || declared().is_some()).then(|| MethodRef::named(owner.clone(), name, signature))
        };
        let of_thread = |name, parameters, result| method(&thread, name, Signature::of_static(parameters, result));
        let constructor = Signature { has_this: true, ..Signature::of_static(Vec::new(), Type::VOID) };
        Some(Self {
            thread_static: method(&attribute, ".ctor", constructor)?,
            get_slot: of_thread("GetNamedDataSlot", vec![Type::Primitive(Primitive::String)], slot.clone())?,
            get_data: of_thread("GetData", vec![slot.clone()], Type::OBJECT)?,
            set_data: of_thread("SetData", vec![slot, Type::OBJECT], Type::VOID)?,
        })
    }
}

/// The methods that a guarded call uses.
pub(super) struct Budget {
    pub has_room: Arc<MethodRef>,
    pub returned: Arc<MethodRef>,
}

impl Budget {
    /// Adds the class to the main module.
    pub fn add(context: &mut Context<'_>, library: &Library) -> Result<Self> {
        let program = &mut *context.program;
        program.add_type(NewType::static_class(CLASS.to_owned(), None))?;
        let thread = program.add_field("thread", FieldFlags::ASSEMBLY | FieldFlags::STATIC, &cell_type())?;
        let edge = program.add_field("edge", FieldFlags::ASSEMBLY | FieldFlags::STATIC, &ADDRESS)?;
        program.add_attribute(thread.token(), &library.thread_static)?;
        let mut add = |name: &str, impl_flags, parameters, result| {
            let (name, signature) = (name.to_owned(), Signature::of_static(parameters, result));
            let (generic_parameters, parameter_names) = Default::default();
            program.add_method(NewMethod { name, impl_flags, signature, generic_parameters, parameter_names })
        };
        let has_room = add("HasRoom", ImplFlags::AGGRESSIVE_INLINING, Vec::new(), Type::Primitive(Primitive::Boolean))?;
        let returned = add("Returned", ImplFlags::AGGRESSIVE_INLINING, Vec::new(), Type::VOID)?;
        let join = add("Join", ImplFlags::NO_INLINING, vec![ADDRESS], cell_type())?;

        let name = program.add_string_literal(SLOT)?;
        let thread = program.field(thread)?;
        let bodies = [
            (has_room, has_room_code(thread, program.field(edge)?, program.method(join)?)),
            (returned, returned_code()),
            (join, join_code(thread, library, name)),
        ];
        bodies.iter().try_for_each(|(id, code)| context.set_code(Pass::GuardTailCalls, *id, code, &[]))?;
        let [has_room, returned] = [has_room, returned].map(|id| context.program.method(id).cloned());
        Ok(Self { has_room: has_room?, returned: returned? })
    }
}

fn cell_type() -> Type {
    Type::Vector(ADDRESS.into())
}

fn load(local: u16) -> Instr {
    Instr::on_variable(Op::Ldloc, local)
}

fn store(local: u16) -> Instr {
    Instr::on_variable(Op::Stloc, local)
}

fn address_of(local: u16) -> [Instr; 2] {
    [Instr::on_variable(Op::Ldloca, local), Instr::plain(Op::ConvU)]
}

fn native(value: i32) -> [Instr; 2] {
    [Instr::int(value), Instr::plain(Op::ConvI)]
}

/// Adds code that pushes what `branch` tests, and then `skipped`, which it branches over.
fn unless(code: &mut Code, tested: &[&[Instr]], branch: Op, skipped: &[&[Instr]]) {
    let skipped = skipped.concat();
    code.instructions.extend(tested.concat());
    let end = code.instructions.len() + 1 + skipped.len();
    code.instructions.push(Instr::branch(branch, end as u32));
    code.instructions.extend(skipped);
}

fn has_room_code(thread: &FieldRef, edge: &FieldRef, join: &MethodRef) -> Code {
    let mut code = Code { init_locals: false, ..Code::new(Vec::new()) };
    let [marker, here, cell, scratch] = [Type::INT32, ADDRESS, cell_type(), ADDRESS].map(|held| code.add_local(held));
    let [top, refusals] = [0, 1].map(|index| [load(cell), Instr::int(index), Instr::plain(Op::LdelemI)]);
    let [no, yes] = [0, 1].map(|answer| [Instr::int(answer), Instr::plain(Op::Ret)]);
    let set = |index, value| [load(cell), Instr::int(index), load(value), Instr::plain(Op::StelemI)];
    let with = |op, value| [&native(value)[..], &[Instr::plain(op)]].concat();
    let less_here = [load(here), Instr::plain(Op::Sub)];

    code.instructions.extend(address_of(marker).into_iter().chain([store(here)]));
    unless(&mut code, &[&[Instr::on_field(Op::Ldsfld, edge.clone())], &less_here, &native(BYTES)], Op::BgeUn, &[&no]);

    code.instructions.extend([Instr::on_field(Op::Ldsfld, thread.clone()), store(cell)]);
    let joined = [load(here), Instr::on_method(Op::Call, join.clone()), store(cell)];
    unless(&mut code, &[&[load(cell)]], Op::Brtrue, &[&joined]);
    unless(&mut code, &[&top, &less_here, &native(BYTES)], Op::BgeUn, &[&yes]);
    unless(&mut code, &[&[load(here)], &top], Op::BltUn, &[&set(0, here), &yes]);

    code.instructions.extend([&refusals[..], &with(Op::Add, 1), &[store(scratch)], &set(1, scratch)].concat());
    unless(&mut code, &[&[load(scratch)], &with(Op::And, SELDOM)], Op::Brfalse, &[&no]);
    let near = [&[load(here)], &with(Op::Add, BYTES / 2)[..]].concat();
    code.instructions.extend([&top[..], &with(Op::Sub, BYTES), &[store(scratch)]].concat());
    unless(&mut code, &[&[load(scratch)], &near], Op::BleUn, &[&near, &[store(scratch)]]);
    code.instructions.extend([load(scratch), Instr::on_field(Op::Stsfld, edge.clone())].into_iter().chain(no));
    code
}

fn returned_code() -> Code {
    let mut code = Code { init_locals: false, ..Code::new(Vec::new()) };
    let marker = code.add_local(Type::INT32);
    code.instructions.extend([Instr::on_variable(Op::Ldloca, marker), Instr::int(0)]);
    code.instructions.extend([Op::Volatile, Op::StindI4, Op::Ret].map(Instr::plain));
    code
}

fn join_code(thread: &FieldRef, library: &Library, name: Ref) -> Code {
    let mut code = Code::new(Vec::new());
    let slot_type = library.get_slot.signature.result.clone();
    let [marker, slot, cell] = [Type::INT32, slot_type, cell_type()].map(|held| code.add_local(held));
    let call = |method: &MethodRef| Instr::on_method(Op::Call, method.clone());
    let finish = [load(cell), Instr::on_field(Op::Stsfld, thread.clone()), load(cell), Instr::plain(Op::Ret)];

    code.instructions.extend([Instr::new(Op::Ldstr, Operand::Ref(name)), call(&library.get_slot), store(slot)]);
    code.instructions.extend([load(slot), call(&library.get_data), Instr::on_type(Op::Isinst, cell_type())]);
    code.instructions.push(store(cell));
    unless(&mut code, &[&[load(cell)]], Op::Brfalse, &[&finish]);

    code.instructions.extend([Instr::int(2), Instr::on_type(Op::Newarr, ADDRESS), store(cell)]);
    code.instructions.extend([load(slot), load(cell), call(&library.set_data)]);
    let never = [load(cell), Instr::int(0), Instr::int(-1), Instr::plain(Op::ConvI), Instr::plain(Op::StelemI)];
    unless(&mut code, &[&address_of(marker), &[Instr::on_variable(Op::Ldarg, 0)]], Op::BltUn, &[&never]);
    code.instructions.extend(finish);
    code
}
