//! One standard input, replayed to every run.
//!
//! Ours is read only as fast as a run takes it. Reading it all first would hang on a pipe that nobody closes, as
//! many CI systems leave behind, and would never finish on an endless one.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ChildStdin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use anyhow::{Context, Result, ensure};

const CHUNK: usize = 64 * 1024;
/// Input ends here at the latest, since all of it is kept for the next run.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub(crate) struct Input(Arc<(Mutex<Recording>, Condvar)>);

#[derive(Default)]
struct Recording {
    bytes: Vec<u8>,
    ended: bool,
    wanted: bool,
    /// Counts finished runs, which tells a feeder that its own is over.
    runs: usize,
}

impl Input {
    /// Our standard input, or nothing if that is a terminal.
    pub(crate) fn standard() -> Self {
        if io::stdin().is_terminal() { Self::record(io::empty()) } else { Self::record(io::stdin()) }
    }

    pub(crate) fn file(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("{}: cannot read", path.display()))?;
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "{}: is a folder, not a file", path.display());
        ensure!(metadata.len() <= MOST_BYTES, "{}: is over the limit of 1 GiB for input", path.display());
        Ok(Self::record(file))
    }

    fn record(source: impl Read + Send + 'static) -> Self {
        let input = Self(Arc::default());
        let recorder = input.clone();
        thread::spawn(move || {
            let mut source = source.take(MOST_BYTES);
            let mut chunk = vec![0; CHUNK];
            while !recorder.when(|recording| recording.wanted || recording.ended).ended {
                let length = match source.read(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    result => result.unwrap_or(0),
                };
                recorder.update(|recording| {
                    recording.bytes.extend(&chunk[..length]);
                    recording.ended = length == 0;
                    recording.wanted = false;
                });
            }
        });
        input
    }

    /// Plays the input from its start into `pipe`, until it ends or [`Self::stop_feeding`] is called.
    pub(super) fn feed(&self, mut pipe: ChildStdin) {
        let input = self.clone();
        let run = self.when(|_| true).runs;
        thread::spawn(move || {
            let mut sent = 0;
            loop {
                input.update(|recording| recording.wanted |= recording.bytes.len() == sent);
                let recording = input.when(|now| now.bytes.len() > sent || now.ended || now.runs != run);
                let chunk = recording.bytes[sent..recording.bytes.len().min(sent + CHUNK)].to_vec();
                drop(recording);
                if chunk.is_empty() || pipe.write_all(&chunk).is_err() {
                    break;
                }
                sent += chunk.len();
            }
        });
    }

    pub(super) fn stop_feeding(&self) {
        self.update(|recording| recording.runs += 1);
    }

    fn when(&self, ready: impl Fn(&Recording) -> bool) -> MutexGuard<'_, Recording> {
        let (recording, changed) = &*self.0;
        let waited = recording.lock().and_then(|guard| changed.wait_while(guard, |recording| !ready(recording)));
        waited.expect("nothing panics under this lock")
    }

    fn update(&self, change: impl FnOnce(&mut Recording)) {
        change(&mut self.when(|_| true));
        self.0.1.notify_all();
    }
}
