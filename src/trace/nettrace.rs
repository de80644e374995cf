//! Reads the events of a `.nettrace` file, versions 4 and 5, which .NET 6 to 10 write.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

const MAGIC: &[u8] = b"Nettrace";
const SERIALIZER: &[u8] = b"!FastSerialization.1";
const NULL: u8 = 1;
const BEGIN: u8 = 5;
const END: u8 = 6;
/// The runtime writes blocks of 100 KB.
const MAX_BLOCK: u32 = 64 << 20;
const CUT: &str = "it is cut short, as when the program is killed or the disk is full";

pub(super) struct Event<'a> {
    pub provider: &'a str,
    pub id: u32,
    pub thread: u64,
    pub nanoseconds: u64,
    /// Return addresses, the innermost first.
    pub stack: &'a [u64],
    pub payload: Fields<'a>,
}

/// Little-endian values, one after another.
pub(super) struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).context("a record runs past the end of its block")
    }

    pub fn number(&mut self, size: usize) -> Result<u64> {
        Ok(self.bytes(size)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// UTF-16, up to a zero.
    pub fn text(&mut self) -> Result<String> {
        let mut units = Vec::new();
        while let unit @ 1.. = self.number(2)? {
            units.push(unit as u16);
        }
        Ok(String::from_utf16_lossy(&units))
    }

    fn packed(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.number(1)?;
            number |= (byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        bail!("a number has more than 64 bits")
    }
}

/// What an event's header says. A compressed one says only what differs from the one before.
#[derive(Default)]
struct Header {
    kind: u64,
    thread: u64,
    stack: u64,
    ticks: u64,
    size: u64,
}

impl Header {
    fn read_compressed(&mut self, block: &mut Fields<'_>) -> Result<()> {
        let flags = block.number(1)?;
        let has = |bit: u32| flags >> bit & 1 == 1;
        let mut update = |is_there: bool, field: &mut u64| {
            if is_there {
                *field = block.packed()?;
            }
            anyhow::Ok(())
        };
        let mut ticks = 0;
        update(has(0), &mut self.kind)?;
        // The sequence number, the thread that wrote the event, and its processor.
        (0..3).try_for_each(|_| update(has(1), &mut 0))?;
        update(has(2), &mut self.thread)?;
        update(has(3), &mut self.stack)?;
        update(true, &mut ticks)?;
        self.ticks = self.ticks.wrapping_add(ticks);
        block.bytes(16 * (usize::from(has(4)) + usize::from(has(5))))?;
        if has(7) {
            self.size = block.packed()?;
        }
        Ok(())
    }
}

struct Reader<R> {
    file: R,
    position: usize,
}

impl<R: Read> Reader<R> {
    fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.position += self.file.by_ref().take(count as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() == count, CUT);
        Ok(bytes)
    }

    fn size(&mut self) -> Result<usize> {
        let size = Fields(&self.bytes(4)?).number(4)?;
        ensure!(size <= MAX_BLOCK.into(), "a block claims to have {size} bytes");
        Ok(size as usize)
    }

    fn expect(&mut self, tags: &[u8]) -> Result<()> {
        ensure!(self.bytes(tags.len())? == tags, "a block does not start or end as it should");
        Ok(())
    }

    /// The name of the next object's type, unless the trace ends.
    fn begin_object(&mut self) -> Result<Option<Vec<u8>>> {
        match self.bytes(1)?[0] {
            NULL => return Ok(None),
            BEGIN => self.expect(&[BEGIN, NULL])?,
            _ => bail!("a block does not start as it should"),
        }
        let (_version, oldest_reader, length) = (self.size()?, self.size()?, self.size()?);
        ensure!(oldest_reader <= 5, "it needs a reader of version {oldest_reader}");
        let name = self.bytes(length)?;
        self.expect(&[END])?;
        Ok(Some(name))
    }

    fn read_all(&mut self, visit: &mut dyn FnMut(Event<'_>) -> Result<()>) -> Result<()> {
        ensure!(self.bytes(MAGIC.len())? == MAGIC, "it does not start as a .nettrace file does");
        let length = self.size()?;
        ensure!(length != 0, "it has version 6 of the format or a later one, which ilweave does not read");
        ensure!(self.bytes(length)? == SERIALIZER, "it does not start as a .nettrace file does");
        ensure!(self.begin_object()?.as_deref() == Some(b"Trace"), "it does not say how it was recorded");
        let facts = self.bytes(48)?;
        let mut facts = Fields(&facts[24..]);
        let (frequency, pointer_size) = (facts.number(8)?, facts.number(4)? as usize);
        ensure!(frequency > 0 && matches!(pointer_size, 4 | 8), "its clock or its pointer size is impossible");
        self.expect(&[END])?;

        let (mut kinds, mut stacks) = (HashMap::new(), HashMap::new());
        while let Some(name) = self.begin_object()? {
            let size = self.size()?;
            self.bytes(self.position.next_multiple_of(4) - self.position)?;
            let block = self.bytes(size)?;
            self.expect(&[END])?;
            match &name[..] {
                b"MetadataBlock" => each_record(Fields(&block), |_, mut payload| {
                    kinds.insert(payload.number(4)?, (payload.text()?, payload.number(4)? as u32));
                    Ok(())
                })?,
                b"StackBlock" => read_stacks(Fields(&block), pointer_size, &mut stacks)?,
                b"SPBlock" => stacks.clear(),
                b"EventBlock" => each_record(Fields(&block), |header, payload| {
                    let (provider, id) = kinds.get(&header.kind).context("an event is of no known kind")?;
                    let nanoseconds = (u128::from(header.ticks) * 1_000_000_000 / u128::from(frequency)) as u64;
                    let stack = stacks.get(&header.stack).map_or(&[][..], Vec::as_slice);
                    visit(Event { provider, id: *id, thread: header.thread, nanoseconds, stack, payload })
                })?,
                _ => bail!("a block is of no known kind"),
            }
        }
        Ok(())
    }
}

fn each_record<'a>(mut block: Fields<'a>, mut visit: impl FnMut(&Header, Fields<'a>) -> Result<()>) -> Result<()> {
    let (header_size, flags) = (block.number(2)?, block.number(2)?);
    ensure!(flags & 1 == 1, "its events are not compressed, as those of every .NET runtime are");
    block.bytes((header_size as usize).saturating_sub(4))?;
    let mut header = Header::default();
    while !block.0.is_empty() {
        header.read_compressed(&mut block)?;
        visit(&header, Fields(block.bytes(header.size as usize)?))?;
    }
    Ok(())
}

fn read_stacks(mut block: Fields<'_>, pointer_size: usize, stacks: &mut HashMap<u64, Vec<u64>>) -> Result<()> {
    let (first, count) = (block.number(4)?, block.number(4)?);
    for id in first..first + count {
        let depth = block.number(4)? as usize / pointer_size;
        stacks.insert(id, (0..depth).map(|_| block.number(pointer_size)).collect::<Result<_>>()?);
    }
    Ok(())
}

pub(super) fn read(file: impl Read, mut visit: impl FnMut(Event<'_>) -> Result<()>) -> Result<()> {
    let mut reader = Reader { file, position: 0 };
    reader.read_all(&mut visit).with_context(|| format!("cannot read the trace at byte {}", reader.position))
}
