//! The columns of every table (II.22, and the Portable PDB spec). Reading and writing both follow this alone.

use super::Token;

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    U16,
    U32,
    Str,
    Guid,
    Blob,
    /// A row of another table.
    Row(Table),
    /// The first of a run of rows, which ends where the next row's run starts.
    List(Table),
    /// A row of one of several tables. In memory it is a token.
    Coded(CodedIndex),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Column {
    pub table: Table,
    pub index: usize,
}

impl Column {
    pub fn kind(self) -> Kind {
        self.table.columns()[self.index]
    }
}

macro_rules! schema {
    ($($table:ident = $number:literal, $module:ident { $($column:ident: $kind:expr),* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Table {
            $($table = $number,)*
        }

        impl Table {
            pub const ALL: &[Table] = &[$(Table::$table,)*];

            #[inline]
            pub fn from_number(number: u8) -> Option<Table> {
                match number {
                    $($number => Some(Table::$table),)*
                    _ => None,
                }
            }

            pub fn columns(self) -> &'static [Kind] {
                use {CodedIndex::*, Kind::*, Table::*};
                match self {
                    $($table => &[$($kind),*],)*
                }
            }
        }

        /// Column names by table, as in `col::method_def::NAME`.
        #[allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms, reason = "the schema names every column")]
        pub(crate) mod col {
            $(pub(crate) mod $module {
                use super::super::{Column, Table};
                enum Position { $($column),* }
                $(pub(crate) const $column: Column = Column { table: Table::$table, index: Position::$column as usize };)*
            })*
        }
    };
}

schema! {
    Module = 0x00, module { GENERATION: U16, NAME: Str, MVID: Guid, ENC_ID: Guid, ENC_BASE_ID: Guid }
    TypeRef = 0x01, type_ref { SCOPE: Coded(ResolutionScope), NAME: Str, NAMESPACE: Str }
    TypeDef = 0x02, type_def {
        FLAGS: U32, NAME: Str, NAMESPACE: Str, EXTENDS: Coded(TypeDefOrRef), FIELDS: List(Field), METHODS: List(MethodDef)
    }
    Field = 0x04, field { FLAGS: U16, NAME: Str, SIGNATURE: Blob }
    MethodDef = 0x06, method_def { RVA: U32, IMPL_FLAGS: U16, FLAGS: U16, NAME: Str, SIGNATURE: Blob, PARAMS: List(Param) }
    Param = 0x08, param { FLAGS: U16, SEQUENCE: U16, NAME: Str }
    InterfaceImpl = 0x09, interface_impl { CLASS: Row(TypeDef), INTERFACE: Coded(TypeDefOrRef) }
    MemberRef = 0x0a, member_ref { CLASS: Coded(MemberRefParent), NAME: Str, SIGNATURE: Blob }
    Constant = 0x0b, constant { TYPE: U16, PARENT: Coded(HasConstant), VALUE: Blob }
    CustomAttribute = 0x0c, custom_attribute {
        PARENT: Coded(HasCustomAttribute), CONSTRUCTOR: Coded(CustomAttributeType), VALUE: Blob
    }
    FieldMarshal = 0x0d, field_marshal { PARENT: Coded(HasFieldMarshal), NATIVE_TYPE: Blob }
    DeclSecurity = 0x0e, decl_security { ACTION: U16, PARENT: Coded(HasDeclSecurity), PERMISSION_SET: Blob }
    ClassLayout = 0x0f, class_layout { PACKING_SIZE: U16, CLASS_SIZE: U32, PARENT: Row(TypeDef) }
    FieldLayout = 0x10, field_layout { OFFSET: U32, FIELD: Row(Field) }
    StandAloneSig = 0x11, stand_alone_sig { SIGNATURE: Blob }
    EventMap = 0x12, event_map { PARENT: Row(TypeDef), EVENTS: List(Event) }
    Event = 0x14, event { FLAGS: U16, NAME: Str, TYPE: Coded(TypeDefOrRef) }
    PropertyMap = 0x15, property_map { PARENT: Row(TypeDef), PROPERTIES: List(Property) }
    Property = 0x17, property { FLAGS: U16, NAME: Str, SIGNATURE: Blob }
    MethodSemantics = 0x18, method_semantics { SEMANTICS: U16, METHOD: Row(MethodDef), ASSOCIATION: Coded(HasSemantics) }
    MethodImpl = 0x19, method_impl { CLASS: Row(TypeDef), BODY: Coded(MethodDefOrRef), DECLARATION: Coded(MethodDefOrRef) }
    ModuleRef = 0x1a, module_ref { NAME: Str }
    TypeSpec = 0x1b, type_spec { SIGNATURE: Blob }
    ImplMap = 0x1c, impl_map { FLAGS: U16, MEMBER: Coded(MemberForwarded), NAME: Str, SCOPE: Row(ModuleRef) }
    FieldRva = 0x1d, field_rva { RVA: U32, FIELD: Row(Field) }
    EncLog = 0x1e, enc_log { TOKEN: U32, CODE: U32 }
    EncMap = 0x1f, enc_map { TOKEN: U32 }
    Assembly = 0x20, assembly {
        HASH_ALGORITHM: U32, MAJOR: U16, MINOR: U16, BUILD: U16, REVISION: U16, FLAGS: U32, PUBLIC_KEY: Blob, NAME: Str,
        CULTURE: Str
    }
    AssemblyProcessor = 0x21, assembly_processor { PROCESSOR: U32 }
    AssemblyOs = 0x22, assembly_os { PLATFORM: U32, MAJOR: U32, MINOR: U32 }
    AssemblyRef = 0x23, assembly_ref {
        MAJOR: U16, MINOR: U16, BUILD: U16, REVISION: U16, FLAGS: U32, PUBLIC_KEY_OR_TOKEN: Blob, NAME: Str, CULTURE: Str,
        HASH: Blob
    }
    AssemblyRefProcessor = 0x24, assembly_ref_processor { PROCESSOR: U32, ASSEMBLY: Row(AssemblyRef) }
    AssemblyRefOs = 0x25, assembly_ref_os { PLATFORM: U32, MAJOR: U32, MINOR: U32, ASSEMBLY: Row(AssemblyRef) }
    File = 0x26, file { FLAGS: U32, NAME: Str, HASH: Blob }
    ExportedType = 0x27, exported_type {
        FLAGS: U32, TYPE_DEF_ID: U32, NAME: Str, NAMESPACE: Str, IMPLEMENTATION: Coded(Implementation)
    }
    ManifestResource = 0x28, manifest_resource { OFFSET: U32, FLAGS: U32, NAME: Str, IMPLEMENTATION: Coded(Implementation) }
    NestedClass = 0x29, nested_class { NESTED: Row(TypeDef), ENCLOSING: Row(TypeDef) }
    GenericParam = 0x2a, generic_param { NUMBER: U16, FLAGS: U16, OWNER: Coded(TypeOrMethodDef), NAME: Str }
    MethodSpec = 0x2b, method_spec { METHOD: Coded(MethodDefOrRef), INSTANTIATION: Blob }
    GenericParamConstraint = 0x2c, generic_param_constraint { OWNER: Row(GenericParam), CONSTRAINT: Coded(TypeDefOrRef) }
    Document = 0x30, document { NAME: Blob, HASH_ALGORITHM: Guid, HASH: Blob, LANGUAGE: Guid }
    MethodDebugInformation = 0x31, method_debug_information { DOCUMENT: Row(Document), SEQUENCE_POINTS: Blob }
    LocalScope = 0x32, local_scope {
        METHOD: Row(MethodDef), IMPORT_SCOPE: Row(ImportScope), VARIABLES: List(LocalVariable),
        CONSTANTS: List(LocalConstant), START: U32, LENGTH: U32
    }
    LocalVariable = 0x33, local_variable { ATTRIBUTES: U16, INDEX: U16, NAME: Str }
    LocalConstant = 0x34, local_constant { NAME: Str, SIGNATURE: Blob }
    ImportScope = 0x35, import_scope { PARENT: Row(ImportScope), IMPORTS: Blob }
    StateMachineMethod = 0x36, state_machine_method { MOVE_NEXT: Row(MethodDef), KICKOFF: Row(MethodDef) }
    CustomDebugInformation = 0x37, custom_debug_information { PARENT: Coded(HasCustomDebugInformation), KIND: Guid, VALUE: Blob }
}

/// The coded indexes of II.24.2.6.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodedIndex {
    TypeDefOrRef,
    HasConstant,
    HasCustomAttribute,
    HasFieldMarshal,
    HasDeclSecurity,
    MemberRefParent,
    HasSemantics,
    MethodDefOrRef,
    MemberForwarded,
    Implementation,
    CustomAttributeType,
    ResolutionScope,
    TypeOrMethodDef,
    HasCustomDebugInformation,
}

