//! How F#'s generic equality, order and hash take a type apart, where the type alone decides that.

use super::objects::is_tuple;
use crate::fsharp::core_name;
use crate::metadata::flags::{FieldFlags, TypeFlags};
use crate::model::{Availability, FieldRef, MethodRef, ModuleId, Primitive, Program, Type, TypeId, Types};

/// The framework's structs whose typed `Equals` and `CompareTo` are what the untyped ones call.
const FRAMEWORK_STRUCTS: &[&str] =
    &["Decimal", "DateTime", "DateTimeOffset", "TimeSpan", "Guid", "DateOnly", "TimeOnly", "Int128", "UInt128"];
/// A type that leads to more is left to FSharp.Core.
const MAX_PARTS: usize = 96;
/// Kinds of `CompilationMappingAttribute`.
const UNION: u8 = 1;
const RECORD: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Structure {
    Unit,
    /// Also `bool` and `char`.
    Integer(Primitive),
    Enum(Primitive),
    Float,
    Text,
    Framework,
    /// A class or a struct.
    Tuple,
    Option,
    /// `voption` or `Result`: by tag, the getter of the case's value and which type argument that has.
    Cases([Option<(&'static str, usize)>; 2]),
    List,
    Array,
    /// A record, union or struct whose members the compiler wrote.
    Declared {
        id: TypeId,
        is_record: bool,
    },
}

impl Structure {
    /// `None` if a value's own code or class may decide.
    pub fn of(program: &Program, subject: &Type) -> Option<Self> {
        use Primitive::*;
        match *subject {
            Type::Primitive(Object | Void | TypedReference) => return None,
            Type::Primitive(String) => return Some(Self::Text),
            Type::Primitive(Single | Double) => return Some(Self::Float),
            Type::Primitive(integer) => return Some(Self::Integer(integer)),
            Type::Vector(_) => return Some(Self::Array),
            _ => {}
        }
        let in_system = program.library_name(subject, "System").unwrap_or_default();
        let is_value_tuple = in_system.starts_with("ValueTuple`") && subject.arguments().len() < 8;
        match core_name(program, subject) {
            Some("Unit") => Some(Self::Unit),
            Some("FSharpOption`1") => Some(Self::Option),
            Some("FSharpList`1") => Some(Self::List),
            Some("FSharpValueOption`1") => Some(Self::Cases([None, Some(("get_Item", 0))])),
            Some("FSharpResult`2") => Some(Self::Cases([Some(("get_ResultValue", 0)), Some(("get_ErrorValue", 1))])),
            Some(_) => None,
            None if is_value_tuple || is_tuple(program, subject) => Some(Self::Tuple),
            None if FRAMEWORK_STRUCTS.contains(&in_system) => Some(Self::Framework),
            None if program.library_name(subject, "System.Numerics") == Some("BigInteger") => Some(Self::Framework),
            None => Self::of_definition(program, program.definition(subject)?),
        }
    }

    fn of_definition(program: &Program, id: TypeId) -> Option<Self> {
        if program.extends_system(id, "Enum") {
            let Type::Primitive(underlying) = instance_fields(program, id)?.first()?.declared_type else { return None };
            return Some(Self::Enum(underlying));
        }
        let mut mappings = program.attribute_values(id.module, id.token(), "CompilationMappingAttribute");
        let kind = mappings.next()?.get(2)? & 0x1f;
        let is_closed = kind == UNION || program.type_flags(id).contains(TypeFlags::SEALED);
        let mut members = program.methods(id).filter(|&it| program.method_name(it) == "GetHashCode").peekable();
        let is_generated = members.peek().is_some()
            && members.all(|it| program.has_attribute(id.module, it.token(), "CompilerGeneratedAttribute"));
        let has_own_order = program.has_attribute(id.module, id.token(), "CustomComparisonAttribute");
        (is_closed && is_generated && !has_own_order).then_some(Self::Declared { id, is_record: kind == RECORD })
    }
}

/// The types directly inside a tuple, an array or one of FSharp.Core's types.
pub(crate) fn items(subject: &Type) -> &[Type] {
    if let Type::Vector(item) = subject { std::slice::from_ref(item) } else { subject.arguments() }
}

fn instance_fields(program: &Program, class: TypeId) -> Option<Vec<&FieldRef>> {
    let fields = program.fields(class).filter(|&it| !program.field_flags(it).contains(FieldFlags::STATIC));
    fields.map(|id| program.field(id).ok().map(|field| &**field)).collect()
}

/// In the order that they are compared.
pub(crate) fn fields_of_record(program: &Program, record: &Type) -> Option<Vec<FieldRef>> {
    Some(instance_fields(program, record.defined()?)?.into_iter().map(|it| it.with_owner(record.clone())).collect())
}

/// A member that the compiler generates, by its parameters: `subject` itself or `obj`, and then perhaps a comparer.
pub(crate) fn member(program: &Program, subject: &Type, name: &str, takes: &[Type]) -> Option<MethodRef> {
    let named = program.methods(subject.defined()?).filter(|&id| program.method_name(id) == name);
    let mut found =
        named.filter_map(|id| Some(program.method(id).ok()?.with_generics(subject.clone(), Types::default())));
    found.find(|it| it.signature.has_this && it.instantiated().parameters == takes)
}

/// All that comparing a value of some type can come to.
#[derive(Default)]
pub(crate) struct Reach {
    pub has_floats: bool,
    /// It has a list or an array, or is recursive.
    pub is_unbounded: bool,
    pub is_recursive: bool,
    /// Another assembly that it has a type of, whose fields may be others when it runs.
    pub unread: Option<ModuleId>,
    pub declared: Vec<TypeId>,
    parts: usize,
}

impl Reach {
    /// `None` if some part has no known structure.
    pub fn of(program: &Program, subject: &Type) -> Option<Self> {
        let mut reach = Self::default();
        reach.visit(program, subject, &mut Vec::new())?;
        reach.is_unbounded |= reach.is_recursive;
        Some(reach)
    }

    /// Whether NaN may make `=` differ from `Equals`, and `<` from `compare`.
    pub fn may_meet_nan(&self) -> bool {
        self.has_floats || self.unread.is_some()
    }

    fn visit(&mut self, program: &Program, subject: &Type, around: &mut Vec<Type>) -> Option<()> {
        self.parts = Some(self.parts + 1).filter(|&parts| parts <= MAX_PARTS && !subject.is_larger_than(MAX_PARTS))?;
        let structure = Structure::of(program, subject)?;
        self.has_floats |= structure == Structure::Float;
        self.is_unbounded |= matches!(structure, Structure::List | Structure::Array);
        let Structure::Declared { id, .. } = structure else {
            return items(subject).iter().try_for_each(|item| self.visit(program, item, around));
        };
        if around.contains(subject) {
            self.is_recursive = true;
            return Some(());
        }
        if program.availability(id.module) != Availability::Reliable {
            self.unread = Some(id.module);
            return subject.arguments().iter().try_for_each(|item| self.visit(program, item, around));
        }
        self.declared.push(id);
        around.push(subject.clone());
        for class in std::iter::once(id).chain(program.cases_of_union(id)) {
            for field in instance_fields(program, class)? {
                self.visit(program, &field.with_owner(subject.clone()).field_type(), around)?;
            }
        }
        around.pop();
        Some(())
    }
}
