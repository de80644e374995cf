//! Declarations as text that names no token, so that those of two builds can be compared.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use crate::metadata::flags::{Access, ImplFlags};
use crate::metadata::schema::Kind;
use crate::metadata::{Column, Metadata, Table, Token, col};
use crate::model::{FieldId, MethodId, ModuleId, Program, Type, TypeId};

const MAIN: ModuleId = ModuleId::MAIN;

/// The tables whose rows say more about another row, by the column that names that row.
const ATTACHMENTS: [Column; 15] = [
    col::class_layout::PARENT,
    col::constant::PARENT,
    col::custom_attribute::PARENT,
    col::decl_security::PARENT,
    col::event_map::PARENT,
    col::field_layout::FIELD,
    col::field_marshal::PARENT,
    col::generic_param::OWNER,
    col::generic_param_constraint::OWNER,
    col::impl_map::MEMBER,
    col::interface_impl::CLASS,
    col::method_impl::CLASS,
    col::method_semantics::ASSOCIATION,
    col::property_map::PARENT,
    col::field_rva::FIELD,
];

/// These only advise the JIT.
const HINTS: ImplFlags =
    ImplFlags::NO_INLINING.union(ImplFlags::AGGRESSIVE_INLINING).union(ImplFlags::AGGRESSIVE_OPTIMIZATION);

/// An assembly, a type or a member.
#[derive(PartialEq)]
pub(super) struct Item {
    /// What tells it from its siblings, such as `the method int32 next(string)`.
    pub title: String,
    pub access: Access,
    /// All else that is declared about it, as in `the flags 0x6`.
    pub traits: Vec<String>,
}

pub(super) struct Describer<'a> {
    program: &'a Program,
    metadata: &'a Metadata,
    attached: FxHashMap<Token, Vec<(Column, u32)>>,
}

impl<'a> Describer<'a> {
    pub fn new(program: &'a Program) -> Self {
        let metadata = &program.main().metadata;
        let mut attached = FxHashMap::<Token, Vec<(Column, u32)>>::default();
        for column in ATTACHMENTS {
            for row in metadata.rows(column.table) {
                attached.entry(named_by(metadata, column, row)).or_default().push((column, row));
            }
        }
        Self { program, metadata, attached }
    }

    pub fn assembly(&self) -> Vec<Item> {
        use col::assembly::{BUILD, CULTURE, MAJOR, MINOR, NAME, PUBLIC_KEY, REVISION};
        let metadata = self.metadata;
        let version = [MAJOR, MINOR, BUILD, REVISION].map(|part| metadata.get(part, 1).to_string()).join(".");
        let mut identity = vec![
            format!("the name {}", metadata.string(NAME, 1)),
            format!("the version {version}"),
            format!("the culture {:?}", metadata.string(CULTURE, 1)),
            format!("the public key {}", show_bytes(metadata.blob(PUBLIC_KEY, 1))),
        ];
        let entry_point = Some(Token(self.program.main().image.entry_point())).filter(|token| !token.is_nil());
        identity.extend(entry_point.map(|token| format!("the entry point {}", self.show_token(token))));
        let mut items = vec![
            self.item("the assembly".to_owned(), Access::Public, Token::new(Table::Assembly, 1), identity),
            self.item("the module".to_owned(), Access::Public, Token::new(Table::Module, 1), Vec::new()),
        ];
        for row in metadata.rows(Table::ExportedType) {
            let token = Token::new(Table::ExportedType, row);
            let home = self.show_token(metadata.token(col::exported_type::IMPLEMENTATION, row));
            let title = format!("the forwarder of {} to {home}", self.show_token(token));
            items.push(self.item(title, Access::Public, token, Vec::new()));
        }
        items
    }

    /// The type itself, and then its members.
    pub fn class(&self, id: TypeId) -> Vec<Item> {
        let (program, metadata) = (self.program, self.metadata);
        let mut traits = vec![format!("the flags {:#x}", program.type_flags(id).bits())];
        traits.extend(program.base(id).map(|base| format!("the base class {}", program.show_type(&base))));
        let mut items = vec![self.item("the type".to_owned(), Access::Public, id.token(), traits)];
        items.extend(program.fields(id).map(|id| self.field(id)));
        items.extend(program.methods(id).map(|id| self.method(id)));
        for &(column, map) in self.attached.get(&id.token()).into_iter().flatten() {
            match column.table {
                Table::PropertyMap => {
                    let rows = metadata.list(col::property_map::PROPERTIES, map);
                    items.extend(rows.map(|row| self.accessed("property", col::property::NAME, row)));
                }
                Table::EventMap => {
                    let rows = metadata.list(col::event_map::EVENTS, map);
                    items.extend(rows.map(|row| self.accessed("event", col::event::NAME, row)));
                }
                _ => {}
            }
        }
        items
    }

    fn field(&self, id: FieldId) -> Item {
        let (program, flags) = (self.program, self.program.field_flags(id));
        let mut traits = vec![format!("the flags {:#x}", flags.bits())];
        traits.extend(program.field(id).map(|field| format!("the type {}", program.show_type(&field.declared_type))));
        let title = format!("the field {}", self.metadata.string(col::field::NAME, id.row));
        self.item(title, flags.access(), id.token(), traits)
    }

