//! The record of a weave, kept in a debug directory entry. docs/assemblies.md gives the format.

mod fields;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::Arc;

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};

use super::{DebugEntry, Image};
use crate::error::{Error, Result};
use crate::{Pass, Reliance};
use fields::{Reader, Writer};

const MAGIC: &[u8; 4] = b"ILWV";
const FORMAT_VERSION: u8 = 3;
const FORMAT_NOT_DEFLATED: u8 = 2;
const FORMAT_WITHOUT_CALLS: u8 = 1;
const METHOD_DEF: u32 = 0x0600_0000;

const NO_ORIGIN: u32 = 0;
const ELSEWHERE: u32 = 1;
const FURTHER_ON: u32 = 2;

/// Each origin gets its own copy of a name, so a long one would multiply the size of a damaged marker.
const MAX_NAME: usize = 260;
/// The bytes of the fields, once inflated. Those of the F# compiler take under a million.
const MAX_FIELDS: u64 = 1 << 26;

/// How an assembly was woven.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Marker {
    pub tool_version: String,
    /// The options that decide the output, in canonical form.
    pub options: String,
    pub original_mvid: [u8; 16],
    pub relied_on: Vec<Reliance>,
    /// The passes are names, since another version of ilweave has others.
    pub edits: Vec<EditRecord<Arc<str>>>,
    /// For each changed body, by MethodDef row, where each of its calls came from. Format 1 does not say.
    pub calls: Option<BTreeMap<u32, Vec<Option<CallOrigin>>>>,
}

/// The instruction of the unwoven assembly that a call stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallOrigin {
    /// A MethodDef row.
    pub method: u32,
    pub offset: u32,
}

impl From<(u32, u32)> for CallOrigin {
    fn from((method, offset): (u32, u32)) -> Self {
        Self { method, offset }
    }
}

/// One pass changed or made one method.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EditRecord<P = Pass> {
    pub pass: P,
    /// The MethodDef token in the output.
    pub method: u32,
    /// The methods whose code it now holds.
    pub origins: Vec<MethodOrigin>,
}

