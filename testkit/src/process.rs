//! Runs a command to its end under a time limit.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use wait_timeout::ChildExt;

/// The limit of [`run`]. It is there to end a hang, and leaves room for a busy machine.
pub const TIME_LIMIT: Duration = Duration::from_secs(600);

/// How a command ended.
#[derive(Debug, Clone)]
pub struct Finished {
    /// The command line, for messages.
    pub command: String,
    /// The exit status.
    pub status: ExitStatus,
    /// Standard output, with `\n` for line ends on every system.
    pub stdout: String,
    /// Standard error, likewise.
    pub stderr: String,
}

impl Finished {
    /// Standard output if the command succeeded, else an error that shows what it printed.
    pub fn success(self) -> Result<String> {
        ensure!(self.status.success(), "{self}");
        Ok(self.stdout)
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A stack overflow prints every frame.
        const SHOWN_LINES: usize = 80;
        writeln!(f, "`{}` ended with {}", self.command, self.status)?;
        let mut lines = self.stdout.lines().take(SHOWN_LINES).chain(self.stderr.lines().take(SHOWN_LINES));
        lines.try_for_each(|line| writeln!(f, "  {line}"))
    }
}

/// Runs `command` with no input, within [`TIME_LIMIT`].
pub fn run(command: &mut Command) -> Result<Finished> {
    run_within(command, TIME_LIMIT)
}

/// Runs `command` with no input. If it outlasts `limit` it is killed, which is an error.
pub fn run_within(command: &mut Command, limit: Duration) -> Result<Finished> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    // Files, unlike pipes, never fill up while we wait.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot start `{line}`"))?;
    let Some(status) = child.wait_timeout(limit)? else {
        child.kill()?;
        child.wait()?;
        bail!("`{line}` did not end within {limit:?}");
    };
    Ok(Finished { command: line, status, stdout: text_of(stdout)?, stderr: text_of(stderr)? })
}

fn text_of(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
}
