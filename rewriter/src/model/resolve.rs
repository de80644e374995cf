//! What a token means: follows references and type forwarders to definitions.

use std::sync::Arc;

use super::assembly_name::AssemblyName;
use super::index::{MAX_NESTING, names_nothing};
use super::signature::{self, Reader};
use super::types::ExternalType;
use super::{
    FieldId, FieldRef, MethodId, MethodRef, ModuleId, Primitive, Program, Signature, Storage, Type, TypeId, TypeName,
    Types,
};
use crate::error::{Error, Result};
use crate::metadata::{Table, Token, col};

/// Real chains of forwarders have two or three links; a longer one is taken for a circle.
const MAX_FORWARDS: usize = 16;

impl Program {
    /// A TypeDef, TypeRef or TypeSpec.
    pub fn resolve_type(&self, module: ModuleId, token: Token) -> Result<Type> {
        if token.table() == Some(Table::TypeSpec) {
            let metadata = self.metadata(module);
            let read = || Reader::new(self, module, metadata.blob(col::type_spec::SIGNATURE, token.row())).one_type();
            return self.indexed(module).caches.type_specs.get(metadata, token, read).cloned();
        }
        let name = self.type_name(module, token)?;
        let storage = match &name {
            TypeName::Defined(id) if self.is_value_type(*id) => Storage::Value,
            TypeName::Defined(_) => Storage::Class,
            TypeName::External(_) => Storage::Unknown,
        };
        Ok(self.named_type(name, storage, Types::default()))
    }

    /// Gives `System.Int32` and its like their one spelling.
    pub(super) fn named_type(&self, name: TypeName, storage: Storage, arguments: Types) -> Type {
        let primitive = match &name {
            TypeName::External(external) if external.in_base_library && external.namespace == "System" => {
                external.path.first().filter(|_| external.path.len() == 1).and_then(|name| Primitive::from_name(name))
            }
            _ => None,
        };
        primitive.map_or(Type::Named { name, storage, arguments }, Type::Primitive)
    }

    /// A TypeDef or TypeRef.
    pub fn type_name(&self, module: ModuleId, token: Token) -> Result<TypeName> {
        let indexed = self.indexed(module);
        let metadata = &indexed.module.metadata;
        match token.table() {
            Some(Table::TypeDef) if metadata.contains(token) => {
                Ok(self.name_of_definition(TypeId { module, row: token.row() }))
            }
            Some(Table::TypeRef) => {
                indexed.caches.type_refs.get(metadata, token, || self.follow_type_ref(module, token.row())).cloned()
            }
            _ => Err(names_nothing(token)),
        }
    }

    pub(super) fn name_of_definition(&self, id: TypeId) -> TypeName {
        if id.is_in_main() || !self.indexed(id.module).in_base_library {
            return TypeName::Defined(id);
        }
        TypeName::External(Arc::new(self.as_external(id)))
    }

    /// A definition as another assembly would name it.
    pub(super) fn as_external(&self, id: TypeId) -> ExternalType {
        let indexed = self.indexed(id.module);
        let mut nesting: Vec<TypeId> = self.self_and_enclosing(id).collect();
        nesting.reverse();
        ExternalType {
            assembly: indexed.identity.clone(),
            in_base_library: indexed.in_base_library,
            namespace: self.type_namespace(nesting[0]).to_owned(),
            path: nesting.into_iter().map(|id| self.type_simple_name(id).to_owned()).collect(),
        }
    }