    fn method(&self, id: MethodId) -> Item {
        let (program, flags) = (self.program, self.program.method_flags(id));
        let implementation = program.impl_flags(id).difference(HINTS);
        let mut traits = vec![format!("the flags {:#x} {:#x}", flags.bits(), implementation.bits())];
        for row in self.metadata.list(col::method_def::PARAMS, id.row) {
            traits.push(format!("the parameter {}", self.show_row(Table::Param, row, None)));
        }
        let name = match program.generic_count(MAIN, id.token()) {
            0 => program.method_name(id).to_owned(),
            count => format!("{}`{count}", program.method_name(id)),
        };
        let shown = program.signature(id).map_or(name.clone(), |signature| program.show_signature(&name, signature));
        self.item(format!("the method {shown}"), flags.access(), id.token(), traits)
    }

    /// A property or an event. The signatures of its accessors stand for its own.
    fn accessed(&self, kind: &str, name: Column, row: u32) -> Item {
        let token = Token::new(name.table, row);
        let accessors =
            self.attached.get(&token).into_iter().flatten().filter(|it| it.0.table == Table::MethodSemantics);
        let accessors =
            accessors.map(|&(_, row)| MethodId::in_main(self.metadata.get(col::method_semantics::METHOD, row)));
        let access = accessors.map(|id| self.program.method_flags(id).access()).max_by_key(|&access| access as u8);
        let title = format!("the {kind} {}", self.metadata.string(name, row));
        self.item(title, access.unwrap_or(Access::Public), token, Vec::new())
    }

    fn item(&self, title: String, access: Access, token: Token, mut traits: Vec<String>) -> Item {
        traits.extend(self.attachments(token));
        Item { title, access, traits }
    }

    fn attachments(&self, token: Token) -> Vec<String> {
        let rows = self.attached.get(&token).into_iter().flatten();
        let rows = rows.filter(|(column, _)| !matches!(column.table, Table::PropertyMap | Table::EventMap));
        let show = |&(column, row): &(Column, u32)| match column.table {
            Table::FieldRva => format!("the data {}", show_bytes(self.field_data(row).unwrap_or_default())),
            table => format!("the {table:?} {}", self.show_row(table, row, Some(column))),
        };
        let mut shown: Vec<String> = rows.map(show).collect();
        shown.sort_unstable();
        shown
    }

    /// The cells of a row but for `parent`, and then what is attached to it in turn.
    fn show_row(&self, table: Table, row: u32, parent: Option<Column>) -> String {
        let columns = (0..table.columns().len()).map(|index| Column { table, index });
        let cell = |column: Column| match column.kind() {
            Kind::Str => self.metadata.string(column, row).to_owned(),
            Kind::Blob => show_bytes(self.metadata.blob(column, row)),
            Kind::Row(_) | Kind::Coded(_) => self.show_token(named_by(self.metadata, column, row)),
            _ => self.metadata.get(column, row).to_string(),
        };
        let cells = columns.filter(|&column| Some(column) != parent).map(cell);
        format!("({})", cells.chain(self.attachments(Token::new(table, row))).collect::<Vec<_>>().join(", "))
    }

    fn show_token(&self, token: Token) -> String {
        let (program, name) = (self.program, |column| self.metadata.string(column, token.row()).to_owned());
        let shown = match token.table() {
            Some(Table::AssemblyRef) => Ok(name(col::assembly_ref::NAME)),
            Some(Table::ModuleRef) => Ok(name(col::module_ref::NAME)),
            Some(Table::File) => Ok(name(col::file::NAME)),
            Some(Table::ExportedType) => {
                Ok(name(col::exported_type::NAMESPACE) + "." + &name(col::exported_type::NAME))
            }
            Some(Table::MethodDef | Table::MemberRef) => {
                program.resolve_method(MAIN, token).map(|it| program.show_method(it))
            }
            _ => program.resolve_type(MAIN, token).map(|named| program.show_type(&named)),
        };
        shown.unwrap_or_else(|_| "nothing".to_owned())
    }

    /// As many bytes as the field's type is known to take.
    fn field_data(&self, row: u32) -> Option<&[u8]> {
        use crate::model::Primitive::*;
        let field = self.program.field(FieldId::in_main(self.metadata.get(col::field_rva::FIELD, row))).ok()?;
        let size = match field.declared_type.unmodified() {
            Type::Primitive(Int64 | UInt64 | Double) => 8,
            Type::Primitive(Int32 | UInt32 | Single) => 4,
            Type::Primitive(Int16 | UInt16 | Char) => 2,
            other => other.defined().and_then(|class| self.program.declared_size(class)).unwrap_or(1),
        };
        self.program.main().image.at_rva(self.metadata.get(col::field_rva::RVA, row)).ok()?.get(..size as usize)
    }
}

fn named_by(metadata: &Metadata, column: Column, row: u32) -> Token {
    match column.kind() {
        Kind::Row(table) => Token::new(table, metadata.get(column, row)),
        _ => metadata.token(column, row),
    }
}

/// In hexadecimal, or as a hash if they are many.
fn show_bytes(bytes: &[u8]) -> String {
    let hex = |bytes: &[u8]| {
        bytes.iter().fold(String::new(), |mut text, byte| {
            _ = write!(text, "{byte:02x}");
            text
        })
    };
    match bytes.len() {
        0..=32 => format!("[{}]", hex(bytes)),
        length => format!("[{length} bytes with the hash {}]", hex(&Sha256::digest(bytes)[..8])),
    }
}
