//! The record of a weave, kept in a debug directory entry. docs/assemblies.md gives the format.

use super::{DebugEntry, Image};
use crate::error::{Error, Result};
use crate::{Pass, Reliance};

const MAGIC: &[u8; 4] = b"ILWV";
const FORMAT_VERSION: u8 = 1;
const METHOD_DEF: u32 = 0x0600_0000;

/// Each origin gets its own copy of a name, so a long one would multiply the size of a damaged marker.
const MAX_NAME: usize = 260;

/// How an assembly was woven.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Marker {
    pub tool_version: String,
    /// The options that decide the output, in canonical form.
    pub options: String,
    pub original_mvid: [u8; 16],
    pub relied_on: Vec<Reliance>,
    pub edits: Vec<EditRecord>,
}

/// One pass changed or made one method.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EditRecord {
    pub pass: Pass,
    /// The MethodDef token in the output.
    pub method: u32,
    /// The methods whose code it now holds.
    pub origins: Vec<MethodOrigin>,
}

/// A method that code was taken from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MethodOrigin {
    /// `None` for this assembly.
    pub assembly: Option<String>,
    pub token: u32,
}

impl Image {
    /// The marker, if the image is woven.
    pub fn marker(&self) -> Result<Option<Marker>> {
        let entries = self.debug_entries()?;
        entries.iter().find(|entry| entry.is_marker()).map(|entry| Marker::decode(&entry.data)).transpose()
    }

    /// The MVID from before weaving, if the image is woven. It has the same place in every version of the format.
    pub fn original_mvid(&self) -> Result<Option<[u8; 16]>> {
        let entries = self.debug_entries()?;
        let mvid = |entry: &DebugEntry<'_>| entry.data[MAGIC.len()..].first_chunk().copied().ok_or_else(damaged);
        entries.iter().find(|entry| entry.is_marker()).map(mvid).transpose()
    }
}

impl DebugEntry<'_> {
    pub fn is_marker(&self) -> bool {
        self.kind == Self::UNKNOWN && self.data.starts_with(MAGIC)
    }
}

impl Marker {
    pub fn to_entry(&self) -> DebugEntry<'static> {
        let mut passes: Vec<Pass> = self.edits.iter().map(|edit| edit.pass).collect();
        passes.sort_unstable();
        passes.dedup();
        let origins = self.edits.iter().flat_map(|edit| &edit.origins);
        let mut assemblies: Vec<&str> = origins.filter_map(|origin| origin.assembly.as_deref()).collect();
        assemblies.sort_unstable();
        assemblies.dedup();

        let mut out = Writer([&MAGIC[..], &self.original_mvid, &[FORMAT_VERSION]].concat());
        out.text(&self.tool_version);
        out.text(&self.options);
        out.list(&self.relied_on, |out, reliance| {
            out.text(&reliance.name);
            out.text(&reliance.mvid);
        });
        out.list(&passes, |out, pass| out.text(pass.name()));
        out.list(&assemblies, |out, name| out.text(name));
        out.list(&self.edits, |out, edit| {
            out.number(passes.partition_point(|&pass| pass < edit.pass) as u32);
            out.number(edit.method ^ METHOD_DEF);
            out.list(&edit.origins, |out, origin| {
                let position = |name| assemblies.partition_point(|&other| other < name) as u32 + 1;
                out.number(origin.assembly.as_deref().map_or(0, position));
                out.number(origin.token ^ METHOD_DEF);
            });
        });
        DebugEntry::new(DebugEntry::UNKNOWN, out.0)
    }

    fn decode(data: &[u8]) -> Result<Self> {
        let (mvid, rest) = data[MAGIC.len()..].split_first_chunk().ok_or_else(damaged)?;
        match rest.split_first().ok_or_else(damaged)? {
            (&FORMAT_VERSION, rest) => Self::decode_fields(*mvid, &mut Reader(rest)).ok_or_else(damaged),
            (version, _) => Err(Error::refused(format!(
                "woven by another version of ilweave (marker format {version}); start from the unwoven file"
            ))),
        }
    }

    fn decode_fields(original_mvid: [u8; 16], input: &mut Reader<'_>) -> Option<Self> {
        let tool_version = input.text()?.to_owned();
        let options = input.text()?.to_owned();
        let relied_on =
            input.list(|input| Some(Reliance { name: input.text()?.into(), mvid: input.text()?.into() }))?;
        let passes = input.list(|input| {
            let name = input.text()?;
            Pass::ALL.iter().copied().find(|pass| pass.name() == name)
        })?;
        let assemblies = input.list(|input| input.text().filter(|name| name.len() <= MAX_NAME))?;
        let edits = input.list(|input| {
            let pass = *passes.get(input.number()? as usize)?;
            let method = input.number()? ^ METHOD_DEF;
            let origins = input.list(|input| {
                let assembly = match input.number()? as usize {
                    0 => None,
                    position => Some((*assemblies.get(position - 1)?).to_owned()),
                };
                Some(MethodOrigin { assembly, token: input.number()? ^ METHOD_DEF })
            })?;
            Some(EditRecord { pass, method, origins })
        })?;
        input.0.is_empty().then_some(Self { tool_version, options, original_mvid, relied_on, edits })
    }
}

fn damaged() -> Error {
    Error::malformed("the ilweave marker is damaged; start from the unwoven file")
}

struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn text(&mut self, text: &str) {
        self.number(text.len() as u32);
        self.0.extend_from_slice(text.as_bytes());
    }

    fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.number(items.len() as u32);
        items.iter().for_each(|item| write(self, item));
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<u32> {
        let mut value = 0;
        for shift in (0..32).step_by(7) {
            let byte = *self.0.split_off_first()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn text(&mut self) -> Option<&'a str> {
        let length = self.number()? as usize;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    /// Grows as items are read, so that a damaged count sizes nothing.
    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| read(self)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use proptest::{collection, option, sample};

    use super::*;

    fn markers() -> impl Strategy<Value = Marker> {
        let origin =
            (option::of("[A-C]{1,2}"), any::<u32>()).prop_map(|(assembly, token)| MethodOrigin { assembly, token });
        let edit = (sample::select(Pass::ALL), any::<u32>(), collection::vec(origin, 0..3))
            .prop_map(|(pass, method, origins)| EditRecord { pass, method, origins });
        let reliance = (".{0,8}", ".{0,8}").prop_map(|(name, mvid)| Reliance { name, mvid });
        (".{0,200}", any::<[u8; 16]>(), collection::vec(reliance, 0..3), collection::vec(edit, 0..8)).prop_map(
            |(options, original_mvid, relied_on, edits)| Marker {
                tool_version: "1.2.3".into(),
                options,
                original_mvid,
                relied_on,
                edits,
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn reads_back_whole_and_never_in_part(marker in markers()) {
            let data = marker.to_entry().data;
            prop_assert_eq!(Marker::decode(&data).unwrap(), marker);
            for length in MAGIC.len()..data.len() {
                prop_assert!(Marker::decode(&data[..length]).is_err());
            }
        }
    }

    #[test]
    fn a_later_format_asks_for_the_unwoven_file() {
        let mut data = Marker::default().to_entry().data.into_owned();
        data[20] = FORMAT_VERSION + 1;
        assert!(Marker::decode(&data).unwrap_err().message().contains("another version of ilweave"));
    }
}
