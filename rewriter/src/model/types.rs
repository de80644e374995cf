//! Types and method signatures (II.23.2), free of any module's tokens.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use super::TypeId;
use super::assembly_name::AssemblyName;

macro_rules! primitives {
    ($($name:ident = $code:literal, $keyword:literal;)*) => {
        /// The types with an element code of their own, named as in `System`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) enum Primitive {
            $($name = $code,)*
        }

        impl Primitive {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub(super) fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub(super) fn from_name(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            pub fn keyword(self) -> &'static str {
                match self {
                    $(Self::$name => $keyword,)*
                }
            }
        }
    };
}

primitives! {
    Void = 0x01, "void";
    Boolean = 0x02, "bool";
    Char = 0x03, "char";
    SByte = 0x04, "int8";
    Byte = 0x05, "uint8";
    Int16 = 0x06, "int16";
    UInt16 = 0x07, "uint16";
    Int32 = 0x08, "int32";
    UInt32 = 0x09, "uint32";
    Int64 = 0x0a, "int64";
    UInt64 = 0x0b, "uint64";
    Single = 0x0c, "float32";
    Double = 0x0d, "float64";
    String = 0x0e, "string";
    TypedReference = 0x16, "typedref";
    IntPtr = 0x18, "native int";
    UIntPtr = 0x19, "native uint";
    Object = 0x1c, "object";
}

/// A class or struct, without its type arguments.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum TypeName {
    Defined(TypeId),
    /// A type of the base class library, which has many homes, or one whose assembly was not found.
    External(Arc<ExternalType>),
}

#[derive(Debug)]
pub(crate) struct ExternalType {
    pub assembly: Arc<AssemblyName>,
    pub in_base_library: bool,
    pub namespace: String,
    /// The outermost type's name first.
    pub path: Vec<String>,
}

impl PartialEq for ExternalType {
    fn eq(&self, other: &Self) -> bool {
        let same_home = (self.in_base_library && other.in_base_library) || self.assembly.name == other.assembly.name;
        self.path == other.path && self.namespace == other.namespace && same_home
    }
}

impl Eq for ExternalType {}

impl Hash for ExternalType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.last().hash(state);
    }
}

/// Whether a named type is a class or a struct. It is no part of a type's identity, so all values are equal.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Storage {
    Class,
    Value,
    /// A bare token for an external type does not say. Such a type cannot be written into a signature.
    Unknown,
}

impl PartialEq for Storage {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Storage {}

impl Hash for Storage {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// A list of types that is cheap to clone, and free when empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Types(Option<Arc<[Type]>>);

impl Deref for Types {
    type Target = [Type];

