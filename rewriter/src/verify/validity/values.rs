//! The values of the evaluation stack (III.1.1), and which can stand where a type is expected.

use std::rc::Rc;

use crate::metadata::flags::{FieldFlags, TypeFlags};
use crate::model::{Generics, Primitive, Program, Storage, Type, TypeId};

/// Past this many classes from different paths, a value is just some object.
const MAX_ALTERNATIVES: usize = 4;

/// Structs of the base class library that programs often hold. Without its metadata, any other may be an enum.
const SYSTEM_STRUCTS: [&str; 6] = ["Decimal", "DateTime", "DateTimeOffset", "TimeSpan", "Guid", "RuntimeTypeHandle"];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Int32,
    Int64,
    Native,
    Float,
    Null,
    /// A reference to an instance of this class, or to a box of this struct.
    Object(Type),
    /// What paths that meet have brought.
    OneOf(Rc<[Type]>),
    AnyObject,
    Address {
        to: Option<Type>,
        /// It points into a local or an argument.
        in_frame: bool,
    },
    /// Or the value of a generic parameter.
    Struct(Type),
    /// Metadata is missing, or a fault was reported already.
    Any,
}

impl Value {
    pub fn address(to: &Type, in_frame: bool) -> Self {
        Value::Address { to: Some(to.unmodified().clone()), in_frame }
    }

