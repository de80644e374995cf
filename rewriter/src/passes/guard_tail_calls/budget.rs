//! The class that counts a thread's waiting guarded calls. Its code is the same in every assembly:
//!
//! ```text
//! static class <TailCallBudget>
//!     [ThreadStatic] static int waiting
//!     [ThreadStatic] static nuint outermost
//!
//!     static bool HasRoom()
//!         here = address of a local
//!         if waiting == 0: outermost = here
//!         else if here >= outermost: return Restart(here)
//!         if waiting >= 6: return false
//!         waiting += 1; return true
//!
//!     static void Returned()
//!         waiting -= 1
//!
//!     static bool Restart(nuint here)
//!         if address of a local >= here: return false
//!         outermost = here; waiting = 1; return true
//! ```
//!
//! An exception skips `Returned`, and leaves the count too high, which is safe. A call from as far up the stack as the
//! outermost one shows that none waits any more. On a stack that grows upwards, as an interpreter's may, it never does.

use crate::Pass;
use crate::error::Result;
use crate::il::Op;
use crate::metadata::flags::{FieldFlags, ImplFlags};
use crate::model::{
    Code, FieldRef, Instr, MethodRef, NewMethod, NewType, Primitive, Program, Signature, Storage, Type, Types,
};
use crate::rules::{Book, HAS_ROOM, RETURNED};

/// An exception pays for each frame that it passes, and with more than these it would cost twice what it did.
const MAX_WAITING: i32 = 6;
const CLASS: &str = "<TailCallBudget>";
const ADDRESS: Type = Type::Primitive(Primitive::UIntPtr);
const BOOLEAN: Type = Type::Primitive(Primitive::Boolean);

pub(super) fn has_room() -> MethodRef {
    MethodRef::planned(HAS_ROOM, Signature::of_static(Vec::new(), BOOLEAN), Types::default())
}

pub(super) fn returned() -> MethodRef {
    MethodRef::planned(RETURNED, Signature::of_static(Vec::new(), Type::VOID), Types::default())
}

/// The constructor of `ThreadStaticAttribute`. `None` if the application's own core library has had it trimmed away.
pub(super) fn thread_static(program: &Program) -> Option<MethodRef> {
    let attribute = program.core_type("System", "ThreadStaticAttribute", Storage::Class)?;
    let signature = Signature { has_this: true, ..Signature::of_static(Vec::new(), Type::VOID) };
    let declared = || program.find_method(program.definition(&attribute)?, ".ctor", &signature);
    let is_there = program.definition(&Type::OBJECT).is_none() || declared().is_some();
    is_there.then(|| MethodRef::named(attribute, ".ctor", signature))
}

pub(super) fn add(book: &mut Book<'_>, thread_static: &MethodRef) -> Result<()> {
    book.add_support(Pass::GuardTailCalls, |support| {
        let program = support.program();
        program.add_type(NewType::static_class(CLASS.to_owned(), None))?;
        let mut add_field = |name, held: &Type| {
            let field = program.add_field(name, FieldFlags::ASSEMBLY | FieldFlags::STATIC, held)?;
            program.add_attribute(field.token(), thread_static)?;
            program.field(field).cloned()
        };
        let (waiting, outermost) = (add_field("waiting", &Type::INT32)?, add_field("outermost", &ADDRESS)?);
        let mut add_method = |name: &str, impl_flags, parameters, result| {
            let (name, signature) = (name.to_owned(), Signature::of_static(parameters, result));
            let (generic_parameters, parameter_names) = Default::default();
            program.add_method(NewMethod { name, impl_flags, signature, generic_parameters, parameter_names })
        };
        let has_room = add_method("HasRoom", ImplFlags::AGGRESSIVE_INLINING, Vec::new(), BOOLEAN)?;
        let returned = add_method("Returned", ImplFlags::AGGRESSIVE_INLINING, Vec::new(), Type::VOID)?;
        let restart = add_method("Restart", ImplFlags::NO_INLINING, vec![ADDRESS], BOOLEAN)?;

        let counter = Counter { waiting: &waiting, outermost: &outermost };
        let has_room_code = counter.has_room(program.method(restart)?);
        support.set_code(has_room, has_room_code)?;
        support.set_code(returned, counter.returned())?;
        support.set_code(restart, counter.restart())?;
        support.publish(HAS_ROOM, has_room);
        support.publish(RETURNED, returned);
        Ok(())
    })
}

struct Counter<'a> {
    waiting: &'a FieldRef,
    outermost: &'a FieldRef,
}

impl Counter<'_> {
    fn has_room(&self, restart: &MethodRef) -> Code {
        let mut code = Code { init_locals: false, ..Code::new(Vec::new()) };
        let (here, count) = (address_of(code.add_local(Type::INT32)), code.add_local(Type::INT32));
        let counted = [Instr::on_variable(Op::Ldloc, count)];
        code.instructions.extend([get(self.waiting), Instr::on_variable(Op::Stloc, count)]);
        let first = [&here[..], &[set(self.outermost), Instr::int(1), set(self.waiting)], &answer(true)];
        unless(&mut code, &[&counted], Op::Brtrue, &first);
        let restarted = [Instr::on_method(Op::Call, restart.clone()), Instr::plain(Op::Ret)];
        unless(&mut code, &[&here, &[get(self.outermost)]], Op::BltUn, &[&here, &restarted]);
        unless(&mut code, &[&counted, &[Instr::int(MAX_WAITING)]], Op::BltUn, &[&answer(false)]);
        let raised = [Instr::int(1), Instr::plain(Op::Add), set(self.waiting)];
        code.instructions.extend([&counted[..], &raised, &answer(true)].concat());
        code
    }

    fn returned(&self) -> Code {
        Code::new(vec![
            get(self.waiting),
            Instr::int(1),
            Instr::plain(Op::Sub),
            set(self.waiting),
            Instr::plain(Op::Ret),
        ])
    }

    fn restart(&self) -> Code {
        let mut code = Code::new(Vec::new());
        let (deeper, here) = (address_of(code.add_local(Type::INT32)), [Instr::on_variable(Op::Ldarg, 0)]);
        unless(&mut code, &[&deeper, &here], Op::BltUn, &[&answer(false)]);
        let reset = [set(self.outermost), Instr::int(1), set(self.waiting)];
        code.instructions.extend([&here[..], &reset, &answer(true)].concat());
        code
    }
}

fn get(field: &FieldRef) -> Instr {
    Instr::on_field(Op::Ldsfld, field.clone())
}

fn set(field: &FieldRef) -> Instr {
    Instr::on_field(Op::Stsfld, field.clone())
}

fn address_of(local: u16) -> [Instr; 2] {
    [Instr::on_variable(Op::Ldloca, local), Instr::plain(Op::ConvU)]
}

fn answer(has_room: bool) -> [Instr; 2] {
    [Instr::int(has_room.into()), Instr::plain(Op::Ret)]
}

/// Adds code that pushes what `branch` tests, and then `skipped`, which it branches over.
fn unless(code: &mut Code, tested: &[&[Instr]], branch: Op, skipped: &[&[Instr]]) {
    let skipped = skipped.concat();
    code.instructions.extend(tested.concat());
    let end = code.instructions.len() + 1 + skipped.len();
    code.instructions.push(Instr::branch(branch, end as u32));
    code.instructions.extend(skipped);
}
