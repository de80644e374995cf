//! What the tables say about a type, method or field.

use std::sync::Arc;

use super::{
    FieldId, FieldRef, Generics, MethodId, MethodRef, ModuleId, Program, Signature, Type, TypeId, TypeName, Types,
};
use crate::error::Result;
use crate::metadata::flags::{FieldFlags, ImplFlags, MethodFlags, TypeFlags};
use crate::metadata::{Table, Token, col};

/// A chain of base classes longer than this is taken for a circle.
const MAX_BASE_CLASSES: usize = 64;
/// Each base class can double the size of its type arguments.
const MAX_BASE_CLASS_PARTS: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct GenericParameter {
    pub name: String,
    /// Variance and special constraints (II.23.1.7).
    pub flags: u32,
    pub constraints: Vec<Type>,
}

impl GenericParameter {
    /// The same for a method, which has no variance, with its constraints in other terms.
    pub fn substitute(&self, generics: Generics<'_>) -> Self {
        const VARIANCE: u32 = 0x3;
        let constraints = self.constraints.iter().map(|constraint| constraint.substitute(generics)).collect();
        Self { name: self.name.clone(), flags: self.flags & !VARIANCE, constraints }
    }
}

impl Program {
    pub fn types(&self, module: ModuleId) -> impl Iterator<Item = TypeId> + use<> {
        self.metadata(module).rows(Table::TypeDef).map(move |row| TypeId { module, row })
    }

    /// `path` starts with the outermost type's name.
    pub fn find_type(&self, module: ModuleId, namespace: &str, path: &[&str]) -> Option<TypeId> {
        let (indexed, (outermost, inner)) = (self.indexed(module), path.split_first()?);
        let outermost = indexed.find_type(0, namespace, outermost)?;
        inner
            .iter()
            .try_fold(outermost, |outer, name| indexed.find_type(outer, "", name))
            .map(|row| TypeId { module, row })
    }

    pub fn type_flags(&self, id: TypeId) -> TypeFlags {
        TypeFlags::from_bits_retain(self.metadata(id.module).get(col::type_def::FLAGS, id.row))
    }

    pub fn type_simple_name(&self, id: TypeId) -> &str {
        self.metadata(id.module).string(col::type_def::NAME, id.row)
    }

    pub fn type_namespace(&self, id: TypeId) -> &str {
        self.metadata(id.module).string(col::type_def::NAMESPACE, id.row)
    }

    pub fn enclosing(&self, id: TypeId) -> Option<TypeId> {
        let row = self.indexed(id.module).enclosing.get(id.row as usize).copied().filter(|&row| row != 0)?;
        Some(TypeId { row, ..id })
    }

