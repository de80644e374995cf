//! Adds an import to an MSBuild file, or takes it out, and leaves every other byte as it was.
//!
//! The markup and all that we add are ASCII, so the text is never decoded: only the width of its units matters.

use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};
use quick_xml::Reader;
use quick_xml::events::Event;

/// The space records that the file had `<Project />`, so that undoing can bring that back.
const ADDED_END_TAG: &str = "</Project >";

pub(super) struct ProjectFile<'a> {
    bytes: &'a [u8],
    units: Units,
    /// One ASCII character for each unit. The ranges below are in it.
    text: String,
    root: Range<usize>,
    imports: Vec<Import>,
}

/// An `Import` element's `Project` attribute, and its place.
type Import = (String, Range<usize>);

impl<'a> ProjectFile<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let text = as_ascii(bytes);
        let mut reader = Reader::from_str(&text);
        let (root, imports) = outline(&mut reader).map_err(|error| {
            let line = text.bytes().take(reader.buffer_position() as usize).filter(|&byte| byte == b'\n').count() + 1;
            anyhow!("line {line}: {error}")
        })?;
        Ok(Self { bytes, units: Units::of(bytes), root, imports, text })
    }

    /// Whether it imports a file of this name, from any folder.
    pub(super) fn imports(&self, name: &str) -> bool {
        self.imports.iter().any(|(path, _)| path.rsplit(['/', '\\', ')']).next() == Some(name))
    }

    /// Whether it hands on to the Directory.Build.targets above it, in one of the usual ways.
    pub(super) fn imports_ancestor(&self) -> bool {
        self.imports.iter().any(|(path, _)| path.contains(super::HOOK_NAME) && path.contains(".."))
    }

    /// The import goes last.
    pub(super) fn with_import(&self, path: &str, condition: &str) -> Vec<u8> {
        let import = format!(r#"<Import Project="{path}" Condition="{condition}" />"#);
        let end = self.root.end;
        if self.text[..end].ends_with("/>") {
            return self.splice(end - 2..end, &format!(">{import}{ADDED_END_TAG}"));
        }
        let end_tag = self.text[..end].rfind('<').unwrap_or_default();
        let Some(line) = self.start_of_line(end_tag) else { return self.splice(end_tag..end_tag, &import) };
        let newline = if self.text[..line].ends_with("\r\n") { "\r\n" } else { &self.text[line - 1..line] };
        let first_child = self.text[self.root.clone()].lines().skip(1).find(|line| line.trim().starts_with('<'));
        let indent = first_child.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
        self.splice(line..line, &format!("{}{import}{newline}", if indent.is_empty() { "  " } else { indent }))
    }

    /// `None` if there is no such import.
    pub(super) fn without_import(&self, path: &str) -> Option<Vec<u8>> {
        let Range { start, end } = self.imports.iter().find(|(found, _)| found == path)?.1;
        let before = &self.text[self.root.start..start];
        let is_only_content = before.ends_with('>') && before.rfind('<') == Some(0);
        if is_only_content && self.text[end..].starts_with(ADDED_END_TAG) {
            return Some(self.splice(start - 1..end + ADDED_END_TAG.len(), "/>"));
        }
        let newline = ["\r\n", "\n", "\r"].into_iter().find(|newline| self.text[end..].starts_with(newline));
        let whole_line = self.start_of_line(start).zip(newline).map(|(line, newline)| line..end + newline.len());
        Some(self.splice(whole_line.unwrap_or(start..end), ""))
    }

    /// `None` unless only blanks come before `position` on its line.
    fn start_of_line(&self, position: usize) -> Option<usize> {
        let before = self.text[..position].trim_end_matches([' ', '\t']);
        before.ends_with(['\r', '\n']).then_some(before.len())
    }

    fn splice(&self, range: Range<usize>, ascii: &str) -> Vec<u8> {
        let offset = |position| self.units.mark + position * self.units.width;
        let added: Vec<u8> = ascii.bytes().flat_map(|byte| self.units.encode(byte)).collect();
        [&self.bytes[..offset(range.start)], &added, &self.bytes[offset(range.end)..]].concat()
    }
}

/// The place of the root element, and the imports in it.
fn outline(reader: &mut Reader<&[u8]>) -> Result<(Range<usize>, Vec<Import>)> {
    let (mut open, mut imports) = (Vec::new(), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event()?;
        if let Event::Start(tag) | Event::Empty(tag) = &event {
            ensure!(!open.is_empty() || tag.name().0 == b"Project", "the root element is not <Project>");
            let path = tag.try_get_attribute("Project")?.filter(|_| tag.name().0 == b"Import");
            open.push((start, path.map(|path| String::from_utf8_lossy(&path.value).into_owned())));
        }
        match event {
            Event::End(_) | Event::Empty(_) => {
                let Some((start, path)) = open.pop() else { bail!("an end tag has no start") };
                let place = start..reader.buffer_position() as usize;
                if open.is_empty() {
                    return Ok((place, imports));
                }
                imports.extend(path.map(|path| (path, place)));
            }
            Event::Eof => bail!("the file ends before </Project>"),
            _ => {}
        }
    }
}

/// The text without its byte order mark, with `_` for each unit that is not ASCII.
pub(super) fn as_ascii(bytes: &[u8]) -> String {
    let units = Units::of(bytes);
    bytes[units.mark..].chunks_exact(units.width).map(|unit| units.decode(unit)).collect()
}

#[derive(Clone, Copy)]
struct Units {
    /// The length of the byte order mark.
    mark: usize,
    width: usize,
    /// Where in a unit its lowest byte is.
    low: usize,
}

impl Units {
    fn of(bytes: &[u8]) -> Self {
        let (mark, width, low) = match bytes {
            [0xef, 0xbb, 0xbf, ..] => (3, 1, 0),
            [0xff, 0xfe, 0, 0, ..] => (4, 4, 0),
            [0, 0, 0xfe, 0xff, ..] => (4, 4, 3),
            [0xff, 0xfe, ..] => (2, 2, 0),
            [0xfe, 0xff, ..] => (2, 2, 1),
            [_, 0, ..] => (0, 2, 0),
            [0, _, ..] => (0, 2, 1),
            _ => (0, 1, 0),
        };
        Self { mark, width, low }
    }

    fn encode(self, ascii: u8) -> impl Iterator<Item = u8> {
        (0..self.width).map(move |place| if place == self.low { ascii } else { 0 })
    }

    fn decode(self, unit: &[u8]) -> char {
        let low = unit[self.low];
        if low.is_ascii() && self.encode(low).eq(unit.iter().copied()) { low.into() } else { '_' }
    }
}
