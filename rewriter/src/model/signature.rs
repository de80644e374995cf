//! Signature blobs (II.23.2), read into and written from [`Type`].

use std::sync::Arc;

use super::{ModuleId, Primitive, Program, Signature, Storage, Type, TypeName, Types};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::Token;
use crate::metadata::cursor::{Cursor, write_compressed};
use crate::metadata::schema::CodedIndex;

/// How deeply types may nest in one signature. The F# compiler's own deepest is under 50.
pub(crate) const MAX_TYPE_DEPTH: u32 = 256;

const POINTER: u8 = 0x0f;
const BY_REF: u8 = 0x10;
const VALUE_TYPE: u8 = 0x11;
const CLASS: u8 = 0x12;
const TYPE_PARAMETER: u8 = 0x13;
const ARRAY: u8 = 0x14;
const GENERIC_INSTANCE: u8 = 0x15;
const FUNCTION_POINTER: u8 = 0x1b;
const VECTOR: u8 = 0x1d;
const METHOD_PARAMETER: u8 = 0x1e;
const REQUIRED_MODIFIER: u8 = 0x1f;
const OPTIONAL_MODIFIER: u8 = 0x20;
const SENTINEL: u8 = 0x41;
const PINNED: u8 = 0x45;

pub(super) const FIELD: u8 = 0x06;
pub(super) const LOCALS: u8 = 0x07;
pub(super) const INSTANTIATION: u8 = 0x0a;
const GENERIC: u8 = 0x10;
const HAS_THIS: u8 = 0x20;
const EXPLICIT_THIS: u8 = 0x40;

pub(super) struct Reader<'a> {
    program: &'a Program,
    module: ModuleId,
    cursor: Cursor<'a>,
    depth: u32,
}

impl<'a> Reader<'a> {
    pub fn new(program: &'a Program, module: ModuleId, blob: &'a [u8]) -> Self {
        Self { program, module, cursor: Cursor::new(blob), depth: 0 }
    }

    fn expect(&mut self, kind: u8) -> Result<()> {
        if self.cursor.u8()? == kind { Ok(()) } else { Err(Error::malformed("a signature is of the wrong kind")) }
    }

    pub fn field(mut self) -> Result<Type> {
        self.expect(FIELD)?;
        self.one_type()
    }

    /// Locals, or a method's type arguments.
    pub fn list(mut self, kind: u8) -> Result<Vec<Type>> {
        self.expect(kind)?;
        self.counted()
    }

    fn counted(&mut self) -> Result<Vec<Type>> {
        let count = self.cursor.compressed()? as usize;
        let mut types = Vec::with_capacity(count.min(8));
        for _ in 0..count {
            types.push(self.one_type()?);
        }
        Ok(types)
    }

    pub fn method(&mut self) -> Result<Signature> {
        let first = self.cursor.u8()?;
        if matches!(first & 0x0f, FIELD | LOCALS | INSTANTIATION) {
            return Err(Error::malformed("a signature is not a method's"));
        }
        let generic_count = if first & GENERIC != 0 { self.cursor.compressed()? } else { 0 };
        let count = self.cursor.compressed()?;
        let result = self.one_type()?;
        let (mut parameters, mut sentinel) = (Vec::with_capacity(count.min(8) as usize), None);
        for index in 0..count {
            if self.cursor.rest().first() == Some(&SENTINEL) {
                self.cursor.u8()?;
                sentinel = Some(index);
            }
            parameters.push(self.one_type()?);
        }
        let has_this = first & (HAS_THIS | EXPLICIT_THIS) == HAS_THIS;
        Ok(Signature {
            has_this,
            convention: first & !(GENERIC | HAS_THIS),
            generic_count,
            result,
            parameters,
            sentinel,
        })
    }

    pub fn one_type(&mut self) -> Result<Type> {
        if self.depth == MAX_TYPE_DEPTH {
            return Err(Error::malformed(format!("a signature nests types more than {MAX_TYPE_DEPTH} deep")));
        }
        self.depth += 1;
        let read = self.element();
        self.depth -= 1;
        read
    }

    fn inner(&mut self) -> Result<Arc<Type>> {
        self.one_type().map(Arc::new)
    }

    fn element(&mut self) -> Result<Type> {
        Ok(match self.cursor.u8()? {
            code @ (CLASS | VALUE_TYPE) => {
                let name = self.name()?;
                self.program.named_type(name, storage_of(code), Types::default())
            }
            GENERIC_INSTANCE => {
                let storage = storage_of(self.cursor.u8()?);
                Type::Named { name: self.name()?, storage, arguments: self.counted()?.into_iter().collect() }
            }
            TYPE_PARAMETER => Type::TypeParameter(self.cursor.compressed()?),
            METHOD_PARAMETER => Type::MethodParameter(self.cursor.compressed()?),
            VECTOR => Type::Vector(self.inner()?),
            BY_REF => Type::ByRef(self.inner()?),
            POINTER => Type::Pointer(self.inner()?),
            PINNED => Type::Pinned(self.inner()?),
            ARRAY => Type::Array(self.inner()?, self.array_shape()?),
            code @ (REQUIRED_MODIFIER | OPTIONAL_MODIFIER) => {
                Type::Modified { required: code == REQUIRED_MODIFIER, modifier: self.name()?, inner: self.inner()? }
            }
            FUNCTION_POINTER => Type::FunctionPointer(Arc::new(self.method()?)),
            code => {
                Type::Primitive(Primitive::from_code(code).ok_or_else(|| {
                    Error::malformed(format!("a signature holds the unknown element type {code:#04x}"))
                })?)
            }
        })
    }

    fn name(&mut self) -> Result<TypeName> {
        let token = CodedIndex::TypeDefOrRef.decode(self.cursor.compressed()?).unwrap_or_default();
        self.program.type_name(self.module, token)
    }

