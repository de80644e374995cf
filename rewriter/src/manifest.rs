//! What an assembly's own attributes say about how it may be woven.

use crate::metadata::cursor::Cursor;
use crate::metadata::{Metadata, Table, Token, col};
use crate::pe::PublicKey;

pub(crate) fn is_reference_assembly(metadata: &Metadata) -> bool {
    attribute(metadata, "System.Runtime.CompilerServices", "ReferenceAssemblyAttribute").is_some()
}

/// The key that the signature is made with. An enhanced strong name has one apart from the key of its identity.
pub(crate) fn signature_key(metadata: &Metadata) -> Option<PublicKey> {
    let Some(value) = attribute(metadata, "System.Reflection", "AssemblySignatureKeyAttribute") else {
        return PublicKey::parse(metadata.blob(col::assembly::PUBLIC_KEY, 1));
    };
    let mut arguments = Cursor::new(value.get(2..)?);
    let length = arguments.compressed().ok()?;
    let digits = arguments.take(length as usize).ok()?;
    let bytes = digits.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    PublicKey::parse(&bytes.collect::<Option<Vec<u8>>>()?)
}

/// The value of the assembly's attribute of this type.
fn attribute<'a>(metadata: &'a Metadata, namespace: &str, name: &str) -> Option<&'a [u8]> {
    use col::custom_attribute::{CONSTRUCTOR, PARENT, VALUE};
    let owners: std::cell::LazyCell<Vec<u32>, _> = std::cell::LazyCell::new(|| {
        metadata.rows(Table::TypeDef).map(|row| metadata.get(col::type_def::METHODS, row)).collect()
    });
    let is_wanted = |constructor: Token| {
        let class = match constructor.row_in(Table::MethodDef) {
            Some(method) => Token::new(Table::TypeDef, owners.partition_point(|&first| first <= method) as u32),
            None => metadata.token(col::member_ref::CLASS, constructor.row()),
        };
        let columns = match class.table() {
            Some(Table::TypeDef) => [col::type_def::NAME, col::type_def::NAMESPACE],
            Some(Table::TypeRef) => [col::type_ref::NAME, col::type_ref::NAMESPACE],
            _ => return false,
        };
        columns.map(|column| metadata.string(column, class.row())) == [name, namespace]
    };
    metadata
        .rows(Table::CustomAttribute)
        .filter(|&row| metadata.token(PARENT, row) == Token::new(Table::Assembly, 1))
        .find(|&row| is_wanted(metadata.token(CONSTRUCTOR, row)))
        .map(|row| metadata.blob(VALUE, row))
}