    fn deref(&self) -> &[Type] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl FromIterator<Type> for Types {
    fn from_iter<I: IntoIterator<Item = Type>>(types: I) -> Self {
        let types = types.into_iter();
        if types.size_hint().1 == Some(0) {
            return Self(None);
        }
        Self(Some(types.collect::<Arc<[Type]>>()).filter(|types| !types.is_empty()))
    }
}

impl Types {
    pub fn substitute(&self, generics: Generics<'_>) -> Types {
        if self.iter().any(Type::is_open) {
            self.iter().map(|item| item.substitute(generics)).collect()
        } else {
            self.clone()
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[expect(clippy::enum_variant_names, reason = "a type parameter is a term of the standard")]
pub(crate) enum Type {
    Primitive(Primitive),
    Named {
        name: TypeName,
        storage: Storage,
        arguments: Types,
    },
    /// `T[]`
    Vector(Arc<Type>),
    /// With its encoded shape, which starts with the rank.
    Array(Arc<Type>, Arc<[u8]>),
    ByRef(Arc<Type>),
    Pointer(Arc<Type>),
    Pinned(Arc<Type>),
    Modified {
        required: bool,
        modifier: TypeName,
        inner: Arc<Type>,
    },
    FunctionPointer(Arc<Signature>),
    /// `!n`
    TypeParameter(u32),
    /// `!!n`
    MethodParameter(u32),
}

/// What `!n` and `!!n` stand for. A parameter past the end of its list stands for itself.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Generics<'a> {
    pub of_type: &'a [Type],
    pub of_method: &'a [Type],
}

impl<'a> Generics<'a> {
    pub fn of_type(arguments: &'a [Type]) -> Self {
        Self { of_type: arguments, of_method: &[] }
    }
}

impl Type {
    pub const VOID: Type = Type::Primitive(Primitive::Void);
    pub const OBJECT: Type = Type::Primitive(Primitive::Object);
    pub const INT32: Type = Type::Primitive(Primitive::Int32);

    pub const BOOLEAN: Type = Type::Primitive(Primitive::Boolean);
    pub const STRING: Type = Type::Primitive(Primitive::String);

    pub fn vector(item: &Type) -> Type {
        Type::Vector(Arc::new(item.clone()))
    }

    /// The same generic type with these arguments.
    pub fn with_arguments(&self, arguments: &[Type]) -> Type {
        match self {
            Type::Named { name, storage, .. } => {
                Type::Named { name: name.clone(), storage: *storage, arguments: arguments.iter().cloned().collect() }
            }
            other => other.clone(),
        }
    }

    pub fn class(id: TypeId, arguments: Types) -> Type {
        Type::Named { name: TypeName::Defined(id), storage: Storage::Class, arguments }
    }

    pub fn name(&self) -> Option<&TypeName> {
        if let Type::Named { name, .. } = self { Some(name) } else { None }
    }

    /// The definition, unless the type is external or not a named type.
    pub fn defined(&self) -> Option<TypeId> {
        if let Some(TypeName::Defined(id)) = self.name() { Some(*id) } else { None }
    }

    pub fn arguments(&self) -> &[Type] {
        if let Type::Named { arguments, .. } = self { arguments } else { &[] }
    }

    /// Without custom modifiers and `pinned`.
    pub fn unmodified(&self) -> &Type {
        match self {
            Type::Modified { inner, .. } | Type::Pinned(inner) => inner.unmodified(),
            other => other,
        }
    }

    /// Whether values are object references; `None` for a generic parameter, or where the token did not say.
    pub fn is_reference(&self) -> Option<bool> {
        match self.unmodified() {
            Type::Primitive(primitive) => Some(matches!(primitive, Primitive::String | Primitive::Object)),
            Type::Named { storage: Storage::Class, .. } | Type::Vector(_) | Type::Array(..) => Some(true),
            Type::Named { storage: Storage::Unknown, .. } | Type::TypeParameter(_) | Type::MethodParameter(_) => None,
            _ => Some(false),
        }
    }

    /// Whether it is known to be a struct or an enum.
    pub fn is_struct(&self) -> bool {
        matches!(self, Type::Named { storage: Storage::Value, .. })
    }

    /// The same type, for a caller that knows what a bare token did not say.
    pub fn stored_as(&self, known: Storage) -> Type {
        match self {
            Type::Named { name, storage: Storage::Unknown, arguments } => {
                Type::Named { name: name.clone(), storage: known, arguments: arguments.clone() }
            }
            other => other.clone(),
        }
    }

    /// Whether `test` holds for this type or any type inside it.
    pub fn any(&self, test: &mut impl FnMut(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::Named { arguments, .. } => arguments.iter().any(|argument| argument.any(test)),
                Type::Vector(inner)
                | Type::Array(inner, _)
                | Type::ByRef(inner)
                | Type::Pointer(inner)
                | Type::Pinned(inner)
                | Type::Modified { inner, .. } => inner.any(test),
                Type::FunctionPointer(signature) => signature.types().any(|part| part.any(test)),
                Type::Primitive(_) | Type::TypeParameter(_) | Type::MethodParameter(_) => false,
            }
    }

    /// Whether it mentions a generic parameter.
    pub fn is_open(&self) -> bool {
        self.any(&mut |part| matches!(part, Type::TypeParameter(_) | Type::MethodParameter(_)))
    }

    /// Whether it is made of more than `limit` parts, without visiting more than that.
    pub fn is_larger_than(&self, limit: usize) -> bool {
        let mut parts = 0;
        self.any(&mut |_| {
            parts += 1;
            parts > limit
        })
    }

    pub fn substitute(&self, generics: Generics<'_>) -> Type {
        let within = |inner: &Type| Arc::new(inner.substitute(generics));
        match self {
            Type::Primitive(_) => self.clone(),
            Type::TypeParameter(index) => generics.of_type.get(*index as usize).unwrap_or(self).clone(),
            Type::MethodParameter(index) => generics.of_method.get(*index as usize).unwrap_or(self).clone(),
            Type::Named { name, storage, arguments } => {
                Type::Named { name: name.clone(), storage: *storage, arguments: arguments.substitute(generics) }
            }
            Type::Vector(inner) => Type::Vector(within(inner)),
            Type::Array(inner, shape) => Type::Array(within(inner), shape.clone()),
            Type::ByRef(inner) => Type::ByRef(within(inner)),
            Type::Pointer(inner) => Type::Pointer(within(inner)),
            Type::Pinned(inner) => Type::Pinned(within(inner)),
            Type::Modified { required, modifier, inner } => {
                Type::Modified { required: *required, modifier: modifier.clone(), inner: within(inner) }
            }
            Type::FunctionPointer(signature) => Type::FunctionPointer(Arc::new(signature.substitute(generics))),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    /// There is a `this` argument that `parameters` does not list.
    pub has_this: bool,
    /// The calling convention and the explicit-this bit; 0 for an ordinary managed method.
    pub convention: u8,
    pub generic_count: u32,
    pub result: Type,
    pub parameters: Vec<Type>,
    /// Where the variable arguments of a call start.
    pub sentinel: Option<u32>,
}

impl Signature {
    pub fn of_static(parameters: Vec<Type>, result: Type) -> Self {
        Self { has_this: false, convention: 0, generic_count: 0, result, parameters, sentinel: None }
    }

    pub fn of_instance(parameters: Vec<Type>, result: Type) -> Self {
        Self { has_this: true, ..Self::of_static(parameters, result) }
    }

    /// The values that a call pops, `this` included.
    pub fn argument_count(&self) -> usize {
        self.parameters.len() + usize::from(self.has_this)
    }

    pub fn returns_value(&self) -> bool {
        *self.result.unmodified() != Type::VOID
    }

    /// The result, then the parameters.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        std::iter::once(&self.result).chain(&self.parameters)
    }

    pub fn substitute(&self, generics: Generics<'_>) -> Signature {
        Signature {
            result: self.result.substitute(generics),
            parameters: self.parameters.iter().map(|parameter| parameter.substitute(generics)).collect(),
            ..*self
        }
    }
}