    fn array_shape(&mut self) -> Result<Arc<[u8]>> {
        let (rest, start) = (self.cursor.rest(), self.cursor.position());
        self.cursor.compressed()?;
        for _sizes_then_bounds in 0..2 {
            for _ in 0..self.cursor.compressed()? {
                self.cursor.compressed()?;
            }
        }
        Ok(rest[..self.cursor.position() - start].into())
    }
}

/// What a call to a method with this signature pops, `this` apart, whether it has a `this`, and whether it pushes.
pub(super) fn call_shape(blob: &[u8]) -> Result<(usize, bool, bool)> {
    let mut cursor = Cursor::new(blob);
    let first = cursor.u8()?;
    if first & GENERIC != 0 {
        cursor.compressed()?;
    }
    let count = cursor.compressed()? as usize;
    let mut result = cursor.u8()?;
    while matches!(result, REQUIRED_MODIFIER | OPTIONAL_MODIFIER) {
        cursor.compressed()?;
        result = cursor.u8()?;
    }
    Ok((count, first & (HAS_THIS | EXPLICIT_THIS) == HAS_THIS, result != Primitive::Void as u8))
}

/// The TypeDef or TypeRef that a TypeSpec instantiates.
pub(super) fn instantiated_type(blob: &[u8]) -> Option<Token> {
    let [GENERIC_INSTANCE, _, rest @ ..] = blob else { return None };
    CodedIndex::TypeDefOrRef.decode(Cursor::new(rest).compressed().ok()?)
}

fn storage_of(code: u8) -> Storage {
    if code == VALUE_TYPE { Storage::Value } else { Storage::Class }
}

/// Builds a blob for the main module, adding the TypeRefs that it needs.
pub(super) struct Writer<'a> {
    program: &'a mut Program,
    blob: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a mut Program) -> Self {
        Self { program, blob: Vec::with_capacity(32) }
    }

    pub fn type_spec(mut self, written: &Type) -> Result<Vec<u8>> {
        self.one_type(written).map(|()| self.blob)
    }

    pub fn field(mut self, field_type: &Type) -> Result<Vec<u8>> {
        self.blob.push(FIELD);
        self.type_spec(field_type)
    }

    pub fn list(mut self, kind: u8, types: &[Type]) -> Result<Vec<u8>> {
        self.blob.push(kind);
        self.counted(types).map(|()| self.blob)
    }

    pub fn method(mut self, signature: &Signature) -> Result<Vec<u8>> {
        self.signature(signature).map(|()| self.blob)
    }

    fn number(&mut self, value: u32) {
        write_compressed(&mut self.blob, value);
    }

    fn counted(&mut self, types: &[Type]) -> Result<()> {
        self.number(types.len() as u32);
        types.iter().try_for_each(|item| self.one_type(item))
    }

    fn signature(&mut self, signature: &Signature) -> Result<()> {
        let this = if signature.has_this || signature.convention & EXPLICIT_THIS != 0 { HAS_THIS } else { 0 };
        self.blob.push(signature.convention | this | if signature.generic_count > 0 { GENERIC } else { 0 });
        if signature.generic_count > 0 {
            self.number(signature.generic_count);
        }
        self.number(signature.parameters.len() as u32);
        self.one_type(&signature.result)?;
        for (parameter, index) in signature.parameters.iter().zip(0..) {
            if signature.sentinel == Some(index) {
                self.blob.push(SENTINEL);
            }
            self.one_type(parameter)?;
        }
        Ok(())
    }

    fn name(&mut self, code: u8, name: &TypeName) {
        self.blob.push(code);
        let token = self.program.import_name(name);
        self.number(CodedIndex::TypeDefOrRef.encode(token));
    }

    fn wrapped(&mut self, code: u8, inner: &Type) -> Result<()> {
        self.blob.push(code);
        self.one_type(inner)
    }

    fn one_type(&mut self, written: &Type) -> Result<()> {
        match written {
            Type::Primitive(primitive) => self.blob.push(*primitive as u8),
            Type::Named { name, storage, arguments } => {
                let code = match storage {
                    Storage::Class => CLASS,
                    Storage::Value => VALUE_TYPE,
                    Storage::Unknown => {
                        let name = self.program.show_type(written);
                        return Err(Error::new(ErrorKind::CheckFailed, format!("{name} may be a class or a struct")));
                    }
                };
                if !arguments.is_empty() {
                    self.blob.push(GENERIC_INSTANCE);
                }
                self.name(code, name);
                if !arguments.is_empty() {
                    self.counted(arguments)?;
                }
            }
            Type::Vector(inner) => self.wrapped(VECTOR, inner)?,
            Type::ByRef(inner) => self.wrapped(BY_REF, inner)?,
            Type::Pointer(inner) => self.wrapped(POINTER, inner)?,
            Type::Pinned(inner) => self.wrapped(PINNED, inner)?,
            Type::Array(inner, shape) => {
                self.wrapped(ARRAY, inner)?;
                self.blob.extend_from_slice(shape);
            }
            Type::Modified { required, modifier, inner } => {
                self.name(if *required { REQUIRED_MODIFIER } else { OPTIONAL_MODIFIER }, modifier);
                self.one_type(inner)?;
            }
            Type::FunctionPointer(signature) => {
                self.blob.push(FUNCTION_POINTER);
                self.signature(signature)?;
            }
            Type::TypeParameter(index) | Type::MethodParameter(index) => {
                self.blob.push(if matches!(written, Type::TypeParameter(_)) {
                    TYPE_PARAMETER
                } else {
                    METHOD_PARAMETER
                });
                self.number(*index);
            }
        }
        Ok(())
    }
}
