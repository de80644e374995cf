//! Has FSharp.Core's `Array.copy` copy a short array itself. `Clone` calls into the runtime, which costs more.
//!
//! ```text
//! Copy<T>(array):    if array != null && array.Length < 256 && array.GetType() == typeof(T[]):
//!                        copy = new T[array.Length]; Array.Copy(array, copy, array.Length); return copy
//!                    THE OLD BODY
//! ```
//!
//! The type is tested because a copy has the type of its original, and a `string[]` can pass for an `obj[]`.

use std::sync::Arc;

use super::prologue::{self, Case, T, TypeTests};
use crate::Reason;
use crate::error::Result;
use crate::il::Op;
use crate::model::{Instr, MethodRef, ModuleId, Signature, Storage, Type, TypeName};
use crate::rules::Book;

/// From here on, the copying itself is most of the cost.
const LONG: i32 = 256;

pub(super) fn run(book: &mut Book<'_>, tests: &TypeTests) -> Result<()> {
    let (program, vector) = (book.program(), Type::Vector(Arc::new(T)));
    let signature = Signature { generic_count: 1, ..Signature::of_static(vec![vector.clone()], vector.clone()) };
    let method = (program.types(ModuleId::MAIN))
        .find(|&id| program.is_named(&TypeName::Defined(id), "Microsoft.FSharp.Collections", &["ArrayModule"]))
        .and_then(|module| program.find_method(module, "Copy", &signature));
    let (Some(method), Some(class)) = (method, program.core_type("System", "Array", Storage::Class)) else {
        return Ok(());
    };
    let copy_items = Signature::of_static(vec![class.clone(), class.clone(), Type::INT32], Type::VOID);
    let copy_items = Instr::on_method(Op::Call, MethodRef::named(class, "Copy", copy_items));

    prologue::add(book, method, Reason::ShortArraysFirst, |code| {
        let (array, copy) = (Instr::on_variable(Op::Ldarg, 0), code.add_local(vector.clone()));
        let length = [array.clone(), Instr::plain(Op::Ldlen), Instr::plain(Op::ConvI4)];
        let is_short = [&length[..], &[Instr::int(LONG), Instr::plain(Op::Clt)]].concat();
        let answer = [
            &length[..],
            &[Instr::on_type(Op::Newarr, T), Instr::on_variable(Op::Stloc, copy)],
            &[array.clone(), Instr::on_variable(Op::Ldloc, copy)],
            &length,
            &[copy_items, Instr::on_variable(Op::Ldloc, copy)],
        ];
        vec![Case {
            conditions: vec![vec![array.clone()], is_short, tests.argument_is_exactly(0, vector)],
            answer: answer.concat(),
        }]
    })
}
