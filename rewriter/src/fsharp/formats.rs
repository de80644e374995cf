//! The printf family: where each function sends its text, and what it does afterwards.

use super::collections::TOP_LEVEL;
use super::names::CoreType;
use crate::metadata::{Table, col};
use crate::model::{MethodRef, Program, Type};

pub(crate) const PRINTF_MODULE: CoreType<'static> = CoreType::in_core(&["PrintfModule"]);
/// `PrintfFormat<'Printer, 'State, 'Residue, 'Result>`
pub(crate) const FORMAT: CoreType<'static> = CoreType::in_core(&["PrintfFormat`4"]);
const FORMAT_WITH_TUPLE: CoreType<'static> = CoreType::in_core(&["PrintfFormat`5"]);

/// The compiled name of every function of the family starts so.
pub(crate) const NAME_PREFIX: &str = "PrintFormat";

/// Where the text goes. A writer or builder gets each piece as soon as it is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    String,
    Builder,
    Writer,
    /// `WriteLine()` follows the last piece.
    WriterLine,
}

/// What happens once all the text is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Ending {
    /// The string, or unit, is the result.
    Return,
    /// The first argument is tail-called with the string, or unit.
    Continue,
    /// `failwith`
    Fail,
}

/// A function of the family. Its arguments are the continuation, the writer or builder, and the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PrintFunction {
    pub output: Output,
    pub ending: Ending,
    /// The getter of `Console` that gives the writer. It is called when the function gets its format.
    pub console: Option<&'static str>,
}

impl PrintFunction {
    pub fn of(program: &Program, method: &MethodRef) -> Option<Self> {
        use {Ending::*, Output::*};
        let (output, ending, console) =
            match (method.name.strip_prefix(NAME_PREFIX)?, method.signature.parameters.len()) {
                ("ToString" | "ToStringThen", 1) => (String, Return, None),
                ("Then" | "ToStringThen", 2) => (String, Continue, None),
                ("ToStringThenFail", 1) => (String, Fail, None),
                ("ToStringBuilder", 2) => (Builder, Return, None),
                ("ToStringBuilderThen", 3) => (Builder, Continue, None),
                ("ToTextWriter", 2) => (Writer, Return, None),
                ("ToTextWriterThen", 3) => (Writer, Continue, None),
                ("LineToTextWriter", 2) => (WriterLine, Return, None),
                ("", 1) => (Writer, Return, Some("get_Out")),
                ("Line", 1) => (WriterLine, Return, Some("get_Out")),
                ("ToError", 1) => (Writer, Return, Some("get_Error")),
                ("LineToError", 1) => (WriterLine, Return, Some("get_Error")),
                _ => return None,
            };
        let is_core = PRINTF_MODULE.is(program, &method.owner) || TOP_LEVEL.is(program, &method.owner);
        (is_core && !method.signature.has_this).then_some(Self { output, ending, console })
    }
}

pub(crate) fn is_format(program: &Program, candidate: &Type) -> bool {
    FORMAT.is(program, candidate) || FORMAT_WITH_TUPLE.is(program, candidate)
}

/// Whether the program runs with FSharp.Core 6 or later. Older ones convert and write in another order.
pub(crate) fn has_current_printf(program: &Program) -> bool {
    const NEW_IN_6: CoreType<'static> = CoreType::in_compiler_services(&["ListCollector`1"]);
    let metadata = &program.main().metadata;
    match metadata.rows(Table::AssemblyRef).find(|&row| metadata.string(col::assembly_ref::NAME, row) == "FSharp.Core")
    {
        Some(row) => metadata.get(col::assembly_ref::MAJOR, row) >= 6,
        None => NEW_IN_6.with_arguments(program, &[Type::OBJECT]).is_some(),
    }
}