    fn follow_type_ref(&self, module: ModuleId, mut row: u32) -> Result<TypeName> {
        let indexed = self.indexed(module);
        let metadata = &indexed.module.metadata;
        let mut path = vec![metadata.string(col::type_ref::NAME, row).to_owned()];
        while let Some(outer) = metadata.token(col::type_ref::SCOPE, row).row_in(Table::TypeRef) {
            if path.len() > MAX_NESTING as usize {
                return Err(Error::malformed("type references are nested in a circle"));
            }
            row = outer;
            path.push(metadata.string(col::type_ref::NAME, row).to_owned());
        }
        path.reverse();
        let assembly = match metadata.token(col::type_ref::SCOPE, row).row_in(Table::AssemblyRef) {
            Some(reference) => self.assembly_ref(module, reference)?,
            None => indexed.identity.clone(),
        };
        let in_base_library = assembly.is_base_library() && assembly.name != self.main().name();
        let namespace = metadata.string(col::type_ref::NAMESPACE, row).to_owned();
        let mut external = ExternalType { assembly, in_base_library, namespace, path };
        if !in_base_library {
            match self.locate(&external, false) {
                Ok(id) => return Ok(self.name_of_definition(id)),
                Err(last) if last.is_base_library() => (external.assembly, external.in_base_library) = (last, true),
                Err(_) => {}
            }
        }
        Ok(TypeName::External(Arc::new(external)))
    }

    fn assembly_ref(&self, module: ModuleId, row: u32) -> Result<Arc<AssemblyName>> {
        let (metadata, token) = (self.metadata(module), Token::new(Table::AssemblyRef, row));
        let read = || Ok(Arc::new(AssemblyName::of_reference(metadata, row)));
        self.indexed(module).caches.assembly_refs.get(metadata, token, read).cloned()
    }

    /// The definition, or the assembly where the trail ends.
    fn locate(&self, wanted: &ExternalType, into_base_library: bool) -> Result<TypeId, Arc<AssemblyName>> {
        let mut assembly = wanted.assembly.clone();
        for _ in 0..MAX_FORWARDS {
            let may_enter = into_base_library || !assembly.is_base_library() || assembly.name == self.main().name();
            let Some(module) = may_enter.then(|| self.find_assembly(&assembly.name)).flatten() else { break };
            let indexed = self.indexed(module);
            if let Some(outermost) = indexed.find_type(0, &wanted.namespace, &wanted.path[0]) {
                let row = wanted.path[1..].iter().try_fold(outermost, |outer, name| indexed.find_type(outer, "", name));
                return row.map(|row| TypeId { module, row }).ok_or(assembly);
            }
            let forwarder = indexed.find_forwarder(&wanted.namespace, &wanted.path[0]);
            let Some(next) = forwarder.and_then(|row| self.assembly_ref(module, row).ok()) else { break };
            assembly = next;
        }
        Err(assembly)
    }

    /// The definition behind a type, in the base class library too when its metadata was given.
    pub fn definition(&self, of: &Type) -> Option<TypeId> {
        match of {
            Type::Named { name: TypeName::Defined(id), .. } => Some(*id),
            Type::Named { name: TypeName::External(external), .. } if external.in_base_library => {
                self.locate(external, true).ok()
            }
            Type::Primitive(primitive) => self.locate(&self.system_type("System", primitive.name())?, true).ok(),
            _ => None,
        }
    }

    /// A type of the core library, in the assembly where the main module finds `System.Object`.
    pub(super) fn system_type(&self, namespace: &str, name: &str) -> Option<ExternalType> {
        let assembly = self.imports.core_library.get_or_init(|| {
            let metadata = &self.main().metadata;
            let mut objects = metadata.rows(Table::TypeRef).filter(|&row| {
                metadata.string(col::type_ref::NAME, row) == "Object"
                    && metadata.string(col::type_ref::NAMESPACE, row) == "System"
            });
            let reference =
                objects.find_map(|row| metadata.token(col::type_ref::SCOPE, row).row_in(Table::AssemblyRef))?;
            self.assembly_ref(ModuleId::MAIN, reference).ok().filter(|assembly| assembly.is_base_library())
        });
        Some(ExternalType {
            assembly: assembly.clone()?,
            in_base_library: true,
            namespace: namespace.into(),
            path: vec![name.into()],
        })
    }

    /// A type that every core library has. `None` if the main module refers to no core library.
    pub fn core_type(&self, namespace: &str, name: &str, storage: Storage) -> Option<Type> {
        let name = TypeName::External(Arc::new(self.system_type(namespace, name)?));
        Some(self.named_type(name, storage, Types::default()))
    }

