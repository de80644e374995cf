//! Changes to the main module. Existing types, methods and fields keep their rows.

use rustc_hash::FxHashSet;

use super::signature::Writer;
use super::{Code, FieldId, GenericParameter, MethodId, MethodRef, Program, Signature, Type, TypeId};
use crate::error::{Error, ErrorKind, Result};
use crate::il::{self, EncodedBody, Operand, RawBody};
use crate::metadata::flags::{FieldFlags, ImplFlags, MethodFlags, TypeFlags};
use crate::metadata::{Table, Token, col};

const MAX_LOCALS: usize = 0xfffe;

pub(crate) struct NewType {
    pub namespace: String,
    /// The caller makes it unique.
    pub name: String,
    pub flags: TypeFlags,
    pub base: Type,
    /// A nested type can reach the private members of the types around it. Its flags must say that it is nested.
    pub enclosing: Option<TypeId>,
}

impl NewType {
    /// An internal class for static members.
    pub fn static_class(name: String, enclosing: Option<TypeId>) -> Self {
        let visibility = if enclosing.is_some() { TypeFlags::NESTED_ASSEMBLY } else { TypeFlags::empty() };
        let flags = visibility | TypeFlags::ABSTRACT | TypeFlags::SEALED | TypeFlags::BEFORE_FIELD_INIT;
        Self { namespace: String::new(), name, flags, base: Type::OBJECT, enclosing }
    }
}

/// An internal static method.
pub(crate) struct NewMethod {
    pub name: String,
    pub impl_flags: ImplFlags,
    pub signature: Signature,
    pub generic_parameters: Vec<GenericParameter>,
    pub parameter_names: Vec<String>,
}

impl Program {
    pub fn add_type(&mut self, new: NewType) -> Result<TypeId> {
        let base = self.import_type(&new.base)?;
        let metadata = &mut self.main.module.metadata;
        let (name, namespace) = (metadata.heaps.add_string(&new.name), metadata.heaps.add_string(&new.namespace));
        let (fields, methods) = (metadata.rows(Table::Field).end, metadata.rows(Table::MethodDef).end);
        let row = metadata.push(Table::TypeDef, &[new.flags.bits(), name, namespace, base.0, fields, methods]);
        self.main.enclosing.push(new.enclosing.map_or(0, |outer| outer.row));
        if let Some(outer) = new.enclosing {
            metadata.push(Table::NestedClass, &[row, outer.row]);
        }
        Ok(TypeId::in_main(row))
    }

    /// Adds a method to the type added last, as a type's methods are one run of rows. Give it code before writing.
    pub fn add_method(&mut self, new: NewMethod) -> Result<MethodId> {
        let signature = Signature { generic_count: new.generic_parameters.len() as u32, ..new.signature };
        let blob = Writer::new(self).method(&signature)?;
        let metadata = &mut self.main.module.metadata;
        let flags = MethodFlags::ASSEMBLY | MethodFlags::STATIC;
        let (name, blob) = (metadata.heaps.add_string(&new.name), metadata.heaps.add_blob(&blob));
        let no_parameters = metadata.end_of_original_parameters();
        let row = metadata.push(Table::MethodDef, &[0, new.impl_flags.bits(), flags.bits(), name, blob, no_parameters]);
        self.main.methods.push(metadata.row_count(Table::TypeDef));
        self.main.caches.method_defs.reset(row);
        let id = MethodId::in_main(row);
        self.name_parameters(id, &new.parameter_names);
        self.add_generic_parameters(id.token(), &new.generic_parameters)?;
        Ok(id)
    }

    /// Has the type added last implement an interface.
    pub fn add_interface(&mut self, interface: &Type) -> Result<()> {
        let interface = self.import_type(interface)?;
        let metadata = &mut self.main.module.metadata;
        let class = metadata.row_count(Table::TypeDef);
        let row = metadata.push(Table::InterfaceImpl, &[class, interface.0]);
        self.main.interfaces.add(class, row);
        Ok(())
    }

    /// Adds a field to the type added last.
    pub fn add_field(&mut self, name: &str, flags: FieldFlags, field_type: &Type) -> Result<FieldId> {
        let blob = Writer::new(self).field(field_type)?;
        let metadata = &mut self.main.module.metadata;
        let cells = [flags.bits(), metadata.heaps.add_string(name), metadata.heaps.add_blob(&blob)];
        let row = metadata.push(Table::Field, &cells);
        self.main.fields.push(metadata.row_count(Table::TypeDef));
        self.main.caches.field_defs.reset(row);
        Ok(FieldId::in_main(row))
    }

    /// Adds an attribute whose constructor takes no arguments.
    pub fn add_attribute(&mut self, owner: Token, constructor: &MethodRef) -> Result<()> {
        const NO_ARGUMENTS: [u8; 4] = [1, 0, 0, 0];
        let constructor = self.import_method(constructor)?;
        let metadata = &mut self.main.module.metadata;
        let value = metadata.heaps.add_blob(&NO_ARGUMENTS);
        let row = metadata.push(Table::CustomAttribute, &[owner.0, constructor.0, value]);
        self.main.attributes.add(owner.0, row);
        Ok(())
    }

