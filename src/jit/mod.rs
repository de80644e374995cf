//! Putting chosen methods through the real optimising JIT, without running them.
//!
//! The work is done by the probe, a small C# program, under the runtime that the assembly itself asks for.

mod compile;
mod listing;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use ilweave_rewriter::diff::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) use listing::MachineCode;

use crate::run::{Build, Builds, Dotnet, Ending, HostArgs, Limit, execute, runtime_config};
use crate::terminal;

/// The first runtime whose JIT prints code with its addresses masked.
const FIRST_LISTING_VERSION: u32 = 8;

/// What became of one method.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Compiled,
    /// No type arguments were found that meet its constraints.
    Uninstantiable,
    /// It needs this assembly, which was not found.
    Missing(String),
    /// The runtime threw this exception.
    Refused(String),
    /// The runtime died or hung, while it had these type arguments in hand.
    Crashed(Ending, String),
}

impl Outcome {
    pub(crate) fn is_fault(&self) -> bool {
        matches!(self, Outcome::Refused(_) | Outcome::Crashed(..))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Compiled => f.write_str("compiles"),
            Outcome::Uninstantiable => {
                f.write_str("was not compiled: no type arguments were found for its constraints")
            }
            Outcome::Missing(name) => write!(f, "was not compiled: {name} was not found; name it with --reference"),
            Outcome::Refused(exception) => write!(f, "is refused by the JIT: {exception}"),
            Outcome::Crashed(ending, arguments) => {
                f.write_str(if ending.was_stopped() { "hangs the JIT" } else { "crashes the JIT" })?;
                if !arguments.is_empty() {
                    write!(f, " with <{arguments}>")?;
                }
                write!(f, ": the runtime {ending}")
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Compilation {
    /// The version of the runtime, such as `9.0.4`.
    pub(crate) runtime: String,
    /// One for each method asked for, by token.
    pub(crate) outcomes: HashMap<u32, Outcome>,
    /// Filled in by [`Probe::list`].
    pub(crate) code: HashMap<u32, MachineCode>,
}

pub(crate) struct Probe {
    dotnet: Dotnet,
    folder: TempDir,
    program: PathBuf,
    references: Vec<PathBuf>,
    /// For one method.
    time_limit: Duration,
}

impl Probe {
    /// `references` are assemblies or folders, searched after a build's own folder.
    pub(crate) fn new(host: &HostArgs, builds: &Builds, references: &[PathBuf]) -> Result<Self> {
        let _spinner = terminal::spinner("Preparing the JIT probe");
        let dotnet = host.dotnet()?;
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        let program = compile::probe_into(folder.path(), &dotnet)?;
        let mut references = references.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        // A library written by `rewrite -o` has left its dependencies behind.
        references.extend([&builds.before, &builds.after].map(|build| build.folder().to_owned()));
        // A short --timeout is meant for the program, and must not make a slow start look like a hang.
        Ok(Self { dotnet, folder, program, references, time_limit: host.timeout.max(Duration::from_secs(60)) })
    }

    /// Compiles each method, a generic one with several choices of type arguments.
    pub(crate) fn compile(&self, build: &Build, methods: &[&Method]) -> Result<Compilation> {
        self.run_all(build, methods, None)
    }

    /// Compiles each method once, and keeps its machine code.
    pub(crate) fn list(&self, build: &Build, methods: &[&Method]) -> Result<Compilation> {
        let file = self.folder.path().join("listing.txt");
        let mut compilation = self.run_all(build, methods, Some(&file))?;
        let major = compilation.runtime.split('.').next().and_then(|major| major.parse().ok());
        ensure!(
            major >= Some(FIRST_LISTING_VERSION),
            "{}: runs on .NET {}, and machine code can be shown only from .NET {FIRST_LISTING_VERSION} on",
            build.given.display(),
            compilation.runtime
        );
        if compilation.outcomes.values().any(|outcome| matches!(outcome, Outcome::Crashed(..))) {
            // A crash takes the unwritten end of the listing with it.
            let compiles = |method: &&Method| compilation.outcomes[&method.token] == Outcome::Compiled;
            self.run_all(build, &methods.iter().copied().filter(compiles).collect::<Vec<_>>(), Some(&file))?;
        }
        let text = fs::read(&file).context("the JIT wrote no listing")?;
        let names = methods.iter().map(|method| (method.token, method.name.as_str())).collect();
        compilation.code = listing::parse(&String::from_utf8_lossy(&text), &names);
        Ok(compilation)
    }

    /// Starts the probe again after each crash, with the methods that are left.
    fn run_all(&self, build: &Build, methods: &[&Method], listing: Option<&Path>) -> Result<Compilation> {
        let _spinner = terminal::spinner(format_args!("Compiling {}", terminal::count(methods.len(), "method")));
        let mut compilation = Compilation::default();
        let mut left: Vec<u32> = methods.iter().map(|method| method.token).collect();
        loop {
            let finished = execute(self.command(build, &left, listing)?, None, Limit::Silence(self.time_limit))?;
            let in_hand = compilation.read(&String::from_utf8_lossy(&finished.stdout));
            match in_hand.with_context(|| build.given.display().to_string())? {
                Some((token, arguments)) => {
                    compilation.outcomes.insert(token, Outcome::Crashed(finished.ending, arguments));
                }
                None if finished.ending.is_success() => {}
                None => bail!("{}: its runtime {}", build.given.display(), finished.describe()),
            }
            let asked = left.len();
            left.retain(|token| !compilation.outcomes.contains_key(token));
            if left.is_empty() {
                return Ok(compilation);
            }
            ensure!(left.len() < asked, "{}: the JIT probe compiled nothing", build.given.display());
        }
    }

    fn command(&self, build: &Build, tokens: &[u32], listing: Option<&Path>) -> Result<Command> {
        let token_file = self.folder.path().join("tokens.txt");
        fs::write(&token_file, tokens.iter().map(|token| format!("{token}\n")).collect::<String>())?;
        fs::write(self.program.with_extension("runtimeconfig.json"), probe_config(&build.entry)?)?;

        let mut command = Command::new(&self.dotnet.path);
        command.arg(&self.program).arg(if listing.is_some() { "list" } else { "check" });
        command.args([&build.assembly, &build.entry, &token_file]).arg(build.folder()).args(&self.references);
        command.current_dir(self.folder.path()).env_remove("DOTNET_STARTUP_HOOKS");
        command.envs([
            ("DOTNET_TieredCompilation", "0"),
            ("DOTNET_DbgEnableMiniDump", "0"),
            ("DOTNET_EnableDiagnostics", "0"),
        ]);
        if let Some(file) = listing {
            // The JIT appends to it.
            fs::write(file, "")?;
            command
                .env("DOTNET_JitStdOutFile", file)
                .envs([("DOTNET_JitDisasm", "*"), ("DOTNET_JitDisasmDiffable", "1")]);
        }
        Ok(command)
    }
}

impl Compilation {
    /// Takes in what the probe said, and returns the method and type arguments that it had not finished with.
    fn read(&mut self, output: &str) -> Result<Option<(u32, String)>> {
        let mut in_hand = None;
        for (word, text) in output.lines().filter_map(|line| line.split_once('\t')) {
            let mut finish = |outcome| self.outcomes.extend(in_hand.take().map(|(token, _)| (token, outcome)));
            match word {
                "compiled" => finish(Outcome::Compiled),
                "uninstantiable" => finish(Outcome::Uninstantiable),
                "missing" => finish(Outcome::Missing(text.to_owned())),
                "failed" => finish(Outcome::Refused(text.to_owned())),
                "runtime" => text.clone_into(&mut self.runtime),
                "begin" => in_hand = Some((text.parse()?, String::new())),
                "with" => in_hand = in_hand.map(|(token, _)| (token, text.to_owned())),
                "unloadable" => bail!("the runtime cannot load it: {text}"),
                _ => {}
            }
        }
        Ok(in_hand)
    }
}

/// Asks for the runtime that `entry` asks for, without its settings. A lone library gets the newest.
fn probe_config(entry: &Path) -> Result<String> {
    let Some(path) = runtime_config(entry) else {
        let any = json!({ "name": "Microsoft.NETCore.App", "version": "6.0.0" });
        return Ok(json!({ "runtimeOptions": { "framework": any, "rollForward": "LatestMajor" } }).to_string());
    };
    let bytes = fs::read(&path).with_context(|| format!("{}: cannot read", path.display()))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    // The host allows comments, and is the one to complain about anything else.
    let Ok(mut config) = serde_json::from_str::<Value>(&text) else { return Ok(text.into_owned()) };
    if let Some(options) = config.get_mut("runtimeOptions").and_then(Value::as_object_mut) {
        options.remove("configProperties");
        // A self-contained program's runtime can start nothing else, so take the nearest installed one.
        if let Some(frameworks) = options.remove("includedFrameworks") {
            options.extend([("frameworks".into(), frameworks), ("rollForward".into(), "Major".into())]);
        }
    }
    Ok(config.to_string())
}
