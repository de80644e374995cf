//! Uses of methods and fields with their type arguments.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{FieldId, Generics, MethodId, Primitive, Signature, Storage, Type, Types};
use crate::metadata::Token;

/// A method as an instruction names it.
#[derive(Debug, Clone)]
pub(crate) struct MethodRef {
    pub owner: Type,
    pub name: Arc<str>,
    /// As declared, in terms of `!n` and `!!n`.
    pub signature: Arc<Signature>,
    /// The method's own type arguments.
    pub arguments: Types,
    /// Known when the assembly that declares it was found.
    pub definition: Option<MethodId>,
    /// A token of the main module that names exactly this, which saves looking for one.
    pub(super) token: Option<Token>,
}

impl MethodRef {
    /// A method known by name and signature alone.
    pub fn named(owner: Type, name: &str, signature: Signature) -> Self {
        Self {
            owner,
            name: name.into(),
            signature: Arc::new(signature),
            arguments: Types::default(),
            definition: None,
            token: None,
        }
    }

    pub fn of_static(owner: &Type, name: &str, parameters: &[Type], result: Type) -> Self {
        Self::named(owner.clone(), name, Signature::of_static(parameters.to_vec(), result))
    }

    pub fn of_instance(owner: &Type, name: &str, parameters: &[Type], result: Type) -> Self {
        Self::named(owner.clone(), name, Signature::of_instance(parameters.to_vec(), result))
    }

    /// What a call of it gives.
    pub fn result_type(&self) -> Type {
        self.signature.result.substitute(self.generics()).unmodified().clone()
    }

    /// A static method that is added along with the code that calls it, and is known by its name until then.
    pub fn planned(name: &str, signature: Signature, arguments: Types) -> Self {
        let signature = Signature { generic_count: arguments.len() as u32, ..signature };
        Self { arguments, ..Self::named(Type::VOID, name, signature) }
    }

    pub fn is_planned(&self) -> bool {
        matches!(self.owner, Type::Primitive(Primitive::Void))
    }

    pub fn generics(&self) -> Generics<'_> {
        Generics { of_type: self.owner.arguments(), of_method: &self.arguments }
    }

    /// The signature with this use's type arguments filled in.
    pub fn instantiated(&self) -> Signature {
        self.signature.substitute(self.generics())
    }

    /// The types of the values that a call pops. Where the owner's token does not say, `this` is taken for a class.
    pub fn argument_types(&self) -> Vec<Type> {
        let this = self.signature.has_this.then(|| match self.owner.is_reference() {
            Some(false) => Type::ByRef(Arc::new(self.owner.clone())),
            _ => self.owner.stored_as(Storage::Class),
        });
        this.into_iter()
            .chain(self.signature.parameters.iter().map(|parameter| parameter.substitute(self.generics())))
            .collect()
    }

    pub fn with_generics(&self, owner: Type, arguments: Types) -> Self {
        Self { owner, arguments, token: None, ..self.clone() }
    }

    pub fn substitute(&self, generics: Generics<'_>) -> Self {
        let mut method = self.with_generics(self.owner.substitute(generics), self.arguments.substitute(generics));
        // An array declares no type parameters: those in the signatures of its methods are the caller's.
        if matches!(self.owner, Type::Array(..) | Type::Vector(_)) {
            method.signature = Arc::new(self.signature.substitute(generics));
        }
        method
    }
}

impl PartialEq for MethodRef {
    fn eq(&self, other: &Self) -> bool {
        let same_method = match (self.definition, other.definition) {
            (Some(this), Some(that)) => this == that,
            _ => self.name == other.name && self.signature == other.signature,
        };
        same_method && self.owner == other.owner && self.arguments == other.arguments
    }
}

impl Eq for MethodRef {}

impl Hash for MethodRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.owner, &self.arguments).hash(state);
    }
}

/// A field as an instruction names it.
#[derive(Debug, Clone)]
pub(crate) struct FieldRef {
    pub owner: Type,
    pub name: Arc<str>,
    /// As declared, in terms of `!n`.
    pub declared_type: Type,
    pub definition: Option<FieldId>,
    pub(super) token: Option<Token>,
}

impl FieldRef {
    /// A field known by name and type alone.
    pub fn named(owner: Type, name: &str, declared_type: Type) -> Self {
        Self { owner, name: name.into(), declared_type, definition: None, token: None }
    }

    pub fn field_type(&self) -> Type {
        self.declared_type.substitute(Generics::of_type(self.owner.arguments()))
    }

    pub fn with_owner(&self, owner: Type) -> Self {
        Self { owner, token: None, ..self.clone() }
    }
}

impl PartialEq for FieldRef {
    fn eq(&self, other: &Self) -> bool {
        let same_field = match (self.definition, other.definition) {
            (Some(this), Some(that)) => this == that,
            _ => self.name == other.name && self.declared_type == other.declared_type,
        };
        same_field && self.owner == other.owner
    }
}

impl Eq for FieldRef {}

impl Hash for FieldRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.owner).hash(state);
    }
}
