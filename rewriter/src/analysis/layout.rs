//! How large a value is on a 64-bit runtime, and which of its parts are floating point.

use crate::metadata::flags::{FieldFlags, TypeFlags};
use crate::model::{Availability, Generics, Primitive, Program, Type, TypeName};

pub(crate) const WORD: u32 = 8;
/// A struct with more scalar parts than this, or nested more deeply, has no known layout.
const MAX_PARTS: usize = 256;
const MAX_DEPTH: u32 = 12;

/// Structs of the base class library whose layout is the same on every runtime: reference assemblies do not give it.
/// The flag says whether one holds a reference.
const WELL_KNOWN: &[(&str, &str, &[u32], bool)] = &[
    ("System", "DateTime", &[8], false),
    ("System", "TimeSpan", &[8], false),
    ("System", "Decimal", &[4, 4, 8], false),
    ("System", "Guid", &[4, 4, 4, 4], false),
    ("System", "DateTimeOffset", &[8, 8], false),
    ("System", "Span`1", &[8, 4], true),
    ("System", "ReadOnlySpan`1", &[8, 4], true),
    ("System", "Memory`1", &[8, 4, 4], true),
    ("System", "ReadOnlyMemory`1", &[8, 4, 4], true),
    ("System", "ArraySegment`1", &[8, 4, 4], true),
    ("System.Threading", "CancellationToken", &[8], true),
    ("System.Collections.Immutable", "ImmutableArray`1", &[8], true),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Part {
    pub offset: u32,
    pub size: u32,
    pub is_float: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub size: u32,
    /// The scalars in it, in order.
    pub parts: Vec<Part>,
    pub may_hold_reference: bool,
}

impl Layout {
    /// `None` for a struct whose fields are not known. A generic parameter counts as one word, as it most often is.
    ///
    /// Layouts guide cost alone: a wrong one makes a call slower or faster, never incorrect.
    pub fn of(program: &Program, value: &Type) -> Option<Self> {
        Self::nested(program, value, 0, &mut MAX_PARTS.clone())
    }

    pub fn scalar(size: u32, is_float: bool) -> Self {
        Self { size, parts: vec![Part { offset: 0, size, is_float }], may_hold_reference: false }
    }

    fn nested(program: &Program, value: &Type, depth: u32, budget: &mut usize) -> Option<Self> {
        use Primitive::*;
        *budget = budget.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let (name, arguments) = match value.unmodified() {
            Type::Primitive(Void) => return Some(Self::default()),
            Type::Primitive(Boolean | SByte | Byte) => return Some(Self::scalar(1, false)),
            Type::Primitive(Char | Int16 | UInt16) => return Some(Self::scalar(2, false)),
            Type::Primitive(Int32 | UInt32) => return Some(Self::scalar(4, false)),
            Type::Primitive(Single) => return Some(Self::scalar(4, true)),
            Type::Primitive(Int64 | UInt64 | IntPtr | UIntPtr) | Type::Pointer(_) | Type::FunctionPointer(_) => {
                return Some(Self::scalar(WORD, false));
            }
            Type::Primitive(Double) => return Some(Self::scalar(8, true)),
            Type::Primitive(TypedReference) => return None,
            named @ Type::Named { name, arguments, .. } if named.is_reference() != Some(true) => (name, arguments),
            _ => return Some(Self { may_hold_reference: true, ..Self::scalar(WORD, false) }),
        };
        let fields: Vec<Type> = match name {
            TypeName::Defined(id) => {
                let is_readable = program.availability(id.module) != Availability::BaseLibrary
                    && !program.is_reference_assembly(id.module);
                if !is_readable
                    || program.type_flags(*id).contains(TypeFlags::EXPLICIT_LAYOUT)
                    || value.is_larger_than(MAX_PARTS)
                {
                    return None;
                }
                let instance =
                    program.fields(*id).filter(|&field| !program.field_flags(field).contains(FieldFlags::STATIC));
                let typed =
                    |field| Some(program.field(field).ok()?.declared_type.substitute(Generics::of_type(arguments)));
                instance.take(MAX_PARTS + 1).map(typed).collect::<Option<_>>()?
            }
            TypeName::External(external) => match (external.namespace.as_str(), external.path.as_slice()) {
                _ if !external.in_base_library => return None,
                ("System", [name]) if name.starts_with("ValueTuple") => arguments.to_vec(),
                ("System", [name]) if name == "Nullable`1" => {
                    vec![Type::Primitive(Boolean), arguments.first()?.clone()]
                }
                ("System.Collections.Generic", [name]) if name == "KeyValuePair`2" => arguments.to_vec(),
                ("System.Collections.Generic", [list, _]) if list == "List`1" => {
                    vec![Type::OBJECT, Type::INT32, Type::INT32, arguments.first()?.clone()]
                }
                (namespace, [name]) => {
                    let &(.., sizes, may_hold_reference) =
                        WELL_KNOWN.iter().find(|known| (known.0, known.1) == (namespace, name))?;
                    let parts = sizes.iter().map(|&size| Self::scalar(size, false));
                    return Some(Self { may_hold_reference, ..Self::in_sequence(parts) });
                }
                _ => return None,
            },
        };
        let fields: Option<Vec<Self>> =
            fields.iter().map(|field| Self::nested(program, field, depth + 1, budget)).collect();
        let mut layout = Self::in_sequence(fields?);
        let declared = value.defined().and_then(|id| program.declared_size(id)).unwrap_or(0);
        layout.size = layout.size.max(declared.min(1 << 20)).max(1);
        Some(layout)
    }

    fn alignment(&self) -> u32 {
        self.parts.iter().map(|part| part.size).max().unwrap_or(1)
    }

    fn in_sequence(fields: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for field in fields {
            let start = whole.size.next_multiple_of(field.alignment());
            whole.parts.extend(field.parts.iter().map(|part| Part { offset: start + part.offset, ..*part }));
            whole.size = start + field.size;
            whole.may_hold_reference |= field.may_hold_reference;
        }
        whole.size = whole.size.next_multiple_of(whole.alignment());
        whole
    }
}
