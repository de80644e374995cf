//! Turns conversions and size queries on `IntPtr` and `UIntPtr` into plain instructions.
//!
//! ```text
//!                                      IntPtr          UIntPtr
//! op_Explicit, newobj  from 32 bits    conv.i          conv.u
//!                      from 64 bits    conv.ovf.i      conv.ovf.u.un
//!                      from void*      conv.i          conv.u
//! op_Explicit          to 32 bits      conv.ovf.i4     conv.ovf.u4.un
//!                      to 64 bits      conv.i8         conv.u8
//!                      to void*        conv.u          conv.u
//! get_Size                             sizeof IntPtr   sizeof UIntPtr
//! call .ctor                           the conversion; stind.i
//! ToInt32, ToUInt64, ToPointer, ...    ldind.i; the conversion
//! ```
//!
//! Where the `this` of the last line is an `ldloca` or `ldarga` directly before the call, that becomes `ldloc` or
//! `ldarg` and there is no `ldind.i`. The narrowing methods throw `OverflowException` exactly when the checked
//! instructions do, whatever the size of a pointer. A call that still has its `tail.` stays, since the prefix also
//! decides how its method is compiled.

use rustc_hash::FxHashMap;

use crate::analysis::calls::{Call, Target};
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Op, Splice};
use crate::metadata::{Table, Token, col};
use crate::model::{Code, Instr, MethodRef, ModuleId, Primitive, Program, Ref, Type};
use crate::rules::{Book, Edit};
use crate::{Pass, Reason};

/// What a method of `IntPtr` or `UIntPtr` does.
#[derive(Clone, Copy)]
enum Meaning {
    Operator(Op),
    Constructor(Op),
    /// Converts the value that `this` points to.
    Getter(Op),
    Size(Primitive),
}

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let meanings = meanings(book.program());
    if meanings.is_empty() {
        return Ok(());
    }
    let graph = book.graph()?;
    let meaning_of =
        |call: &Call| (call.target == Target::ChainEnd).then(|| meanings.get(&call.token).copied()).flatten();
    let methods = graph.callers(|call| meaning_of(call).is_some());
    let mut edits = Vec::new();
    for method in methods {
        let Some(mut code) = book.program().code(method)? else { continue };
        let arguments = book.program().method(method)?.argument_types();
        let (mut splice, labelled, mut findings) = (Splice::new(), code.labelled(), Vec::new());
        for (call, meaning) in graph.calls(method).iter().filter_map(|call| Some((call, meaning_of(call)?))) {
            let (at, start) = (call.at as usize, code.start_of_prefixes(call.at as usize));
            let finding = |reason| Finding::new(reason, Site::Instruction(method, code.instructions[start].origin));
            if start != at || !matches!(call.op, Op::Call | Op::Newobj) {
                book.keep(Pass::NativeInt, finding(Reason::UnsupportedShape));
                continue;
            }
            findings.push(finding(Reason::PlainConversion));
            let load = at.checked_sub(1).filter(|_| !labelled[at]).and_then(|this| load_of(&code, &arguments, this));
            replace(&mut splice, call, meaning, load);
        }
        if !splice.is_empty() {
            splice.apply(&mut code);
            edits.push(Edit::of_method(Pass::NativeInt, method, code, findings));
        }
    }
    book.propose(edits)
}

/// `load` gives the value of the variable whose address is pushed directly before the call.
fn replace(splice: &mut Splice<Ref>, call: &Call, meaning: Meaning, load: Option<Instr>) {
    let at = call.at as usize;
    match (meaning, load) {
        (Meaning::Size(of), _) => splice.replace(at, [Instr::on_type(Op::Sizeof, Type::Primitive(of))]),
        (Meaning::Constructor(conversion), _) if call.op == Op::Call => {
            splice.replace(at, [conversion, Op::StindI].map(Instr::plain));
        }
        (Meaning::Operator(conversion) | Meaning::Constructor(conversion), _) => {
            splice.replace(at, [Instr::plain(conversion)]);
        }
        (Meaning::Getter(conversion), Some(load)) => {
            splice.replace(at - 1, [load]);
            splice.replace(at, [Instr::plain(conversion)]);
        }
        (Meaning::Getter(conversion), None) => splice.replace(at, [Op::LdindI, conversion].map(Instr::plain)),
    }
}

/// The load of the native integer whose address the instruction at `at` takes.
fn load_of(code: &Code, arguments: &[Type], at: usize) -> Option<Instr> {
    let address = &code.instructions[at];
    let (load, types) = match address.op {
        Op::Ldloca => (Op::Ldloc, &*code.locals),
        Op::Ldarga => (Op::Ldarg, arguments),
        _ => return None,
    };
    let index = address.variable()?;
    matches!(types.get(usize::from(index))?, Type::Primitive(Primitive::IntPtr | Primitive::UIntPtr))
        .then(|| Instr::on_variable(load, index))
}

/// By MemberRef.
fn meanings(program: &Program) -> FxHashMap<Token, Meaning> {
    let metadata = &program.main().metadata;
    let of_row = |row| {
        let (token, class) = (Token::new(Table::MemberRef, row), metadata.token(col::member_ref::CLASS, row));
        if !metadata.string(col::type_ref::NAME, class.row_in(Table::TypeRef)?).ends_with("IntPtr") {
            return None;
        }
        Some((token, meaning(program.resolve_method(ModuleId::MAIN, token).ok()?)?))
    };
    metadata.rows(Table::MemberRef).filter_map(of_row).collect()
}

fn meaning(method: &MethodRef) -> Option<Meaning> {
    let (own, signature) = (&method.owner, &method.signature);
    let &Type::Primitive(class @ (Primitive::IntPtr | Primitive::UIntPtr)) = own else { return None };
    match (&*method.name, signature.has_this, signature.parameters.as_slice()) {
        ("get_Size", false, []) if signature.result == Type::INT32 => Some(Meaning::Size(class)),
        ("op_Explicit", false, [from]) => conversion(from, &signature.result).map(Meaning::Operator),
        (".ctor", true, [from]) => conversion(from, own).map(Meaning::Constructor),
        ("ToInt32" | "ToInt64" | "ToUInt32" | "ToUInt64" | "ToPointer", true, []) => {
            conversion(own, &signature.result).map(Meaning::Getter)
        }
        _ => None,
    }
}

fn conversion(from: &Type, to: &Type) -> Option<Op> {
    use Primitive::{Int32, Int64, IntPtr, UInt32, UInt64, UIntPtr};
    use Type::{Pointer, Primitive as Plain};
    Some(match (from, to) {
        (Plain(Int32) | Pointer(_), Plain(IntPtr)) => Op::ConvI,
        (Plain(UInt32) | Pointer(_), Plain(UIntPtr)) | (Plain(IntPtr | UIntPtr), Pointer(_)) => Op::ConvU,
        (Plain(Int64), Plain(IntPtr)) => Op::ConvOvfI,
        (Plain(UInt64), Plain(UIntPtr)) => Op::ConvOvfUUn,
        (Plain(IntPtr), Plain(Int32)) => Op::ConvOvfI4,
        (Plain(UIntPtr), Plain(UInt32)) => Op::ConvOvfU4Un,
        (Plain(IntPtr), Plain(Int64)) => Op::ConvI8,
        (Plain(UIntPtr), Plain(UInt64)) => Op::ConvU8,
        _ => return None,
    })
}