impl EditRecord {
    pub fn with_pass_name(self) -> EditRecord<Arc<str>> {
        EditRecord { pass: self.pass.name().into(), method: self.method, origins: self.origins }
    }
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
        let header = |format: u8| [&MAGIC[..], &self.original_mvid, &[format]].concat();
        if self.calls.is_none() {
            return DebugEntry::new(DebugEntry::UNKNOWN, [header(FORMAT_WITHOUT_CALLS), self.fields()].concat());
        }
        let mut encoder = DeflateEncoder::new(header(FORMAT_VERSION), Compression::default());
        let data = encoder.write_all(&self.fields()).and_then(|()| encoder.finish());
        DebugEntry::new(DebugEntry::UNKNOWN, data.expect("writing to memory cannot fail"))
    }

    fn fields(&self) -> Vec<u8> {
        let mut passes: Vec<&str> = self.edits.iter().map(|edit| &*edit.pass).collect();
        passes.sort_unstable();
        passes.dedup();
        let origins = self.edits.iter().flat_map(|edit| &edit.origins);
        let mut assemblies: Vec<&str> = origins.filter_map(|origin| origin.assembly.as_deref()).collect();
        assemblies.sort_unstable();
        assemblies.dedup();

        let mut out = Writer(Vec::new());
        out.text(&self.tool_version);
        out.text(&self.options);
        out.list(&self.relied_on, |out, reliance| {
            out.text(&reliance.name);
            out.text(&reliance.mvid);
        });
        out.list(&passes, |out, pass| out.text(pass));
        out.list(&assemblies, |out, name| out.text(name));
        out.list(&self.edits, |out, edit| {
            out.number(passes.partition_point(|&pass| pass < &*edit.pass) as u32);
            out.number(edit.method ^ METHOD_DEF);
            out.list(&edit.origins, |out, origin| {
                let position = |name| assemblies.partition_point(|&other| other < name) as u32 + 1;
                out.number(origin.assembly.as_deref().map_or(0, position));
                out.number(origin.token ^ METHOD_DEF);
            });
        });
        self.calls.iter().for_each(|calls| write_calls(&mut out, calls));
        out.0
    }

    fn decode(data: &[u8]) -> Result<Self> {
        let (mvid, rest) = data[MAGIC.len()..].split_first_chunk().ok_or_else(damaged)?;
        match rest.split_first().ok_or_else(damaged)? {
            (&FORMAT_VERSION, deflated) => {
                let mut fields = Vec::new();
                DeflateDecoder::new(deflated).take(MAX_FIELDS).read_to_end(&mut fields).map_err(|_| damaged())?;
                Self::decode_fields(*mvid, FORMAT_VERSION, &mut Reader(&fields)).ok_or_else(damaged)
            }
            (&format @ (FORMAT_WITHOUT_CALLS | FORMAT_NOT_DEFLATED), rest) => {
                Self::decode_fields(*mvid, format, &mut Reader(rest)).ok_or_else(damaged)
            }
            (version, _) => Err(Error::refused(format!(
                "woven by another version of ilweave (marker format {version}); start from the unwoven file"
            ))),
        }
    }

    fn decode_fields(original_mvid: [u8; 16], format: u8, input: &mut Reader<'_>) -> Option<Self> {
        let tool_version = input.text()?.to_owned();
        let options = input.text()?.to_owned();
        let relied_on =
            input.list(|input| Some(Reliance { name: input.text()?.into(), mvid: input.text()?.into() }))?;
        let passes = input.list(|input| input.text().map(Arc::<str>::from))?;
        let assemblies = input.list(|input| input.text().filter(|name| name.len() <= MAX_NAME))?;
        let edits = input.list(|input| {
            let pass = passes.get(input.number()? as usize)?.clone();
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
        let calls = if format == FORMAT_WITHOUT_CALLS { None } else { Some(read_calls(input)?) };
        input.0.is_empty().then_some(Self { tool_version, options, original_mvid, relied_on, edits, calls })
    }
}

/// Most calls come from a little further on than the one before, which takes one byte to say.
fn write_calls(out: &mut Writer, bodies: &BTreeMap<u32, Vec<Option<CallOrigin>>>) {
    let mut last_row = 0;
    out.list(&Vec::from_iter(bodies), |out, &(&row, calls)| {
        out.number(row - std::mem::replace(&mut last_row, row));
        let mut last = CallOrigin { method: row, offset: 0 };
        out.list(calls, |out, origin| {
            let Some(origin) = *origin else { return out.number(NO_ORIGIN) };
            match origin.offset.checked_sub(last.offset).and_then(|step| step.checked_add(FURTHER_ON)) {
                Some(step) if origin.method == last.method => out.number(step),
                _ => [ELSEWHERE, origin.method, origin.offset].into_iter().for_each(|number| out.number(number)),
            }
            last = origin;
        });
    });
}

fn read_calls(input: &mut Reader<'_>) -> Option<BTreeMap<u32, Vec<Option<CallOrigin>>>> {
    let mut row = 0u32;
    let bodies = input.list(|input| {
        row = row.checked_add(input.number()?)?;
        let mut last = CallOrigin { method: row, offset: 0 };
        let calls = input.list(|input| {
            last = match input.number()? {
                NO_ORIGIN => return Some(None),
                ELSEWHERE => CallOrigin { method: input.number()?, offset: input.number()? },
                step => CallOrigin { offset: last.offset.checked_add(step - FURTHER_ON)?, ..last },
            };
            Some(Some(last))
        })?;
        Some((row, calls))
    })?;
    Some(bodies.into_iter().collect())
}

fn damaged() -> Error {
    Error::malformed("the ilweave marker is damaged; start from the unwoven file")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use proptest::{collection, option};

    use super::*;

    fn markers() -> impl Strategy<Value = Marker> {
        let origin =
            (option::of("[A-C]{1,2}"), any::<u32>()).prop_map(|(assembly, token)| MethodOrigin { assembly, token });
        let edit = ("[a-c]{1,2}", any::<u32>(), collection::vec(origin, 0..3))
            .prop_map(|(pass, method, origins)| EditRecord { pass: pass.into(), method, origins });
        let call =
            (0..3u32, prop_oneof![0..9u32, any::<u32>()]).prop_map(|(method, offset)| CallOrigin { method, offset });
        let calls = option::of(collection::btree_map(0..300u32, collection::vec(option::of(call), 0..6), 0..4));
        let reliance = (".{0,8}", ".{0,8}").prop_map(|(name, mvid)| Reliance { name, mvid });
        (".{0,200}", any::<[u8; 16]>(), collection::vec(reliance, 0..3), collection::vec(edit, 0..8), calls).prop_map(
            |(options, original_mvid, relied_on, edits, calls)| Marker {
                tool_version: "1.2.3".into(),
                options,
                original_mvid,
                relied_on,
                edits,
                calls,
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
    fn a_marker_that_is_not_deflated_still_reads() {
        let marker =
            Marker { options: "--passes none".into(), calls: Some([(7, vec![None])].into()), ..Marker::default() };
        let data = [&MAGIC[..], &marker.original_mvid, &[FORMAT_NOT_DEFLATED], &marker.fields()].concat();
        assert_eq!(Marker::decode(&data).unwrap(), marker);
    }

    #[test]
    fn a_later_format_asks_for_the_unwoven_file() {
        let mut data = Marker::default().to_entry().data.into_owned();
        data[20] = FORMAT_VERSION + 1;
        assert!(Marker::decode(&data).unwrap_err().message().contains("another version of ilweave"));
    }
}
