//! A method as text that holds no offset and no token, so that equal code in two builds prints alike.

use crate::error::Result;
use crate::il::{Handler, Label, Op, Operand};
use crate::metadata::flags::{ImplFlags, MethodFlags};
use crate::model::{Code, Instr, MethodId, Program};

/// `Parser::next<!!0>(int32) : string`.
pub(super) fn title(program: &Program, id: MethodId) -> Result<String> {
    let signature = program.signature(id)?;
    let generics: Vec<String> = (0..program.generic_count(id.module, id.token())).map(|n| format!("!!{n}")).collect();
    let generics = if generics.is_empty() { String::new() } else { format!("<{}>", generics.join(", ")) };
    let (parameters, result) = (program.show_types(&signature.parameters), program.show_type(&signature.result));
    Ok(format!("{}{generics}({parameters}) : {result}", program.il_name(id)))
}

/// The header, then one line for each local, label, instruction and exception region.
pub(super) fn method(program: &Program, id: MethodId) -> Result<Vec<String>> {
    let mut lines = vec![header(program, id)?];
    let Some(code) = program.code(id)? else { return Ok(lines) };
    let init = if code.init_locals { "" } else { " (not zeroed)" };
    lines
        .extend(code.locals.iter().zip(0..).map(|(local, n)| format!(".local {n} {}{init}", program.show_type(local))));

    let labels = Labels::of(&code);
    for at in 0..=code.instructions.len() {
        if labels.0.binary_search(&(at as Label)).is_ok() {
            lines.push(format!("{}:", labels.name(at as Label)));
        }
        lines.extend(code.instructions.get(at).map(|instruction| {
            format!(
                "    {}{}",
                program.show_instruction(instruction, |label| labels.name(label)),
                nan_bits(instruction)
            )
        }));
    }
    for region in &code.regions {
        let kind = match &region.kind {
            Handler::Catch(class) => format!("catch {}", program.show_ref(class)),
            Handler::Filter(start) => format!("filter {}", labels.name(*start)),
            Handler::Finally => "finally".to_owned(),
            Handler::Fault => "fault".to_owned(),
        };
        let edges = [region.try_start, region.try_end, region.handler_start, region.handler_end];
        let [from, to, handler, end] = edges.map(|label| labels.name(label));
        lines.push(format!(".try {from} to {to} {kind} handler {handler} to {end}"));
    }
    Ok(lines)
}

/// With the flags that bear on how the method is called and compiled.
fn header(program: &Program, id: MethodId) -> Result<String> {
    const ACCESS: [&str; 8] =
        ["privatescope", "private", "famandassem", "assembly", "family", "famorassem", "public", "(invalid access)"];
    let (flags, implementation) = (program.method_flags(id), program.impl_flags(id));
    let words = [
        (true, ACCESS[flags.bits() as usize % ACCESS.len()]),
        (flags.contains(MethodFlags::STATIC), "static"),
        (flags.contains(MethodFlags::VIRTUAL), "virtual"),
        (flags.contains(MethodFlags::ABSTRACT), "abstract"),
        (flags.contains(MethodFlags::FINAL), "final"),
        (implementation.contains(ImplFlags::SYNCHRONIZED), "synchronized"),
        (implementation.contains(ImplFlags::NO_INLINING), "noinlining"),
        (implementation.contains(ImplFlags::AGGRESSIVE_INLINING), "aggressiveinlining"),
        (implementation.contains(ImplFlags::NO_OPTIMIZATION), "nooptimization"),
        (implementation.contains(ImplFlags::AGGRESSIVE_OPTIMIZATION), "aggressiveoptimization"),
    ];
    let words: Vec<&str> = words.into_iter().filter_map(|(applies, word)| applies.then_some(word)).collect();
    Ok(format!(
        ".method {} {}",
        words.join(" "),
        program.show_signature(program.method_name(id), program.signature(id)?)
    ))
}

/// All NaNs print alike, but a program can tell them apart.
fn nan_bits(instruction: &Instr) -> String {
    match (instruction.op, &instruction.operand) {
        (Op::LdcR4, &Operand::Number(bits)) if f32::from_bits(bits as u32).is_nan() => format!(" ({:#x})", bits as u32),
        (Op::LdcR8, &Operand::Number(bits)) if f64::from_bits(bits as u64).is_nan() => format!(" ({bits:#x})"),
        _ => String::new(),
    }
}

/// The instructions that something points at, in order. Numbering only those keeps a label's name when straight
/// code is added before it.
struct Labels(Vec<Label>);

impl Labels {
    fn of(code: &Code) -> Self {
        Self((0..).zip(code.labelled()).filter_map(|(at, is_labelled)| is_labelled.then_some(at)).collect())
    }

    fn name(&self, label: Label) -> String {
        format!("L{}", self.0.partition_point(|other| *other <= label))
    }
}