impl CodedIndex {
    /// The tables in tag order, starting at tag [`CodedIndex::first_tag`].
    pub fn tables(self) -> &'static [Table] {
        use Table::*;
        #[rustfmt::skip]
        const ANNOTATED: &[Table] = &[
            MethodDef, Field, TypeRef, TypeDef, Param, InterfaceImpl, MemberRef, Module, DeclSecurity, Property, Event,
            StandAloneSig, ModuleRef, TypeSpec, Assembly, AssemblyRef, File, ExportedType, ManifestResource, GenericParam,
            GenericParamConstraint, MethodSpec, Document, LocalScope, LocalVariable, LocalConstant, ImportScope,
        ];
        match self {
            Self::TypeDefOrRef => &[TypeDef, TypeRef, TypeSpec],
            Self::HasConstant => &[Field, Param, Property],
            Self::HasCustomAttribute => &ANNOTATED[..22],
            Self::HasFieldMarshal => &[Field, Param],
            Self::HasDeclSecurity => &[TypeDef, MethodDef, Assembly],
            Self::MemberRefParent => &[TypeDef, TypeRef, ModuleRef, MethodDef, TypeSpec],
            Self::HasSemantics => &[Event, Property],
            Self::MethodDefOrRef | Self::CustomAttributeType => &[MethodDef, MemberRef],
            Self::MemberForwarded => &[Field, MethodDef],
            Self::Implementation => &[File, AssemblyRef, ExportedType],
            Self::ResolutionScope => &[Module, ModuleRef, AssemblyRef, TypeRef],
            Self::TypeOrMethodDef => &[TypeDef, MethodDef],
            Self::HasCustomDebugInformation => ANNOTATED,
        }
    }

    fn first_tag(self) -> u32 {
        if self == Self::CustomAttributeType { 2 } else { 0 }
    }

    pub fn tag_bits(self) -> u32 {
        match self {
            Self::CustomAttributeType => 3,
            _ => self.tables().len().next_power_of_two().trailing_zeros(),
        }
    }

    #[inline]
    pub fn decode(self, coded: u32) -> Option<Token> {
        let bits = self.tag_bits();
        let tag = (coded & ((1 << bits) - 1)).checked_sub(self.first_tag())?;
        let row = coded >> bits;
        (row <= Token::MAX_ROW).then_some(Token::new(*self.tables().get(tag as usize)?, row))
    }

    /// A token of a table that this index cannot name, such as [`Token::NIL`], becomes 0.
    #[inline]
    pub fn encode(self, token: Token) -> u32 {
        let tag = self.tables().iter().position(|&table| table as u32 == token.0 >> 24);
        tag.map_or(0, |tag| token.row() << self.tag_bits() | (tag as u32 + self.first_tag()))
    }
}

/// The sizes that decide how wide each column is.
pub(super) struct Sizes {
    pub rows: [u32; 64],
    pub wide_strings: bool,
    pub wide_guids: bool,
    pub wide_blobs: bool,
}

impl Sizes {
    pub fn is_wide(&self, kind: Kind) -> bool {
        match kind {
            Kind::U16 => false,
            Kind::U32 => true,
            Kind::Str => self.wide_strings,
            Kind::Guid => self.wide_guids,
            Kind::Blob => self.wide_blobs,
            Kind::Row(table) | Kind::List(table) => self.rows[table as usize] >= 1 << 16,
            Kind::Coded(index) => {
                index.tables().iter().any(|&table| self.rows[table as usize] >= 1 << (16 - index.tag_bits()))
            }
        }
    }

    pub fn width(&self, kind: Kind) -> usize {
        if self.is_wide(kind) { 4 } else { 2 }
    }

    pub fn row_size(&self, table: Table) -> usize {
        table.columns().iter().map(|&kind| self.width(kind)).sum()
    }
}