    pub fn is_in_frame(&self) -> bool {
        matches!(self, Value::Address { in_frame: true, .. })
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Value::Null | Value::Object(_) | Value::OneOf(_) | Value::AnyObject)
    }

    fn classes(&self) -> &[Type] {
        match self {
            Value::Object(class) => std::slice::from_ref(class),
            Value::OneOf(classes) => classes,
            _ => &[],
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Typing<'a>(pub &'a Program);

impl Typing<'_> {
    /// What loading a value of this type pushes.
    pub fn value_of(self, loaded: &Type) -> Value {
        match loaded.unmodified() {
            whole @ Type::Primitive(primitive) => primitive_value(*primitive, whole),
            Type::ByRef(inner) => Value::address(inner, false),
            Type::Pointer(_) | Type::FunctionPointer(_) => Value::Native,
            Type::Named { storage: Storage::Unknown, .. } => Value::Any,
            whole @ Type::Named { storage: Storage::Value, .. } => {
                whole.defined().and_then(|id| self.underlying(id)).unwrap_or_else(|| Value::Struct(whole.clone()))
            }
            whole @ (Type::TypeParameter(_) | Type::MethodParameter(_)) => Value::Struct(whole.clone()),
            class => Value::Object(class.clone()),
        }
    }

    pub fn instantiated(self, declared: &Type, generics: Generics<'_>) -> Value {
        match declared {
            Type::Primitive(primitive) => primitive_value(*primitive, declared),
            _ if declared.is_open() => self.value_of(&declared.substitute(generics)),
            _ => self.value_of(declared),
        }
    }

    /// The integer behind an enum.
    fn underlying(self, id: TypeId) -> Option<Value> {
        let program = self.0;
        let mut fields = program.extends_system(id, "Enum").then(|| program.fields(id))?;
        let field = fields.find(|&field| !program.field_flags(field).contains(FieldFlags::STATIC))?;
        match &program.field(field).ok()?.declared_type {
            whole @ Type::Primitive(primitive) => Some(primitive_value(*primitive, whole)),
            _ => None,
        }
    }

    pub fn may_be_enum(self, value: &Value) -> bool {
        let Value::Struct(whole @ Type::Named { name, arguments, .. }) = value else { return false };
        match self.0.definition(whole) {
            Some(id) => self.0.extends_system(id, "Enum"),
            None => {
                arguments.is_empty() && !SYSTEM_STRUCTS.iter().any(|known| self.0.is_named(name, "System", &[known]))
            }
        }
    }

    /// Like [`Self::fits`], without building the expected type when the value has just that type.
    #[inline]
    pub fn fits_declared(self, value: &Value, declared: &Type, generics: Generics<'_>) -> bool {
        match value {
            Value::Object(actual) | Value::Struct(actual) if is_instance(declared, generics, actual) => {
                // A box has the type of its content.
                matches!(value, Value::Struct(_)) || actual.is_reference() != Some(false)
            }
            _ => self.fits(value, &self.instantiated(declared, generics)),
        }
    }

    /// False only if `value` surely cannot stand where `expected` is wanted.
    pub fn fits(self, value: &Value, expected: &Value) -> bool {
        use Value::*;
        match (value, expected) {
            (Any, _) | (_, Any) | (Int32 | Native, Int32 | Native) | (Int64, Int64) | (Float, Float) => true,
            (Native, Address { .. }) | (Address { .. }, Native) => true,
            (Address { to: Some(a), .. }, Address { to: Some(b), .. }) => {
                a == b || self.fits(&self.pointee(a), &self.pointee(b))
            }
            (Address { .. }, Address { .. }) => true,
            (Struct(a), Struct(b)) => a == b || self.may_be_enum(value) && self.may_be_enum(expected),
            (other @ Struct(_), Int32 | Int64 | Native) | (Int32 | Int64, other @ Struct(_)) => self.may_be_enum(other),
            (_, Object(class)) => value.is_object() && value.classes().iter().all(|actual| self.may_be(actual, class)),
            _ => value.is_object() && expected.is_object(),
        }
    }

    fn pointee(self, target: &Type) -> Value {
        if matches!(target, Type::ByRef(_)) { Value::Any } else { self.value_of(target) }
    }

    /// Whether an object that is known to be an `actual` can be a `wanted` too. A missing cast is no proof of a fault.
    pub fn may_be(self, actual: &Type, wanted: &Type) -> bool {
        let program = self.0;
        match (actual, wanted) {
            _ if *wanted == Type::OBJECT || *actual == Type::OBJECT || actual == wanted => return true,
            (Type::Vector(a), Type::Vector(b)) | (Type::Array(a, _), Type::Array(b, _)) => {
                return may_be_bounded(a, b) || self.fits(&self.pointee(a), &self.pointee(b));
            }
            (Type::Named { .. }, Type::Named { .. }) => {}
            // Strings, arrays and boxed numbers have only the base class library above them.
            (named @ Type::Named { .. }, _) | (_, named @ Type::Named { .. }) => {
                return named.defined().is_none_or(|id| program.extends_system(id, "Enum"));
            }
            (Type::Primitive(_), Type::Primitive(_)) => {
                return self.fits(&self.value_of(actual), &self.value_of(wanted))
                    && actual.is_reference() == wanted.is_reference();
            }
            _ => return false,
        }
        if let Some(base) = program.self_and_bases(actual).find(|base| base.name() == wanted.name()) {
            return self.may_vary(&base, wanted);
        }
        if let Some(base) = program.self_and_bases(wanted).find(|base| base.name() == actual.name()) {
            return self.may_vary(actual, &base);
        }
        let is_known_class = |class: &Type| {
            program.definition(class).is_some_and(|id| !program.type_flags(id).contains(TypeFlags::INTERFACE))
                && program.self_and_bases(class).any(|base| base == Type::OBJECT)
        };
        match (is_known_class(actual), is_known_class(wanted)) {
            (true, true) => false,
            (true, false) => self.may_implement(actual),
            (false, true) => self.may_implement(wanted),
            (false, false) => true,
        }
    }

    /// Whether an instance of a class whose bases are all known can have any interface.
    fn may_implement(self, class: &Type) -> bool {
        let program = self.0;
        program.definition(class).is_none_or(|id| !program.type_flags(id).contains(TypeFlags::SEALED))
            || program
                .self_and_bases(class)
                .filter_map(|base| program.definition(&base))
                .any(|id| program.interfaces(id).next().is_some())
    }

    /// Whether two instances of one generic type can be the same but for variance.
    fn may_vary(self, actual: &Type, wanted: &Type) -> bool {
        let (program, given, asked) = (self.0, actual.arguments(), wanted.arguments());
        if given == asked {
            return true;
        }
        let is_invariant = |id| {
            !program.type_flags(id).contains(TypeFlags::INTERFACE) && !program.extends_system(id, "MulticastDelegate")
        };
        let may_convert = |(a, b): (&Type, &Type)| {
            a == b
                || may_be_bounded(a, b)
                || a.is_reference() == Some(true) && b.is_reference() == Some(true) && self.may_be(a, b)
        };
        !program.definition(wanted).is_some_and(is_invariant)
            && given.len() == asked.len()
            && given.iter().zip(asked).all(may_convert)
    }

    /// The value where two paths meet, if they can.
    pub fn merge(self, old: &Value, new: &Value) -> Option<Value> {
        use Value::*;
        Some(match (old, new) {
            _ if old == new => old.clone(),
            (Any, _) | (_, Any) => Any,
            (Int32 | Native, Int32 | Native) => Native,
            (Address { to: a, in_frame: this }, Address { to: b, in_frame: that }) => {
                Address { to: a.clone().filter(|_| a == b), in_frame: *this || *that }
            }
            _ if !old.is_object() || !new.is_object() => return self.fits(old, new).then_some(Any),
            (Null, other) | (other, Null) => other.clone(),
            (AnyObject, _) | (_, AnyObject) => AnyObject,
            _ => {
                let mut classes = old.classes().to_vec();
                classes.extend(new.classes().iter().filter(|class| !old.classes().contains(class)).cloned());
                if classes.len() > MAX_ALTERNATIVES { AnyObject } else { OneOf(classes.into()) }
            }
        })
    }

    pub fn show(self, value: &Value) -> String {
        let word = match value {
            Value::Object(class) if class.is_reference() == Some(false) => {
                return format!("a boxed {}", self.0.show_type(class));
            }
            Value::Object(whole) | Value::Struct(whole) => return self.0.show_type(whole),
            Value::OneOf(classes) => return format!("one of {}", self.0.show_types(classes)),
            Value::Address { to: Some(target), .. } => return format!("{}&", self.0.show_type(target)),
            Value::Address { to: None, .. } => "an address",
            Value::Int32 => "int32",
            Value::Int64 => "int64",
            Value::Native => "native int",
            Value::Float => "a float",
            Value::Null => "null",
            Value::AnyObject => "an object",
            Value::Any => "a value",
        };
        word.to_owned()
    }
}

