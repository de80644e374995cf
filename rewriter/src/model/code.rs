//! A method body with its operands resolved: what passes read, copy and edit.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::index::names_nothing;
use super::{FieldRef, Generics, MethodId, MethodRef, ModuleId, Program, Signature, Type};
use crate::error::{Error, Result};
use crate::il::{Handler, Instruction, Listing, Op, Operand, OperandKind, RawBody};
use crate::metadata::{Table, Token};

/// What an instruction names.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Ref {
    Method(Arc<MethodRef>),
    Field(Arc<FieldRef>),
    Type(Arc<Type>),
    /// An offset in a module's `#US` heap.
    String(ModuleId, u32),
    /// A string literal that no module holds yet, in UTF-16.
    Text(Arc<[u16]>),
    Signature(Arc<Signature>),
}

impl Ref {
    /// The types that the JIT loads to resolve it.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        let (first, arguments, signature, last): (_, &[Type], Option<&Signature>, _) = match self {
            Ref::Method(method) => (Some(&method.owner), &method.arguments, Some(&method.signature), None),
            Ref::Field(field) => (Some(&field.owner), &[], None, Some(&field.declared_type)),
            Ref::Type(named) => (Some(&**named), &[], None, None),
            Ref::Signature(signature) => (None, &[], Some(signature), None),
            Ref::String(..) | Ref::Text(_) => (None, &[], None, None),
        };
        first.into_iter().chain(arguments).chain(signature.into_iter().flat_map(Signature::types)).chain(last)
    }

    /// Whether both name one method or field, with whatever type arguments.
    pub fn is_same_member(&self, other: &Ref) -> bool {
        match (self, other) {
            (Ref::Method(one), Ref::Method(other)) => {
                one.name == other.name && one.owner.name() == other.owner.name() && one.signature == other.signature
            }
            (Ref::Field(one), Ref::Field(other)) => one.name == other.name && one.owner.name() == other.owner.name(),
            _ => false,
        }
    }

    pub fn substitute(&self, generics: Generics<'_>) -> Ref {
        match self {
            Ref::Method(method) if method.owner.is_open() || method.arguments.iter().any(Type::is_open) => {
                Ref::Method(Arc::new(method.substitute(generics)))
            }
            Ref::Field(field) if field.owner.is_open() => {
                Ref::Field(Arc::new(field.with_owner(field.owner.substitute(generics))))
            }
            Ref::Type(named) if named.is_open() => Ref::Type(Arc::new(named.substitute(generics))),
            Ref::Signature(signature) => Ref::Signature(Arc::new(signature.substitute(generics))),
            closed => closed.clone(),
        }
    }
}

pub(crate) type Instr = Instruction<Ref>;

impl Instr {
    pub fn on_method(op: Op, method: impl Into<Arc<MethodRef>>) -> Self {
        Self::new(op, Operand::Ref(Ref::Method(method.into())))
    }

    pub fn on_field(op: Op, field: impl Into<Arc<FieldRef>>) -> Self {
        Self::new(op, Operand::Ref(Ref::Field(field.into())))
    }

    pub fn on_type(op: Op, named: Type) -> Self {
        Self::new(op, Operand::Ref(Ref::Type(Arc::new(named))))
    }

    pub fn method(&self) -> Option<&Arc<MethodRef>> {
        if let Operand::Ref(Ref::Method(method)) = &self.operand { Some(method) } else { None }
    }

    pub fn field(&self) -> Option<&Arc<FieldRef>> {
        if let Operand::Ref(Ref::Field(field)) = &self.operand { Some(field) } else { None }
    }

    pub fn named_type(&self) -> Option<&Type> {
        if let Operand::Ref(Ref::Type(named)) = &self.operand { Some(named) } else { None }
    }

