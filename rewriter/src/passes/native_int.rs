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

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::context::Context;
use super::findings::{Finding, Site};
use crate::analysis::calls::{Call, Target};
use crate::error::Result;
use crate::il::{self, Instruction, Listing, Op, Operand, Splice};
use crate::metadata::{Table, Token, col};
use crate::model::{MethodId, MethodRef, ModuleId, Primitive, Program, Type};
use crate::{Pass, Reason};

/// What a method of `IntPtr` or `UIntPtr` does.
#[derive(Clone, Copy)]
enum Meaning {
    Operator(Op),
    Constructor(Op),
    /// Converts the value that `this` points to.
    Getter(Op),
    /// With the token of the type.
    Size(Token),
}

pub(super) fn run(context: &mut Context<'_>) -> Result<()> {
    let meanings = meanings(context.program);
    if meanings.is_empty() {
        return Ok(());
    }
    let graph = context.graph()?;
    let meaning_of =
        |call: &Call| (call.target == Target::ChainEnd).then(|| meanings.get(&call.token).copied()).flatten();
    let methods = graph.callers(|call| meaning_of(call).is_some());
    let listings: Vec<_> = methods.par_iter().map(|&method| context.program.listing(method)).collect();

    for (method, listing) in methods.into_iter().zip(listings) {
        let (Some(mut listing), Some(body)) = (listing?, context.program.raw_body(method)?) else { continue };
        let (max_stack, locals, init_locals) = (body.max_stack, body.locals, body.init_locals);
        let variables = Variables::of(context.program, method, locals)?;
        let (mut splice, labelled) = (Splice::new(), listing.labelled());
        for (call, meaning) in graph.calls(method).iter().filter_map(|call| Some((call, meaning_of(call)?))) {
            let (at, start) = (call.at as usize, listing.start_of_prefixes(call.at as usize));
            let finding = |reason| Finding::new(reason, Site::Instruction(method, listing.instructions[start].origin));
            if context.is_opted_out(method) {
                context.keep(Pass::NativeInt, finding(Reason::OptedOut));
            } else if start != at || !matches!(call.op, Op::Call | Op::Newobj) {
                context.keep(Pass::NativeInt, finding(Reason::UnsupportedShape));
            } else if context.begin_edit([(Pass::NativeInt, finding(Reason::PlainConversion))]) {
                let load = at.checked_sub(1).filter(|_| !labelled[at]).and_then(|this| variables.load(&listing, this));
                replace(&mut splice, call, meaning, load);
            }
        }
        if !splice.is_empty() {
            splice.apply(&mut listing);
            context.set_body(Pass::NativeInt, method, il::encode(&listing, max_stack, locals, init_locals));
        }
    }
    Ok(())
}

/// `load` gives the value of the variable whose address is pushed directly before the call.
fn replace(splice: &mut Splice<Token>, call: &Call, meaning: Meaning, load: Option<Instruction<Token>>) {
    let at = call.at as usize;
    match (meaning, load) {
        (Meaning::Size(of), _) => splice.replace(at, [Instruction::new(Op::Sizeof, Operand::Ref(of))]),
        (Meaning::Constructor(conversion), _) if call.op == Op::Call => {
            splice.replace(at, [conversion, Op::StindI].map(Instruction::plain));
        }
        (Meaning::Operator(conversion) | Meaning::Constructor(conversion), _) => {
            splice.replace(at, [Instruction::plain(conversion)]);
        }
        (Meaning::Getter(conversion), Some(load)) => {
            splice.replace(at - 1, [load]);
            splice.replace(at, [Instruction::plain(conversion)]);
        }
        (Meaning::Getter(conversion), None) => splice.replace(at, [Op::LdindI, conversion].map(Instruction::plain)),
    }
}

struct Variables {
    arguments: Vec<Type>,
    locals: Vec<Type>,
}

impl Variables {
    fn of(program: &Program, method: MethodId, locals: Token) -> Result<Self> {
        let locals = program.resolve_locals(method.module, locals).map_err(|error| program.blame(method, error))?;
        Ok(Self { arguments: program.method(method)?.argument_types(), locals })
    }

    /// The load of the native integer whose address the instruction at `at` takes.
    fn load(&self, listing: &Listing, at: usize) -> Option<Instruction<Token>> {
        let address = &listing.instructions[at];
        let (load, types) = match address.op {
            Op::Ldloca => (Op::Ldloc, &self.locals),
            Op::Ldarga => (Op::Ldarg, &self.arguments),
            _ => return None,
        };
        let index = address.variable()?;
        matches!(types.get(usize::from(index))?, Type::Primitive(Primitive::IntPtr | Primitive::UIntPtr))
            .then(|| Instruction::on_variable(load, index))
    }
}

/// By MemberRef.
fn meanings(program: &Program) -> FxHashMap<Token, Meaning> {
    let metadata = &program.main().metadata;
    let of_row = |row| {
        let (token, class) = (Token::new(Table::MemberRef, row), metadata.token(col::member_ref::CLASS, row));
        if !metadata.string(col::type_ref::NAME, class.row_in(Table::TypeRef)?).ends_with("IntPtr") {
            return None;
        }
        Some((token, meaning(program.resolve_method(ModuleId::MAIN, token).ok()?, class)?))
    };
    metadata.rows(Table::MemberRef).filter_map(of_row).collect()
}

fn meaning(method: &MethodRef, class: Token) -> Option<Meaning> {
    let (own, signature) = (&method.owner, &method.signature);
    if !matches!(own, Type::Primitive(Primitive::IntPtr | Primitive::UIntPtr)) {
        return None;
    }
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
