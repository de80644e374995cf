//! Gives a type or member a token in the main module, reusing a row where one says the same.

use std::sync::Arc;

use super::assembly_name::AssemblyName;
use super::index::HashedRows;
use super::signature::{self, Writer};
use super::types::ExternalType;
use super::{FieldRef, MethodRef, ModuleId, Program, Ref, Type, TypeName};
use crate::error::{Error, Result};
use crate::metadata::schema::Kind;
use crate::metadata::{Metadata, Table, Token, col};

/// A row of MemberRef, MethodSpec, TypeSpec or StandAloneSig by content: its parent, name and blob, where it has them.
type Content<'a> = (u32, &'a str, &'a [u8]);

fn content(metadata: &Metadata, table: Table, row: u32) -> Content<'_> {
    let mut found: Content<'_> = (0, "", &[]);
    for (kind, &cell) in table.columns().iter().zip(metadata.row(table, row)) {
        match kind {
            Kind::Str => found.1 = metadata.heaps.string(cell),
            Kind::Blob => found.2 = metadata.heaps.blob(cell),
            _ => found.0 = cell,
        }
    }
    found
}

impl Program {
    pub(super) fn import(&mut self, named: &Ref) -> Result<Token> {
        match named {
            Ref::Method(method) => self.import_method(method),
            Ref::Field(field) => self.import_field(field),
            Ref::Type(named) => self.import_type(named),
            Ref::String(ModuleId::MAIN, offset) => Ok(Token::user_string(*offset)),
            Ref::String(module, offset) => {
                let entry = self.metadata(*module).heaps.user_string(*offset).unwrap_or_default().to_vec();
                self.add_user_string(&entry).map(Token::user_string)
            }
            Ref::Text(units) => {
                // II.24.2.4: the last byte says whether any character needs more than simple handling.
                let is_special = |unit: &u16| matches!(unit, 0x01..=0x08 | 0x0e..=0x1f | 0x27 | 0x2d | 0x7f | 0x100..);
                let flag = u8::from(units.iter().any(is_special));
                let entry: Vec<u8> = units.iter().flat_map(|unit| unit.to_le_bytes()).chain([flag]).collect();
                self.add_user_string(&entry).map(Token::user_string)
            }
            Ref::Signature(signature) => {
                let blob = Writer::new(self).method(signature)?;
                Ok(self.row_with(Table::StandAloneSig, (0, "", &blob)))
            }
        }
    }

    fn add_user_string(&mut self, entry: &[u8]) -> Result<u32> {
        let offset = self.main.module.metadata.heaps.add_user_string(entry);
        (offset <= Token::MAX_ROW)
            .then_some(offset)
            .ok_or_else(|| Error::refused("has no room for another string literal"))
    }

    pub(super) fn import_locals(&mut self, locals: &[Type]) -> Result<Token> {
        if locals.is_empty() {
            return Ok(Token::NIL);
        }
        let blob = Writer::new(self).list(signature::LOCALS, locals)?;
        Ok(self.row_with(Table::StandAloneSig, (0, "", &blob)))
    }

    pub(super) fn import_type(&mut self, named: &Type) -> Result<Token> {
        match named {
            Type::Named { name, arguments, .. } if arguments.is_empty() => return Ok(self.import_name(name)),
            Type::Primitive(primitive) => {
                if let Some(external) = self.system_type("System", primitive.name()) {
                    return Ok(self.import_name(&TypeName::External(Arc::new(external))));
                }
            }
            _ => {}
        }
        let blob = Writer::new(self).type_spec(named)?;
        Ok(self.row_with(Table::TypeSpec, (0, "", &blob)))
    }

    pub(super) fn import_method(&mut self, method: &MethodRef) -> Result<Token> {
        if let Some(token) = method.token {
            return Ok(token);
        }
        let generic = match method.definition {
            Some(id) if id.is_in_main() && method.owner.arguments().is_empty() => id.token(),
            _ => {
                let parent = self.import_type(&method.owner)?;
                let blob = Writer::new(self).method(&method.signature)?;
                self.row_with(Table::MemberRef, (parent.0, &method.name, &blob))
            }
        };
        if method.arguments.is_empty() {
            return Ok(generic);
        }
        let blob = Writer::new(self).list(signature::INSTANTIATION, &method.arguments)?;
        Ok(self.row_with(Table::MethodSpec, (generic.0, "", &blob)))
    }

