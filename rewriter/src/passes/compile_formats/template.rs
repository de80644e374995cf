//! Reads a format string as FSharp.Core does at run time. What it would read in another way in some version or culture,
//! or not at all, is not read here.

use std::sync::Arc;

/// UTF-16, which need not be well formed.
pub(super) type Text = Arc<[u16]>;

/// A width or precision above this is left to FSharp.Core, whose arithmetic on it wraps.
const MAX_COUNT: i32 = 1_000_000;

pub(super) fn text(of: &str) -> Text {
    of.encode_utf16().collect()
}

/// A width or a precision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(super) enum Count {
    #[default]
    Absent,
    Fixed(i32),
    /// An argument gives it.
    Star,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(super) struct Flags {
    pub left: bool,
    pub zeros: bool,
    pub plus: bool,
    pub space: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Specifier {
    pub flags: Flags,
    pub width: Count,
    pub precision: Count,
    /// `P` is a hole of an interpolated string that has no `%` specifier.
    pub letter: char,
    /// What follows the colon in such a hole.
    pub dotnet_format: Text,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Part {
    /// Never empty, and never beside another.
    Literal(Text),
    Specifier(Specifier),
}

impl Part {
    pub fn argument_count(&self) -> usize {
        let Part::Specifier(Specifier { width, precision, letter, .. }) = self else { return 0 };
        [true, *letter == 'a', *width == Count::Star, *precision == Count::Star].into_iter().filter(|&it| it).count()
    }
}

pub(super) fn parse(format: &[u16]) -> Option<Vec<Part>> {
    let mut reader = Reader(format);
    let (mut parts, mut literal) = (Vec::new(), Vec::new());
    while let Some(unit) = reader.next() {
        if unit != u16::from(b'%') {
            literal.push(unit);
            continue;
        }
        let specifier = reader.specifier()?;
        if specifier.letter != '%' {
            parts.extend((!literal.is_empty()).then(|| Part::Literal(literal.drain(..).collect())));
            parts.push(Part::Specifier(specifier));
        } else if specifier.width == Count::Star || specifier.precision == Count::Star {
            return None;
        } else {
            literal.push(unit);
        }
    }
    parts.extend((!literal.is_empty()).then(|| Part::Literal(literal.into())));
    Some(parts)
}

struct Reader<'a>(&'a [u16]);

impl Reader<'_> {
    fn next(&mut self) -> Option<u16> {
        self.0.split_off_first().copied()
    }

    fn skip(&mut self, wanted: &str) -> bool {
        let found = self.0.iter().copied().take(wanted.len()).eq(wanted.encode_utf16());
        self.0 = &self.0[if found { wanted.len() } else { 0 }..];
        found
    }

    fn specifier(&mut self) -> Option<Specifier> {
        let mut flags = Flags::default();
        loop {
            match () {
                _ if self.skip("-") => flags.left = true,
                _ if self.skip("0") => flags.zeros = true,
                _ if self.skip("+") => flags.plus = true,
                _ if self.skip(" ") => flags.space = true,
                _ => break,
            }
        }
        let width = self.count()?;
        let precision =
            if self.skip(".") { self.count().filter(|&count| count != Count::Absent)? } else { Count::Absent };
        let letter = char::from(u8::try_from(self.next()?).ok()?);
        let mut dotnet_format = Text::default();
        if letter == 'P' {
            dotnet_format = self.dotnet_format()?;
        } else if letter != '%' && self.skip("%P") {
            // The compiler writes `%d{x}` as `%d%P()`.
            self.skip("()");
        }
        Some(Specifier { flags, width, precision, letter, dotnet_format })
    }

    fn count(&mut self) -> Option<Count> {
        if self.skip("*") {
            return Some(Count::Star);
        }
        let mut number = None;
        while let Some(digit) = self.0.first().and_then(|&unit| char::from_u32(unit.into())?.to_digit(10)) {
            number = Some(Some(number.unwrap_or(0) * 10 + digit as i32).filter(|&number| number <= MAX_COUNT)?);
            self.next();
        }
        Some(number.map_or(Count::Absent, Count::Fixed))
    }

    /// Before version 10 the `)` is searched for by the culture's rules, under which a neighbour can hide it.
    fn dotnet_format(&mut self) -> Option<Text> {
        self.skip("(").then_some(())?;
        let (inside, rest) = self.0.split_at(self.0.iter().position(|&unit| unit == u16::from(b')'))?);
        self.0 = &rest[1..];
        let has_brace = inside.iter().any(|&unit| unit == u16::from(b'{') || unit == u16::from(b'}'));
        (!has_brace && inside.iter().chain(self.0.first()).all(|&unit| stands_alone(unit))).then(|| inside.into())
    }
}

/// Common characters that neither join the one before them, nor are skipped or taken for `)` in a comparison.
fn stands_alone(unit: u16) -> bool {
    matches!(
        unit,
        0x09..=0x0d | 0x1b | 0x20..=0x7e | 0xa0..=0xac | 0xae..=0x24f // Latin
            | 0x391..=0x3ff | 0x400..=0x482 // Greek and Cyrillic
            | 0x2010..=0x2027 | 0x2030..=0x205e | 0x20a0..=0x20bf | 0x2100..=0x23ff | 0x2500..=0x2767 // signs
            | 0x3000..=0x3011 | 0x3041..=0x3096 | 0x30a1..=0x30fa | 0x4e00..=0x9fff | 0xac00..=0xd7a3 // CJK
            | 0xff01 | 0xff08 | 0xff0c | 0xff1a | 0xff1b | 0xff1f
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Literals in brackets, and each specifier's letter with its .NET format.
    fn outline(format: &str) -> Option<String> {
        let show = |part: &Part| match part {
            Part::Literal(literal) => format!("[{}]", String::from_utf16_lossy(literal)),
            Part::Specifier(found) => format!("{}{}", found.letter, String::from_utf16_lossy(&found.dotnet_format)),
        };
        Some(parse(&text(format))?.iter().map(show).collect())
    }

    #[test]
    fn literals_and_specifiers_alternate() {
        assert_eq!(outline("").as_deref(), Some(""));
        assert_eq!(outline("a%d%s 100%% %5%").as_deref(), Some("[a]ds[ 100% %]"));
        assert_eq!(outline("%d%P() %-5P(N2)%P()%%P()").as_deref(), Some("d[ ]PN2P[%P()]"));
    }

    #[test]
    fn flags_come_in_any_order_before_the_width() {
        let flags = Flags { left: true, zeros: true, plus: true, space: false };
        let expected =
            Specifier { flags, width: Count::Fixed(10), precision: Count::Star, letter: 'f', dotnet_format: text("") };
        assert_eq!(parse(&text("%0+-010.*f")), Some(vec![Part::Specifier(expected)]));
    }

    #[test]
    fn what_is_broken_or_read_in_several_ways_is_not_read() {
        for format in ["%", "%5", "%.f", "%*%", "%99999999999d", "%\u{665}d", "%P", "%P(N2", "%P({)", "%P()\u{301}"] {
            assert_eq!(outline(format), None, "{format}");
        }
    }
}
