//! A run of seeds, and how it is compiled.

use std::fmt;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use testkit::{Config, Program, Project, Sdk};

use crate::compare;
use crate::kind::{Kind, Order, Source};

/// The compiler's optimisation settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Release,
    Debug,
    /// Debug with `--tailcalls+`: every closure and every tail call that the source has.
    DebugTailcalls,
}

impl Mode {
    pub const ALL: [Mode; 3] = [Mode::Release, Mode::Debug, Mode::DebugTailcalls];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Mode::Release => "release",
            Mode::Debug => "debug",
            Mode::DebugTailcalls => "debug-tailcalls",
        }
    }
}

/// One program with its library: a case for each seed.
#[derive(Debug, Clone)]
pub struct Batch {
    pub kind: &'static Kind,
    pub seeds: Range<u64>,
    pub sdk: &'static Sdk,
    pub mode: Mode,
    pub realsig: bool,
    /// Whether it is compiled for Mono, and run there.
    pub mono: bool,
}

/// A batch as the compiler left it, and what it prints.
#[derive(Debug)]
pub struct Compiled {
    pub batch: Batch,
    pub program: Program,
    pub expected: String,
}

impl Batch {
    /// The batch of these seeds with the compiler's defaults for Release.
    pub fn release(kind: &'static Kind, seeds: Range<u64>, sdk: &'static Sdk) -> Self {
        Self { kind, seeds, sdk, mode: Mode::Release, realsig: false, mono: false }
    }

    /// The batch of these seeds, whose first decides the settings and one of `sdks`.
    pub fn drawn(kind: &'static Kind, seeds: Range<u64>, sdks: &[&'static Sdk]) -> Self {
        let mut random = fastrand::Rng::with_seed(seeds.start);
        let mode = match random.u32(0..10) {
            0 => Mode::Debug,
            1 | 2 => Mode::DebugTailcalls,
            _ => Mode::Release,
        };
        let realsig = random.u32(0..10) < 6;
        Self { mode, realsig, ..Self::release(kind, seeds, sdks[random.u32(0..sdks.len() as u32) as usize]) }
    }

    pub fn source(&self) -> Source {
        let tail_calls = self.mode != Mode::Debug;
        (self.kind.source)(&Order { seeds: self.seeds.clone(), sdk: self.sdk.major, tail_calls })
    }

    /// Compiles and runs the batch. An error here is the generator's or the compiler's, never the weaver's.
    pub fn compile(&self) -> Result<Compiled> {
        let compiled = self.build().and_then(|program| {
            let finished = program.run(&[])?;
            let fault = compare::fault(self.seeds.clone(), &finished);
            ensure!(fault.is_none(), "{}", fault.unwrap_or_default());
            Ok(Compiled { batch: self.clone(), program, expected: finished.stdout })
        });
        compiled.or_else(|error| {
            let kept = self.keep(&[])?;
            Err(error.context(format!("`{self}` fails before weaving; its source is in {}", kept.display())))
        })
    }

    fn build(&self) -> Result<Program> {
        let project = |name, files: Vec<(&str, String)>| {
            let config = if self.mode == Mode::Release { Config::Release } else { Config::Debug };
            let project = Project::fsharp(self.sdk, name).config(config);
            let project = if self.sdk.major >= 8 { project.realsig(self.realsig) } else { project };
            let project = if self.mono { project.for_mono() } else { project };
            let project = project.tailcalls(self.mode != Mode::Debug).flag("--warn:0");
            files.into_iter().fold(project, |project, (name, text)| project.source(name, text))
        };
        let source = self.source();
        let app = project("App", source.app);
        if source.library.is_empty() {
            return app.build();
        }
        app.reference(&project("Library", source.library).library().build()?).build()
    }

    /// Saves the source and these folders under `target/generated`, and returns where.
    pub(crate) fn keep(&self, folders: &[(&str, &Path)]) -> Result<PathBuf> {
        let Range { start, end } = self.seeds;
        let realsig = if self.realsig { "-realsig" } else { "" };
        let name =
            format!("{}-{start}-{}-sdk{}-{}{realsig}", self.kind.name, end - 1, self.sdk.major, self.mode.name());
        let dir = testkit::target_dir().join("generated").join(name);
        let save = || -> Result<()> {
            fs::create_dir_all(&dir)?;
            let source = self.source();
            for (name, text) in source.library.iter().chain(&source.app) {
                fs::write(dir.join(name), text)?;
            }
            folders.iter().try_for_each(|(name, from)| testkit::copy_dir(from, &dir.join(name)))
        };
        save().with_context(|| format!("cannot write to {}", dir.display()))?;
        Ok(dir)
    }
}

/// The arguments of `cargo xtask generate` that make this batch again.
impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, seeds: Range { start, end }, sdk, mode, realsig, mono } = self;
        write!(
            f,
            "--kind {} --seed {start} --count {} --sdk {} --mode {} --realsig {realsig}{}",
            kind.name,
            end - start,
            sdk.major,
            mode.name(),
            if *mono { " --mono" } else { "" }
        )
    }
}
