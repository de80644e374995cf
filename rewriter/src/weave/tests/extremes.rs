//! Shapes that no compiler emits, deep or long enough to overflow the stack of code that recurses over them.

use super::*;
use crate::metadata::cursor::write_compressed;
use crate::metadata::schema::CodedIndex;
use crate::{Pass, diff, verify};

const LENGTH: u32 = 30_000;

const NO_ARGUMENTS: [u8; 3] = [0, 0, 0x01];
const ARRAY_OF: u8 = 0x1d;
const INT32: u8 = 0x08;
const OPTIONAL_MODIFIER: u8 = 0x20;
const CALL: u8 = 0x28;
const RET: u8 = 0x2a;
const TAIL: [u8; 2] = [0xfe, 0x14];

/// Adds rows to a small program.
struct Shape(Module);

impl Shape {
    fn next(&self, table: Table) -> Token {
        Token::new(table, self.0.metadata.rows(table).end)
    }

    fn class(&mut self, base: Option<Token>) -> Token {
        let [class, fields, methods] = [Table::TypeDef, Table::Field, Table::MethodDef].map(|table| self.next(table));
        let metadata = &mut self.0.metadata;
        let name = metadata.heaps.add_string(&format!("C{}", class.row()));
        let base = base.unwrap_or(metadata.token(col::type_def::EXTENDS, 2));
        metadata.push(Table::TypeDef, &[0, name, 0, base.0, fields.row(), methods.row()]);
        class
    }

    /// A private static method of the last class.
    fn method(&mut self, signature: &[u8], code: &[u8]) -> Token {
        let [method, parameters] = [Table::MethodDef, Table::Param].map(|table| self.next(table));
        let heaps = &mut self.0.metadata.heaps;
        let (name, signature) = (heaps.add_string(&format!("m{}", method.row())), heaps.add_blob(signature));
        self.0.metadata.push(Table::MethodDef, &[0, 0, 0x11, name, signature, parameters.row()]);
        let code_size = code.len() as u32;
        let bytes = [&[0x03, 0x30, 8, 0][..], &code_size.to_le_bytes(), &[0; 4], code].concat();
        self.0.edits.insert(method.row(), EncodedBody { bytes, code_size, locals: Token::NIL, placements: Vec::new() });
        method
    }

    /// A method with this signature, and another that gives the passes cause to read it.
    fn called_method(&mut self, signature: &[u8]) {
        let callee = self.method(signature, &[RET]);
        self.method(&NO_ARGUMENTS, &tail_call(callee));
    }
}

fn tail_call(callee: Token) -> Vec<u8> {
    [&TAIL[..], &[CALL], &callee.0.to_le_bytes(), &[RET]].concat()
}

/// Puts the shape through every command, and returns what `rewrite` made of it with every pass.
fn outcome(build: impl FnOnce(&mut Shape)) -> TestResult<Result<Report>> {
    let program = greeter()?.copy()?;
    let (input, output) = (program.dll(), program.dir().join("Woven.dll"));
    let mut shape = Shape(load(&input)?);
    shape.class(None);
    build(&mut shape);
    let writes = emit::emit(shape.0, Symbols::Absent, &Marker::default(), None, &input)?;
    let mut bytes = writes.assembly.ok_or("nothing was written")?.bytes;
    let marker = memchr::memmem::rfind(&bytes, b"ILWV").ok_or("there is no marker")?;
    bytes[marker] = 0;
    std::fs::write(&input, bytes)?;

    let options = Options { passes: Pass::ALL.iter().copied().collect(), list_decisions: true, ..Options::default() };
    let woven = rewrite(&input, Some(&output), &options);
    let after = if woven.is_ok() { &output } else { &input };
    let (compared, verdict) = (diff::compare(&input, after), verify::verify(&input, after, &Default::default()));
    for error in [woven.as_ref().err(), compared.as_ref().err(), verdict.as_ref().err()].into_iter().flatten() {
        assert_eq!((error.kind(), error.path()), (ErrorKind::Malformed, Some(&*input)), "{error}");
    }
    if woven.is_ok() {
        assert!(verdict.as_ref().is_ok_and(verify::Verdict::passed), "{verdict:?}");
    }
    Ok(woven)
}

