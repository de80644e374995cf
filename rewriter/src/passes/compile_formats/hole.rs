//! How one specifier turns a value of a known type into text.

use super::template::{Count, Flags, Specifier, Text, text};
use crate::model::{Primitive, Program, Type};

/// The structs of `System`, besides the numbers, whose `ToString(format, null)` is what `String.Format` prints.
const FORMATTABLE: [&str; 7] = ["Decimal", "DateTime", "DateTimeOffset", "TimeSpan", "DateOnly", "TimeOnly", "Guid"];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Conversion {
    /// A string as it is. Null is empty.
    Verbatim,
    /// `%b`
    Truth,
    /// `%d`, `%u`, `%x`, `%X`, `%o` or `%B`, by its letter.
    Integer(char),
    /// A float or decimal, with the letter of its .NET format.
    Real(char),
    /// A struct of the base library, with its .NET format if it has one.
    Own(Text),
    /// `%O`
    Object,
    /// A hole of an interpolated string, with its .NET format.
    Interpolated(Text),
    /// `%A` of an integer, a truth value or a string.
    Literal,
    /// `%A`, by FSharp.Core.
    Structured,
}

/// A specifier, less all that does not change its text, so that equal holes share their code.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Hole {
    pub conversion: Conversion,
    pub flags: Flags,
    pub width: Count,
    pub precision: Count,
    /// The type of the value.
    pub carrier: Type,
}

impl Hole {
    pub fn new(program: &Program, specifier: &Specifier, value: &Type) -> Option<Self> {
        let Specifier { mut flags, mut width, mut precision, .. } = *specifier;
        let conversion = conversion(program, specifier, value)?;
        match conversion {
            Conversion::Real(_) => {}
            Conversion::Structured => flags = Flags { left: false, space: false, ..flags },
            _ if precision != Count::Absent => return None,
            Conversion::Literal => (flags, width) = Default::default(),
            Conversion::Integer(_) => flags.zeros &= !flags.left,
            _ => flags = Flags { left: flags.left, ..Flags::default() },
        }
        if specifier.letter == 'M' {
            (precision != Count::Star).then_some(())?;
            precision = Count::Absent;
        }
        Some(Self { conversion, flags, width, precision, carrier: value.clone() })
    }

    /// `%s`
    pub fn is_verbatim(&self) -> bool {
        self.conversion == Conversion::Verbatim && self.width == Count::Absent
    }

    /// The types of its stars, and of its value.
    pub fn parameters(&self) -> Vec<Type> {
        let stars = [self.width, self.precision].into_iter().filter(|&count| count == Count::Star);
        stars.map(|_| Type::INT32).chain([self.carrier.clone()]).collect()
    }

    /// The `%A` specifier that FSharp.Core is given for it.
    pub fn as_structured(&self) -> String {
        let count = |count, lead| match count {
            Count::Absent => String::new(),
            Count::Fixed(number) => format!("{lead}{number}"),
            Count::Star => format!("{lead}*"),
        };
        let zero = if self.flags.zeros { "0" } else { "" };
        format!("%{}{zero}{}{}A", self.prefix(), count(self.width, ""), count(self.precision, "."))
    }

    /// Whether a number is more than padded with spaces.
    pub fn minds_sign(&self) -> bool {
        !self.prefix().is_empty() || (self.flags.zeros && self.width != Count::Absent)
    }

    /// What goes before a number that is not negative.
    pub fn prefix(&self) -> &'static str {
        match self.flags {
            Flags { plus: true, .. } => "+",
            Flags { space: true, .. } => " ",
            _ => "",
        }
    }
}

fn conversion(program: &Program, specifier: &Specifier, value: &Type) -> Option<Conversion> {
    use Primitive::*;
    let primitive = if let Type::Primitive(primitive) = *value { Some(primitive) } else { None };
    let is_system = |wanted: &str| {
        value.name().is_some_and(|name| program.is_in_base_library(name) && program.is_named(name, "System", &[wanted]))
    };
    let is_native = matches!(primitive, Some(IntPtr | UIntPtr));
    let is_integer = matches!(primitive, Some(SByte | Byte | Int16 | UInt16 | Int32 | UInt32 | Int64 | UInt64));
    let is_real = matches!(primitive, Some(Single | Double)) || is_system("Decimal");
    let is_formattable = is_integer || is_real || FORMATTABLE.into_iter().any(is_system);
    let is_enum = value.defined().is_some_and(|id| program.extends_system(id, "Enum"));
    let is_leaf = is_integer || matches!(primitive, Some(Boolean | String));
    let format = &specifier.dotnet_format;
    Some(match (specifier.letter, primitive) {
        ('s' | 'P', Some(String)) => Conversion::Verbatim,
        ('b', Some(Boolean)) => Conversion::Truth,
        ('c', Some(Char)) | ('O' | 'P', Some(Char | Boolean)) => Conversion::Own(text("")),
        ('i', _) if is_integer || is_native => Conversion::Integer('d'),
        (letter @ ('d' | 'u' | 'x' | 'X' | 'o' | 'B'), _) if is_integer || is_native => Conversion::Integer(letter),
        (letter @ ('e' | 'E' | 'f' | 'F' | 'g' | 'G'), _) if is_real => Conversion::Real(letter),
        ('M', _) if is_system("Decimal") => Conversion::Real('M'),
        ('O' | 'P', _) if is_formattable => Conversion::Own(format.clone()),
        ('O', _) => Conversion::Object,
        ('P', _) if is_enum && format.is_empty() => Conversion::Object,
        ('P', _) => Conversion::Interpolated(format.clone()),
        ('A', _) if is_leaf && specifier.width != Count::Star && specifier.precision == Count::Absent => {
            Conversion::Literal
        }
        ('A', _) => Conversion::Structured,
        _ => return None,
    })
}