    /// From `id` outwards.
    pub fn self_and_enclosing(&self, id: TypeId) -> impl Iterator<Item = TypeId> + '_ {
        std::iter::successors(Some(id), |&inner| self.enclosing(inner))
    }

    /// Whether `name` is the type with this outermost namespace and this path, wherever it is defined.
    pub fn is_named(&self, name: &TypeName, namespace: &str, path: &[&str]) -> bool {
        match name {
            TypeName::External(external) => external.path == path && external.namespace == namespace,
            TypeName::Defined(id) => {
                self.self_and_enclosing(*id).map(|id| self.type_simple_name(id)).eq(path.iter().rev().copied())
                    && self
                        .self_and_enclosing(*id)
                        .last()
                        .is_some_and(|outermost| self.type_namespace(outermost) == namespace)
            }
        }
    }

    /// The simple name of the assembly that defines a type, or that it was looked for in.
    pub fn home_of<'a>(&'a self, name: &'a TypeName) -> &'a str {
        match name {
            TypeName::External(external) => &external.assembly.name,
            TypeName::Defined(id) => self.module(id.module).name(),
        }
    }

    /// The base class, in terms of the type's own parameters.
    pub fn base(&self, id: TypeId) -> Option<Type> {
        self.resolve_type(id.module, self.metadata(id.module).token(col::type_def::EXTENDS, id.row)).ok()
    }

    /// A type and then its base classes with their arguments filled in, as far as definitions are known.
    pub fn self_and_bases(&self, of: &Type) -> impl Iterator<Item = Type> + '_ {
        let base = |derived: &Type| {
            let base = self.base(self.definition(derived)?)?.substitute(Generics::of_type(derived.arguments()));
            (!base.is_larger_than(MAX_BASE_CLASS_PARTS)).then_some(base)
        };
        std::iter::successors(Some(of.clone()), base).take(MAX_BASE_CLASSES)
    }

    /// The namespace and name in a TypeDef or TypeRef row, without resolving anything.
    fn spelling(&self, module: ModuleId, token: Token) -> (&str, &str) {
        let (namespace, name) = match token.table() {
            Some(Table::TypeDef) => (col::type_def::NAMESPACE, col::type_def::NAME),
            Some(Table::TypeRef) => (col::type_ref::NAMESPACE, col::type_ref::NAME),
            _ => return ("", ""),
        };
        let metadata = self.metadata(module);
        (metadata.string(namespace, token.row()), metadata.string(name, token.row()))
    }

    /// Whether the direct base class is the given type of the `System` namespace.
    pub fn extends_system(&self, id: TypeId, name: &str) -> bool {
        self.spelling(id.module, self.metadata(id.module).token(col::type_def::EXTENDS, id.row)) == ("System", name)
    }

    pub fn is_value_type(&self, id: TypeId) -> bool {
        let base = self.spelling(id.module, self.metadata(id.module).token(col::type_def::EXTENDS, id.row));
        matches!(base, ("System", "ValueType" | "Enum")) && self.spelling(id.module, id.token()) != ("System", "Enum")
    }

    /// The subclasses inside a type, which are all that a union has.
    pub fn cases_of_union(&self, id: TypeId) -> impl Iterator<Item = TypeId> + '_ {
        // A type is followed by those inside it.
        let later =
            (id.row + 1..self.metadata(id.module).rows(Table::TypeDef).end).map(move |row| TypeId { row, ..id });
        let inside = later.take_while(move |&inner| self.self_and_enclosing(inner).any(|outer| outer == id));
        inside.filter(move |&inner| self.base_token(inner) == id.token())
    }

    /// The interfaces that the type itself lists.
    pub fn interfaces(&self, id: TypeId) -> impl Iterator<Item = Result<Type>> + '_ {
        let metadata = self.metadata(id.module);
        let rows = self.indexed(id.module).interfaces.get(metadata, id.row);
        rows.iter().map(move |&row| self.resolve_type(id.module, metadata.token(col::interface_impl::INTERFACE, row)))
    }

    /// The type's explicit overrides: the tokens of each body and of the method that it overrides.
    pub fn overrides(&self, id: TypeId) -> impl Iterator<Item = (Token, Token)> + '_ {
        let metadata = self.metadata(id.module);
        let rows = self.indexed(id.module).overrides.get(metadata, id.row);
        rows.iter().map(|&row| {
            (metadata.token(col::method_impl::BODY, row), metadata.token(col::method_impl::DECLARATION, row))
        })
    }

    /// The size that a struct declares, if it does.
    pub fn declared_size(&self, id: TypeId) -> Option<u32> {
        let metadata = self.metadata(id.module);
        let row = *self.indexed(id.module).layouts.get(metadata, id.row).first()?;
        Some(metadata.get(col::class_layout::CLASS_SIZE, row))
    }

    /// The type as its own code names it: instantiated with its own parameters.
    pub fn self_type(&self, id: TypeId) -> Result<Type> {
        let arguments: Types = (0..self.generic_count(id.module, id.token())).map(Type::TypeParameter).collect();
        Ok(match self.resolve_type(id.module, id.token())? {
            Type::Named { name, storage, .. } => Type::Named { name, storage, arguments },
            primitive => primitive,
        })
    }

    /// `owner` is a TypeDef or MethodDef.
    pub fn generic_count(&self, module: ModuleId, owner: Token) -> u32 {
        self.indexed(module).generic_parameters.get(self.metadata(module), owner.0).len() as u32
    }

    pub fn generic_parameters(&self, module: ModuleId, owner: Token) -> Result<Vec<GenericParameter>> {
        let (indexed, metadata) = (self.indexed(module), self.metadata(module));
        let mut rows = indexed.generic_parameters.get(metadata, owner.0).to_vec();
        rows.sort_by_key(|&row| metadata.get(col::generic_param::NUMBER, row));
        let constraint =
            |&row: &u32| self.resolve_type(module, metadata.token(col::generic_param_constraint::CONSTRAINT, row));
        let parameter = |row| {
            Ok(GenericParameter {
                name: metadata.string(col::generic_param::NAME, row).to_owned(),
                flags: metadata.get(col::generic_param::FLAGS, row),
                constraints: indexed.constraints.get(metadata, row).iter().map(constraint).collect::<Result<_>>()?,
            })
        };
        rows.into_iter().map(parameter).collect()
    }

    /// The namespace and simple name of the attribute class in a CustomAttribute row.
    fn attribute_class(&self, module: ModuleId, row: u32) -> (&str, &str) {
        let metadata = self.metadata(module);
        let constructor = metadata.token(col::custom_attribute::CONSTRUCTOR, row);
        let class = match constructor.row_in(Table::MethodDef) {
            Some(row) => self.owner(MethodId { module, row }).token(),
            None => metadata.token(col::member_ref::CLASS, constructor.row()),
        };
        self.spelling(module, class)
    }

    pub fn attribute_name(&self, module: ModuleId, row: u32) -> &str {
        self.attribute_class(module, row).1
    }

    fn attribute_rows(&self, module: ModuleId, owner: Token) -> impl Iterator<Item = u32> {
        self.indexed(module).attributes.get(self.metadata(module), owner.0).iter().copied()
    }

    pub fn attribute_namespaces(&self, module: ModuleId, owner: Token) -> impl Iterator<Item = &str> {
        self.attribute_rows(module, owner).map(move |row| self.attribute_class(module, row).0)
    }

    /// The encoded arguments of each attribute of `owner` with this simple name, in whatever namespace.
    pub fn attribute_values(&self, module: ModuleId, owner: Token, name: &str) -> impl Iterator<Item = &[u8]> {
        let rows = self.attribute_rows(module, owner).filter(move |&row| self.attribute_name(module, row) == name);
        rows.map(move |row| self.metadata(module).blob(col::custom_attribute::VALUE, row))
    }

    pub fn has_attribute(&self, module: ModuleId, owner: Token, name: &str) -> bool {
        self.attribute_values(module, owner, name).next().is_some()
    }

    /// Everything in a module that has an attribute with this simple name. Cheaper than asking about each owner.
    pub fn bearers_of(&self, module: ModuleId, name: &str) -> Vec<Token> {
        let metadata = self.metadata(module);
        let mut by_constructor = rustc_hash::FxHashMap::default();
        let rows = metadata.rows(Table::CustomAttribute).filter(|&row| {
            let constructor = metadata.get(col::custom_attribute::CONSTRUCTOR, row);
            *by_constructor.entry(constructor).or_insert_with(|| self.attribute_name(module, row) == name)
        });
        rows.map(|row| metadata.token(col::custom_attribute::PARENT, row)).collect()
    }

    pub fn all_methods(&self, module: ModuleId) -> impl Iterator<Item = MethodId> + use<> {
        self.metadata(module).rows(Table::MethodDef).map(move |row| MethodId { module, row })
    }

    pub fn methods(&self, id: TypeId) -> impl ExactSizeIterator<Item = MethodId> + Clone + use<> {
        self.metadata(id.module)
            .list(col::type_def::METHODS, id.row)
            .map(move |row| MethodId { module: id.module, row })
    }

    pub fn type_initializer(&self, id: TypeId) -> Option<MethodId> {
        let indexed = self.indexed(id.module);
        let row = indexed.methods.find(&indexed.module.metadata, id.row, ".cctor", |_| true)?;
        Some(MethodId { module: id.module, row })
    }

    pub fn owner(&self, id: MethodId) -> TypeId {
        TypeId { module: id.module, row: self.indexed(id.module).methods.owner(id.row) }
    }

    pub fn method_name(&self, id: MethodId) -> &str {
        self.metadata(id.module).string(col::method_def::NAME, id.row)
    }

    pub fn method_flags(&self, id: MethodId) -> MethodFlags {
        MethodFlags::from_bits_retain(self.metadata(id.module).get(col::method_def::FLAGS, id.row))
    }

    pub fn impl_flags(&self, id: MethodId) -> ImplFlags {
        ImplFlags::from_bits_retain(self.metadata(id.module).get(col::method_def::IMPL_FLAGS, id.row))
    }

    /// The method with no type arguments, as its MethodDef token names it.
    pub fn method(&self, id: MethodId) -> Result<&Arc<MethodRef>> {
        self.resolve_method(id.module, id.token())
    }

    /// The method as its own body would name it: instantiated with its own parameters.
    pub fn self_reference(&self, id: MethodId) -> Result<MethodRef> {
        let method = self.method(id)?;
        let arguments = (0..self.generic_count(id.module, id.token())).map(Type::MethodParameter).collect();
        Ok(method.with_generics(self.self_type(self.owner(id))?, arguments))
    }

    pub fn signature(&self, id: MethodId) -> Result<&Signature> {
        Ok(&self.method(id)?.signature)
    }

    /// One name for each of `count` parameters, empty where the input had none.
    pub fn parameter_names(&self, id: MethodId, count: usize) -> Vec<String> {
        let metadata = self.metadata(id.module);
        let mut names = vec![String::new(); count];
        for row in metadata.original_parameters(id.row) {
            if let Some(name) = names.get_mut((metadata.get(col::param::SEQUENCE, row) as usize).wrapping_sub(1)) {
                metadata.string(col::param::NAME, row).clone_into(name);
            }
        }
        names
    }

    pub fn fields(&self, id: TypeId) -> impl ExactSizeIterator<Item = FieldId> + Clone + use<> {
        self.metadata(id.module).list(col::type_def::FIELDS, id.row).map(move |row| FieldId { module: id.module, row })
    }

    pub fn field_owner(&self, id: FieldId) -> TypeId {
        TypeId { module: id.module, row: self.indexed(id.module).fields.owner(id.row) }
    }

    pub fn field_flags(&self, id: FieldId) -> FieldFlags {
        FieldFlags::from_bits_retain(self.metadata(id.module).get(col::field::FLAGS, id.row))
    }

    /// The field with no type arguments, as its Field token names it.
    pub fn field(&self, id: FieldId) -> Result<&Arc<FieldRef>> {
        self.resolve_field(id.module, id.token())
    }
}