/// A generic parameter that is constrained to be a class varies as that class does.
fn may_be_bounded(one: &Type, other: &Type) -> bool {
    let is_parameter = |part: &Type| matches!(part, Type::TypeParameter(_) | Type::MethodParameter(_));
    is_parameter(one) && other.is_reference() == Some(true) || is_parameter(other) && one.is_reference() == Some(true)
}

fn primitive_value(primitive: Primitive, whole: &Type) -> Value {
    use Primitive::*;
    match primitive {
        Boolean | Char | SByte | Byte | Int16 | UInt16 | Int32 | UInt32 => Value::Int32,
        Int64 | UInt64 => Value::Int64,
        IntPtr | UIntPtr => Value::Native,
        Single | Double => Value::Float,
        String | Object => Value::Object(whole.clone()),
        TypedReference => Value::Struct(whole.clone()),
        Void => Value::Any,
    }
}

/// Whether `declared`, with `generics` filled in, is `actual`. It may miss an equality, but never invents one.
fn is_instance(declared: &Type, generics: Generics<'_>, actual: &Type) -> bool {
    match (declared, actual) {
        (Type::TypeParameter(index), _) => generics.of_type.get(*index as usize).unwrap_or(declared) == actual,
        (Type::MethodParameter(index), _) => generics.of_method.get(*index as usize).unwrap_or(declared) == actual,
        (Type::Named { name, arguments, .. }, Type::Named { name: other, arguments: given, .. }) => {
            name == other
                && arguments.len() == given.len()
                && arguments.iter().zip(given.iter()).all(|(declared, actual)| is_instance(declared, generics, actual))
        }
        (Type::Vector(declared), Type::Vector(actual)) => is_instance(declared, generics, actual),
        (Type::Primitive(declared), Type::Primitive(actual)) => declared == actual,
        _ => false,
    }
}