    pub fn add_generic_parameters(&mut self, owner: Token, parameters: &[GenericParameter]) -> Result<()> {
        const VARIANCE: u32 = 0x3;
        for (parameter, number) in parameters.iter().zip(0..) {
            let metadata = &mut self.main.module.metadata;
            let name = metadata.heaps.add_string(&parameter.name);
            let row = metadata.push(Table::GenericParam, &[number, parameter.flags & !VARIANCE, owner.0, name]);
            self.main.generic_parameters.add(owner.0, row);
            for constraint in &parameter.constraints {
                let constraint = self.import_type(constraint)?;
                let constraint_row =
                    self.main.module.metadata.push(Table::GenericParamConstraint, &[row, constraint.0]);
                self.main.constraints.add(row, constraint_row);
            }
        }
        Ok(())
    }

    /// Names the parameters in order. Rows that the method already has are renamed, and the rest are added.
    pub fn name_parameters(&mut self, id: MethodId, names: &[String]) {
        let metadata = &mut self.main.module.metadata;
        let existing = metadata.original_parameters(id.row);
        for (name, sequence) in names.iter().zip(1u16..) {
            match existing.clone().find(|&row| metadata.get(col::param::SEQUENCE, row) == u32::from(sequence)) {
                Some(row) if metadata.string(col::param::NAME, row) == name => {}
                Some(row) => {
                    let name = metadata.heaps.add_string(name);
                    metadata.set(col::param::NAME, row, name);
                }
                None if name.is_empty() => {}
                None => metadata.push_parameter(id.row, sequence, name),
            }
        }
    }

    /// Changes a method in place. MemberRef rows that name it keep the old signature.
    pub fn redeclare_method(&mut self, id: MethodId, flags: MethodFlags, signature: &Signature) -> Result<()> {
        let blob = Writer::new(self).method(signature)?;
        let (metadata, caches) = (&mut self.main.module.metadata, &mut self.main.caches);
        let blob = metadata.heaps.add_blob(&blob);
        metadata.set(col::method_def::FLAGS, id.row, flags.bits());
        metadata.set(col::method_def::SIGNATURE, id.row, blob);
        caches.method_defs.reset(id.row);
        if signature.generic_count > 0 {
            caches.method_specs.forget_where(|method| method.definition == Some(id));
        }
        Ok(())
    }

    pub fn set_impl_flags(&mut self, id: MethodId, flags: ImplFlags) {
        self.main.module.metadata.set(col::method_def::IMPL_FLAGS, id.row, flags.bits());
    }

    pub fn redeclare_type(&mut self, id: TypeId, flags: TypeFlags, base: &Type) -> Result<()> {
        let base = self.import_type(base)?;
        let metadata = &mut self.main.module.metadata;
        metadata.set(col::type_def::FLAGS, id.row, flags.bits());
        metadata.set(col::type_def::EXTENDS, id.row, base.0);
        Ok(())
    }

    /// Replaces a method's body.
    pub fn set_code(&mut self, id: MethodId, code: &Code) -> Result<()> {
        let body = self.encode(code).map_err(|error| {
            self.blame(
                id,
                Error::new(ErrorKind::CheckFailed, format!("the rewritten code is not valid: {}", error.message())),
            )
        })?;
        self.main.module.edits.insert(id.row, body);
        Ok(())
    }

    fn encode(&mut self, code: &Code) -> Result<EncodedBody> {
        if code.locals.len() > MAX_LOCALS {
            return Err(Error::refused("it has too many locals"));
        }
        let depths = code.stack_depths()?;
        let peak = |(instruction, depth): (&super::Instr, &Option<u16>)| {
            let (depth, (pops, pushes)) = (usize::from(depth.unwrap_or(0)), instruction.stack_effect());
            depth.max(depth.saturating_sub(pops) + pushes)
        };
        let mut max_stack = code.instructions.iter().zip(&depths).map(peak).max().unwrap_or(0);
        if depths.contains(&None) {
            // A single forward scan, as III.1.7.5 allows, also counts the code that cannot be reached.
            max_stack += code.instructions.iter().map(|instruction| instruction.stack_effect().0).max().unwrap_or(0);
        }
        let listing = code.try_map(|_, named| self.import(named))?;
        let locals = self.import_locals(&code.locals)?;
        Ok(il::encode(&listing, max_stack.min(0xffff) as u16, locals, code.init_locals))
    }
}

impl Program {
    /// Call it before a method is changed. If the old code will not stay valid, the next change saves the new.
    pub fn remember_as_written(&mut self, id: MethodId, stays_valid: bool) -> Result<()> {
        let is_library = self.main().image.entry_point() == 0;
        if !stays_valid {
            self.main.module.as_written.methods.remove(&id.row);
        } else if is_library && !self.main().as_written.methods.contains_key(&id.row) {
            let saved = self.raw_body(id)?.map(|body| (id.row, (self.impl_flags(id).bits(), body.bytes.to_vec())));
            self.main.module.as_written.methods.extend(saved);
        }
        Ok(())
    }

    /// Drops the old code of these classes, and the old code that names them.
    pub fn forget_written_uses(&mut self, classes: &FxHashSet<TypeId>) -> Result<()> {
        for (row, saved) in std::mem::take(&mut self.main.module.as_written.methods) {
            let mut is_stale = classes.contains(&self.owner(MethodId::in_main(row)));
            RawBody::parse(&saved.1)?.scan(|_, _, operand| {
                let Operand::Ref(token) = operand else { return };
                is_stale |= self.own_type_in(token).is_some_and(|class| classes.contains(&class));
            })?;
            self.main.module.as_written.methods.extend((!is_stale).then_some((row, saved)));
        }
        Ok(())
    }
}