    /// The name of a type of the base class library that is not nested, if it is in this namespace.
    pub fn library_name<'a>(&self, named: &'a Type, namespace: &str) -> Option<&'a str> {
        match named.name()? {
            TypeName::External(it) if it.in_base_library && it.namespace == namespace && it.path.len() == 1 => {
                Some(&it.path[0])
            }
            _ => None,
        }
    }

    /// Whether the core library is known to have what came with .NET Standard 2.0.
    pub fn has_standard_library(&self) -> bool {
        self.system_type("System", "Object").is_some_and(|object| match object.assembly.name.as_str() {
            "netstandard" => true,
            "System.Runtime" => object.assembly.version >= [4, 2, 0, 0],
            _ => self.locate(&ExternalType { path: vec!["ValueTuple`2".into()], ..object }, true).is_ok(),
        })
    }

    /// A class that is in the core library, except where that is `System.Runtime`: then it is in `home`, which has the
    /// same version only since .NET 5.
    pub fn library_class(&self, home: &str, namespace: &str, name: &str) -> Option<Type> {
        let mut external = self.system_type(namespace, name)?;
        if external.assembly.name == "System.Runtime" {
            let beside = AssemblyName { name: home.to_owned(), ..AssemblyName::clone(&external.assembly) };
            external.assembly = (beside.version[0] >= 5).then(|| Arc::new(beside))?;
        }
        Some(self.named_type(TypeName::External(Arc::new(external)), Storage::Class, Types::default()))
    }

    /// `Object.GetType`. `None` if the main module refers to no core library.
    pub fn object_get_type(&self) -> Option<MethodRef> {
        let result = self.core_type("System", "Type", Storage::Class)?;
        Some(MethodRef::named(
            Type::OBJECT,
            "GetType",
            Signature { has_this: true, ..Signature::of_static(Vec::new(), result) },
        ))
    }

    /// A MethodDef, MemberRef or MethodSpec.
    pub fn resolve_method(&self, module: ModuleId, token: Token) -> Result<&Arc<MethodRef>> {
        let indexed = self.indexed(module);
        let (metadata, caches, row) = (&indexed.module.metadata, &indexed.caches, token.row());
        let own_token = (module == ModuleId::MAIN).then_some(token);
        match token.table() {
            Some(Table::MethodDef) => caches.method_defs.get(metadata, token, || {
                let id = MethodId { module, row };
                Ok(Arc::new(MethodRef {
                    owner: self.resolve_type(module, self.owner(id).token())?,
                    name: self.method_name(id).into(),
                    signature: Arc::new(
                        Reader::new(self, module, metadata.blob(col::method_def::SIGNATURE, row)).method()?,
                    ),
                    arguments: Types::default(),
                    definition: Some(id),
                    token: own_token,
                }))
            }),
            Some(Table::MemberRef) => caches.method_refs.get(metadata, token, || {
                let signature = Reader::new(self, module, metadata.blob(col::member_ref::SIGNATURE, row)).method()?;
                let (name, parent) =
                    (metadata.string(col::member_ref::NAME, row), metadata.token(col::member_ref::CLASS, row));
                let (owner, definition) = if parent.table() == Some(Table::MethodDef) {
                    let with_fixed_arguments = self.resolve_method(module, parent)?;
                    (with_fixed_arguments.owner.clone(), with_fixed_arguments.definition)
                } else {
                    let owner = self.resolve_type(module, parent)?;
                    let definition =
                        self.definition(&owner).and_then(|class| self.find_method(class, name, &signature));
                    (owner, definition)
                };
                Ok(Arc::new(MethodRef { definition, token: own_token, ..MethodRef::named(owner, name, signature) }))
            }),
            Some(Table::MethodSpec) => caches.method_specs.get(metadata, token, || {
                let generic = self.resolve_method(module, metadata.token(col::method_spec::METHOD, row))?;
                let blob = metadata.blob(col::method_spec::INSTANTIATION, row);
                let arguments = Reader::new(self, module, blob).list(signature::INSTANTIATION)?.into_iter().collect();
                Ok(Arc::new(MethodRef { arguments, token: own_token, ..MethodRef::clone(generic) }))
            }),
            _ => Err(names_nothing(token)),
        }
    }

    /// Like [`Program::resolve_method`] without a generic method's type arguments, which is much cheaper.
    pub fn resolve_uninstantiated(&self, module: ModuleId, token: Token) -> Result<&Arc<MethodRef>> {
        self.resolve_method(module, self.uninstantiated(module, token))
    }

    /// A method that `class` itself declares. An inherited one is not found, so a use of it counts as unknown.
    pub fn find_method(&self, class: TypeId, name: &str, signature: &Signature) -> Option<MethodId> {
        let (indexed, module) = (self.indexed(class.module), class.module);
        let matches = |row| self.signature(MethodId { module, row }).is_ok_and(|declared| declared == signature);
        indexed.methods.find(&indexed.module.metadata, class.row, name, matches).map(|row| MethodId { module, row })
    }

    /// A Field or MemberRef.
    pub fn resolve_field(&self, module: ModuleId, token: Token) -> Result<&Arc<FieldRef>> {
        let indexed = self.indexed(module);
        let (metadata, caches, row) = (&indexed.module.metadata, &indexed.caches, token.row());
        let own_token = (module == ModuleId::MAIN).then_some(token);
        match token.table() {
            Some(Table::Field) => caches.field_defs.get(metadata, token, || {
                let id = FieldId { module, row };
                Ok(Arc::new(FieldRef {
                    owner: self.resolve_type(module, self.field_owner(id).token())?,
                    name: metadata.string(col::field::NAME, row).into(),
                    declared_type: Reader::new(self, module, metadata.blob(col::field::SIGNATURE, row)).field()?,
                    definition: Some(id),
                    token: own_token,
                }))
            }),
            Some(Table::MemberRef) => caches.field_refs.get(metadata, token, || {
                let declared_type =
                    Reader::new(self, module, metadata.blob(col::member_ref::SIGNATURE, row)).field()?;
                let owner = self.resolve_type(module, metadata.token(col::member_ref::CLASS, row))?;
                let name = metadata.string(col::member_ref::NAME, row);
                let definition = self.definition(&owner).and_then(|class| {
                    let (home, module) = (self.indexed(class.module), class.module);
                    let matches = |row| {
                        self.field(FieldId { module, row }).is_ok_and(|field| field.declared_type == declared_type)
                    };
                    home.fields.find(&home.module.metadata, class.row, name, matches).map(|row| FieldId { module, row })
                });
                Ok(Arc::new(FieldRef { owner, name: name.into(), declared_type, definition, token: own_token }))
            }),
            _ => Err(names_nothing(token)),
        }
    }

    /// Whether a token names a field rather than a method or type.
    pub fn names_field(&self, module: ModuleId, token: Token) -> bool {
        let blob =
            token.row_in(Table::MemberRef).map(|row| self.metadata(module).blob(col::member_ref::SIGNATURE, row));
        token.table() == Some(Table::Field) || blob.is_some_and(|blob| blob.first() == Some(&signature::FIELD))
    }

    /// The StandAloneSig of a `calli`.
    pub fn resolve_signature(&self, module: ModuleId, token: Token) -> Result<Signature> {
        self.stand_alone(module, token)?.method()
    }

    /// The StandAloneSig of a body's locals, which may be nil.
    pub fn resolve_locals(&self, module: ModuleId, token: Token) -> Result<Vec<Type>> {
        if token.is_nil() { Ok(Vec::new()) } else { self.stand_alone(module, token)?.list(signature::LOCALS) }
    }

    fn stand_alone(&self, module: ModuleId, token: Token) -> Result<Reader<'_>> {
        let row = token.row_in(Table::StandAloneSig).ok_or_else(|| names_nothing(token))?;
        Ok(Reader::new(self, module, self.metadata(module).blob(col::stand_alone_sig::SIGNATURE, row)))
    }
}