    /// Values popped and pushed. `ret` and `leave` count as popping nothing.
    pub fn stack_effect(&self) -> (usize, usize) {
        let of_call = |signature: &Signature| (signature.argument_count(), usize::from(signature.returns_value()));
        match (self.op, &self.operand) {
            (Op::Call | Op::Callvirt, Operand::Ref(Ref::Method(method))) => of_call(&method.signature),
            (Op::Newobj, Operand::Ref(Ref::Method(method))) => (method.signature.parameters.len(), 1),
            (Op::Calli, Operand::Ref(Ref::Signature(signature))) => (of_call(signature).0 + 1, of_call(signature).1),
            (op, _) => {
                let (pops, pushes) = op.fixed_stack_effect();
                (pops.into(), pushes.into())
            }
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Code {
    pub listing: Listing<Ref>,
    /// Keep existing locals at their numbers: the PDB names them so.
    pub locals: Vec<Type>,
    pub init_locals: bool,
}

impl Deref for Code {
    type Target = Listing<Ref>;

    fn deref(&self) -> &Listing<Ref> {
        &self.listing
    }
}

impl DerefMut for Code {
    fn deref_mut(&mut self) -> &mut Listing<Ref> {
        &mut self.listing
    }
}

impl Code {
    pub fn new(instructions: Vec<Instr>) -> Self {
        Self { listing: Listing::new(instructions), locals: Vec::new(), init_locals: true }
    }

    /// Storing the code fails if this takes it past the 65,534 locals that a method may have.
    pub fn add_local(&mut self, local_type: Type) -> u16 {
        self.locals.push(local_type);
        (self.locals.len() - 1) as u16
    }

    /// Everything that the instructions and catch clauses name.
    pub fn references(&self) -> impl Iterator<Item = &Ref> {
        let caught = self
            .regions
            .iter()
            .filter_map(|region| if let Handler::Catch(class) = &region.kind { Some(class) } else { None });
        self.instructions.iter().filter_map(Instruction::reference).chain(caught)
    }

    pub fn substitute(&self, generics: Generics<'_>) -> Code {
        let Ok(listing) =
            self.listing.try_map(|_, named| Ok::<_, std::convert::Infallible>(named.substitute(generics)));
        Code {
            listing,
            locals: self.locals.iter().map(|local| local.substitute(generics)).collect(),
            init_locals: self.init_locals,
        }
    }

    /// The stack depth before each instruction; `None` where it cannot be reached.
    pub fn stack_depths(&self) -> Result<Vec<Option<u16>>> {
        let fault = |what: &str, at: usize| Error::malformed(format!("{what} at instruction {at}"));
        let mut depths = vec![None; self.instructions.len()];
        let handlers = self.regions.iter().flat_map(|region| region.entries());
        let mut pending: Vec<(usize, u16)> =
            handlers.chain([(0, 0)]).map(|(label, depth)| (label as usize, depth)).collect();
        while let Some((at, depth)) = pending.pop() {
            match depths.get_mut(at).ok_or_else(|| fault("control runs off the end", at))?.replace(depth) {
                Some(known) if known == depth => continue,
                Some(_) => return Err(fault("paths meet with different stack depths", at)),
                None => {}
            }
            let instruction = &self.instructions[at];
            let (pops, pushes) = instruction.stack_effect();
            let left = usize::from(depth).checked_sub(pops).ok_or_else(|| fault("the stack underflows", at))?;
            let after = if instruction.op == Op::Leave { 0 } else { left + pushes };
            let after = u16::try_from(after).map_err(|_| fault("the stack overflows", at))?;
            pending.extend(instruction.targets().iter().map(|&label| (label as usize, after)));
            if instruction.op.falls_through() {
                pending.push((at + 1, after));
            }
        }
        Ok(depths)
    }
}

impl Program {
    /// Says which body an error is about.
    pub fn blame(&self, id: MethodId, error: Error) -> Error {
        error.within(format!("body of {}", self.il_name(id))).in_file(&self.module(id.module).path)
    }

    /// The UTF-16 of a string literal.
    pub fn text_of(&self, literal: &Ref) -> Option<Vec<u16>> {
        match literal {
            Ref::String(module, offset) => {
                let entry = self.metadata(*module).heaps.user_string(*offset)?;
                Some(entry.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)).collect())
            }
            Ref::Text(units) => Some(units.to_vec()),
            _ => None,
        }
    }

    pub fn raw_body(&self, id: MethodId) -> Result<Option<RawBody<'_>>> {
        self.module(id.module).raw_body(id.row).map_err(|error| self.blame(id, error))
    }

    /// The size of the method's current instructions. `None` if it has no body that can be read.
    pub fn il_bytes(&self, id: MethodId) -> Option<usize> {
        Some(self.raw_body(id).ok()??.code.len())
    }

    /// The current body with its tokens unresolved.
    pub fn listing(&self, id: MethodId) -> Result<Option<Listing>> {
        let listing = self.raw_body(id)?.map(|body| self.module(id.module).listing(id.row, &body));
        listing.transpose().map_err(|error| self.blame(id, error))
    }

    /// The current body. Instructions of another module have no origin.
    pub fn code(&self, id: MethodId) -> Result<Option<Code>> {
        let Some(body) = self.raw_body(id)? else { return Ok(None) };
        let resolve = || {
            let tokens = self.module(id.module).listing(id.row, &body)?;
            let mut listing = tokens.try_map(|op, &token| self.resolve_operand(id.module, op, token))?;
            if !id.is_in_main() {
                listing.instructions.iter_mut().for_each(|instruction| instruction.origin = None);
            }
            Ok(Some(Code {
                listing,
                locals: self.resolve_locals(id.module, body.locals)?,
                init_locals: body.init_locals,
            }))
        };
        resolve().map_err(|error| self.blame(id, error))
    }

    pub fn resolve_operand(&self, module: ModuleId, op: Op, token: Token) -> Result<Ref> {
        let kind = match op.operand_kind() {
            OperandKind::Member if self.names_field(module, token) => OperandKind::Field,
            OperandKind::Member if matches!(token.table(), Some(Table::TypeDef | Table::TypeRef | Table::TypeSpec)) => {
                OperandKind::Type
            }
            other => other,
        };
        Ok(match kind {
            OperandKind::Field => Ref::Field(self.resolve_field(module, token)?.clone()),
            OperandKind::Type => Ref::Type(Arc::new(self.resolve_type(module, token)?)),
            OperandKind::Signature => Ref::Signature(Arc::new(self.resolve_signature(module, token)?)),
            OperandKind::String
                if token.is_user_string() && self.metadata(module).heaps.user_string(token.row()).is_some() =>
            {
                Ref::String(module, token.row())
            }
            OperandKind::String => return Err(names_nothing(token)),
            _ => Ref::Method(self.resolve_method(module, token)?.clone()),
        })
    }
}