#[track_caller]
fn assert_refused(outcome: Result<Report>, cause: &str) {
    assert!(
        outcome.as_ref().is_err_and(|error| error.message().contains(cause)),
        "{:?}",
        outcome.map(|report| report.passes)
    );
}

fn stripped(report: &Report) -> usize {
    report.passes.iter().filter(|summary| summary.pass == Pass::StripTail).map(|summary| summary.changed).sum()
}

#[test]
fn a_signature_nested_past_the_limit_is_left_alone() -> TestResult {
    let arrays = |depth: usize| [&[0, 0][..], &vec![ARRAY_OF; depth], &[INT32]].concat();
    assert_eq!(stripped(&outcome(|shape| shape.called_method(&arrays(250)))??), 1);
    assert_eq!(stripped(&outcome(|shape| shape.called_method(&arrays(1 << 20)))??), 0);
    Ok(())
}

#[test]
fn a_type_specification_that_holds_itself_is_left_alone() -> TestResult {
    let found = outcome(|shape| {
        let mut modified = vec![OPTIONAL_MODIFIER];
        write_compressed(&mut modified, CodedIndex::TypeDefOrRef.encode(shape.next(Table::TypeSpec)));
        modified.push(INT32);
        let blob = shape.0.metadata.heaps.add_blob(&modified);
        shape.0.metadata.push(Table::TypeSpec, &[blob]);
        shape.called_method(&[&[0, 0][..], &modified].concat());
    });
    assert_eq!(stripped(&found??), 0);
    Ok(())
}

#[test]
fn classes_nested_past_the_limit_or_in_themselves() -> TestResult {
    let nest = |depth: u32, step: u32| {
        outcome(|shape| {
            for _ in 0..depth {
                let inner = shape.class(None).row();
                shape.0.metadata.push(Table::NestedClass, &[inner, inner - step]);
            }
            shape.called_method(&NO_ARGUMENTS);
        })
    };
    nest(2000, 1)??;
    assert_refused(nest(LENGTH, 1)?, "2048");
    assert_refused(nest(1, 0)?, "nest");
    Ok(())
}

#[test]
fn a_long_line_of_base_classes_and_a_class_that_is_its_own() -> TestResult {
    let report = outcome(|shape| {
        (0..LENGTH).fold(None, |base, _| Some(shape.class(base)));
        shape.called_method(&NO_ARGUMENTS);
        shape.class(Some(shape.next(Table::TypeDef)));
        shape.called_method(&NO_ARGUMENTS);
    });
    assert_eq!(stripped(&report??), 2);
    Ok(())
}

#[test]
fn a_long_chain_of_tail_calls_is_stripped_and_a_long_cycle_is_not() -> TestResult {
    let report = outcome(|shape| {
        let end = shape.method(&NO_ARGUMENTS, &[RET]);
        (0..LENGTH).fold(end, |callee, _| shape.method(&NO_ARGUMENTS, &tail_call(callee)));
        let last = Token(shape.next(Table::MethodDef).0 + LENGTH - 1);
        (0..LENGTH).fold(last, |callee, _| shape.method(&NO_ARGUMENTS, &tail_call(callee)));
    });
    assert_eq!(stripped(&report??), LENGTH as usize);
    Ok(())
}

#[test]
fn a_method_with_very_many_exits() -> TestResult {
    const LDC_I4_0: u8 = 0x16;
    const BRFALSE_S: u8 = 0x2c;
    let report = outcome(|shape| {
        let exit = tail_call(shape.method(&NO_ARGUMENTS, &[RET]));
        let branch = [&[LDC_I4_0, BRFALSE_S, exit.len() as u8][..], &exit].concat();
        shape.method(&NO_ARGUMENTS, &[branch.repeat(LENGTH as usize), vec![RET]].concat());
    });
    assert_eq!(stripped(&report??), LENGTH as usize);
    Ok(())
}