    fn import_field(&mut self, field: &FieldRef) -> Result<Token> {
        match (field.token, field.definition) {
            (Some(token), _) => Ok(token),
            (_, Some(id)) if id.is_in_main() && field.owner.arguments().is_empty() => Ok(id.token()),
            _ => {
                let parent = self.import_type(&field.owner)?;
                let blob = Writer::new(self).field(&field.declared_type)?;
                Ok(self.row_with(Table::MemberRef, (parent.0, &field.name, &blob)))
            }
        }
    }

    pub(super) fn import_name(&mut self, name: &TypeName) -> Token {
        if let TypeName::Defined(id) = name
            && id.is_in_main()
        {
            return id.token();
        }
        let mut known = self.imports.type_refs.take().unwrap_or_else(|| {
            let tokens = self.main().metadata.rows(Table::TypeRef).rev().map(|row| Token::new(Table::TypeRef, row));
            tokens.filter_map(|token| Some((self.type_name(ModuleId::MAIN, token).ok()?, token))).collect()
        });
        let token = known.get(name).copied().unwrap_or_else(|| {
            let token = match name {
                TypeName::External(external) => self.add_type_ref(external),
                TypeName::Defined(id) => self.add_type_ref(&self.as_external(*id)),
            };
            known.insert(name.clone(), token);
            token
        });
        self.imports.type_refs = Some(known);
        token
    }

    fn add_type_ref(&mut self, external: &ExternalType) -> Token {
        let mut scope = self.import_assembly(&external.assembly);
        let mut namespace = external.namespace.as_str();
        for name in &external.path {
            let metadata = &mut self.main.module.metadata;
            let says_the_same = |&row: &u32| {
                metadata.token(col::type_ref::SCOPE, row) == scope
                    && metadata.string(col::type_ref::NAME, row) == name
                    && metadata.string(col::type_ref::NAMESPACE, row) == namespace
            };
            let row = metadata.rows(Table::TypeRef).find(says_the_same).unwrap_or_else(|| {
                let cells = [scope.0, metadata.heaps.add_string(name), metadata.heaps.add_string(namespace)];
                let row = metadata.push(Table::TypeRef, &cells);
                self.main.caches.type_refs.reset(row);
                row
            });
            (scope, namespace) = (Token::new(Table::TypeRef, row), "");
        }
        scope
    }

    fn import_assembly(&mut self, assembly: &AssemblyName) -> Token {
        let metadata = &mut self.main.module.metadata;
        let same_name = |&row: &u32| metadata.string(col::assembly_ref::NAME, row).eq_ignore_ascii_case(&assembly.name);
        let row = metadata.rows(Table::AssemblyRef).find(same_name).unwrap_or_else(|| {
            let [major, minor, build, revision] = assembly.version;
            let heaps = &mut metadata.heaps;
            let (token, name, culture) = (
                heaps.add_blob(&assembly.token),
                heaps.add_string(&assembly.name),
                heaps.add_string(&assembly.culture),
            );
            let row = metadata
                .push(Table::AssemblyRef, &[major, minor, build, revision, assembly.flags, token, name, culture, 0]);
            self.main.caches.assembly_refs.reset(row);
            row
        });
        Token::new(Table::AssemblyRef, row)
    }

    fn row_with(&mut self, table: Table, wanted: Content<'_>) -> Token {
        let metadata = &mut self.main.module.metadata;
        let original = (self.imports.original_rows.entry(table))
            .or_insert_with(|| HashedRows::new(metadata.rows(table), |row| content(metadata, table, row)));
        if let Some(row) = original.candidates(wanted).find(|&row| content(metadata, table, row) == wanted) {
            return Token::new(table, row);
        }
        let cell = |kind: &Kind| match kind {
            Kind::Str => metadata.heaps.add_string(wanted.1),
            Kind::Blob => metadata.heaps.add_blob(wanted.2),
            _ => wanted.0,
        };
        let cells: Vec<u32> = table.columns().iter().map(cell).collect();
        let caches = &mut self.main.caches;
        let row = *self.imports.added_rows.entry((table, cells)).or_insert_with_key(|(_, cells)| {
            let row = metadata.push(table, cells);
            match table {
                Table::TypeSpec => caches.type_specs.reset(row),
                Table::MethodSpec => caches.method_specs.reset(row),
                Table::MemberRef => {
                    caches.method_refs.reset(row);
                    caches.field_refs.reset(row);
                }
                _ => {}
            }
            row
        });
        Token::new(table, row)
    }
}
