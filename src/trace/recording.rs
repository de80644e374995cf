//! What the runtime's events say: which stacks took time and memory, and which method each address is in.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::BufReader;
use std::ops::AddAssign;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::nettrace::{self, Event, Fields};

const SAMPLER: &str = "Microsoft-DotNETCore-SampleProfiler";
const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
/// Lists what is loaded, when the trace ends.
const RUNDOWN: &str = "Microsoft-Windows-DotNETRuntimeRundown";
/// The collector, the loader, the JIT, and the JIT's maps back to IL.
const KEYWORDS: u32 = 0x1 | 0x8 | 0x10 | 0x2_0000;
const SAMPLE_NANOSECONDS: u64 = 1_000_000;
/// After a longer gap, the thread was not running managed code at all.
const MAX_GAP_NANOSECONDS: u64 = 500_000_000;
/// Larger IL offsets stand for a prologue, an epilogue, or no IL.
const MAX_IL_OFFSET: u64 = 0xffff_fff0;

/// The environment that has each .NET process leave a trace in the folder.
pub(crate) fn environment(folder: &Path) -> [(&'static str, PathBuf); 3] {
    [
        ("DOTNET_EnableEventPipe", "1".into()),
        ("DOTNET_EventPipeOutputPath", folder.join("{pid}.nettrace")),
        ("DOTNET_EventPipeConfig", format!("{SAMPLER}:0:5,{RUNTIME}:{KEYWORDS:x}:5").into()),
    ]
}

#[derive(Clone, Copy, Default, serde::Serialize)]
pub(crate) struct Cost {
    pub(crate) microseconds: u64,
    pub(crate) bytes: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.microseconds = self.microseconds.saturating_add(other.microseconds);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// One compilation of a method.
pub(super) struct Code {
    pub module: u64,
    pub token: u32,
    pub class: String,
    pub name: String,
    size: u64,
    /// By offset in the machine code.
    il_offsets: BTreeMap<u64, u32>,
}

#[derive(Default)]
pub(crate) struct Recording {
    /// By stack, and whether the thread was outside managed code.
    pub(super) costs: BTreeMap<(Vec<u64>, bool), Cost>,
    pub(super) modules: HashMap<u64, PathBuf>,
    /// By first address.
    code: BTreeMap<u64, Code>,
    /// By thread: when it was last sampled, and what it last compiled.
    sampled: HashMap<u64, u64>,
    compiled: HashMap<u64, (u64, u64)>,
}

impl Recording {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("{}: cannot read", path.display()))?;
        let mut recording = Self::default();
        nettrace::read(BufReader::new(file), |event| recording.take(event))
            .with_context(|| path.display().to_string())?;
        Ok(recording)
    }

    fn take(&mut self, event: Event<'_>) -> Result<()> {
        let Event { thread, nanoseconds, mut payload, .. } = event;
        let mut charge = |is_outside, cost| *self.costs.entry((event.stack.to_vec(), is_outside)).or_default() += cost;
        match (event.provider, event.id) {
            (SAMPLER, 0) => {
                // The sampler waits for a collection to end, so a sample stands for all the time since the last.
                let gap = self.sampled.insert(thread, nanoseconds).map(|last| nanoseconds.saturating_sub(last));
                let gap = gap.filter(|&gap| gap <= MAX_GAP_NANOSECONDS).unwrap_or(SAMPLE_NANOSECONDS);
                charge(payload.number(4)? == 1, Cost { microseconds: gap / 1000, bytes: 0 });
            }
            // GCAllocationTick: the bytes since the last one, about 100 KB.
            (RUNTIME, 10) => {
                payload.bytes(10)?;
                charge(false, Cost { microseconds: 0, bytes: payload.number(8)? });
            }
            (RUNTIME, 143) | (RUNDOWN, 144) => self.take_method(thread, payload)?,
            (RUNTIME, 190) => self.take_map(thread, payload)?,
            (RUNTIME, 152) | (RUNDOWN, 154) => {
                let module = payload.number(8)?;
                payload.bytes(16)?;
                self.modules.insert(module, payload.text()?.into());
            }
            _ => {}
        }
        Ok(())
    }

    fn take_method(&mut self, thread: u64, mut payload: Fields<'_>) -> Result<()> {
        let (method, module, start) = (payload.number(8)?, payload.number(8)?, payload.number(8)?);
        let (size, token, _flags) = (payload.number(4)?, payload.number(4)? as u32, payload.number(4)?);
        let (class, name) = (payload.text()?, payload.text()?);
        self.code.entry(start).or_insert(Code { module, token, class, name, size, il_offsets: BTreeMap::new() });
        self.compiled.insert(thread, (method, start));
        Ok(())
    }

    /// It follows the event of the code that it is about, and names only the method.
    fn take_map(&mut self, thread: u64, mut payload: Fields<'_>) -> Result<()> {
        let method = payload.number(8)?;
        payload.bytes(9)?;
        let count = payload.number(2)?;
        let in_il: Vec<u64> = (0..count).map(|_| payload.number(4)).collect::<Result<_>>()?;
        let compiled = self.compiled.get(&thread).filter(|it| it.0 == method);
        let Some(code) = compiled.and_then(|(_, start)| self.code.get_mut(start)) else { return Ok(()) };
        for offset in in_il {
            let native = payload.number(4)?;
            code.il_offsets.extend((offset <= MAX_IL_OFFSET).then_some((native, offset as u32)));
        }
        Ok(())
    }

    /// The code that a return address leads back to, and the IL offset of the call.
    pub(super) fn locate(&self, address: u64) -> Option<(&Code, u32)> {
        let (start, code) =
            self.code.range(..=address).next_back().filter(|(start, it)| address - *start <= it.size)?;
        Some((code, code.il_offsets.range(..address - start).next_back().map_or(0, |(_, &offset)| offset)))
    }
}
