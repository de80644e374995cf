//! Running one process within limits on its time and output.

use std::fmt;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use wait_timeout::ChildExt;

use super::Input;

const MOST_OUTPUT_MIB: u64 = 256;
/// How often the limits are checked. An exit is noticed at once.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    /// From start to exit.
    Total(Duration),
    /// From one write to the next.
    Silence(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    TooMuchOutput,
}

impl Ending {
    pub(crate) fn is_success(self) -> bool {
        matches!(self, Ending::Exited(status) if status.success())
    }

    /// Whether we ended the process, and not it itself.
    pub(crate) fn was_stopped(self) -> bool {
        !matches!(self, Ending::Exited(_))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Exited(status) => match status.code() {
                Some(code @ 0..) => write!(f, "exited with status {code}"),
                Some(code) => write!(f, "exited with status {code:#x}"),
                None => write!(f, "was killed by {status}"),
            },
            Ending::TimedOut(limit) => write!(f, "did not finish in {} s (see --timeout)", limit.as_secs_f64()),
            Ending::TooMuchOutput => write!(f, "was stopped after {MOST_OUTPUT_MIB} MiB of output"),
        }
    }
}

pub(crate) struct Finished {
    pub(crate) ending: Ending,
    pub(crate) elapsed: Duration,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

impl Finished {
    /// How the process ended, with the start of what it said about that.
    pub(crate) fn describe(&self) -> String {
        let complaint = String::from_utf8_lossy(&self.stderr[..self.stderr.len().min(400)]);
        match complaint.split_whitespace().collect::<Vec<_>>().join(" ") {
            words if words.is_empty() || self.ending.is_success() => self.ending.to_string(),
            words => format!("{}, saying: {words}", self.ending),
        }
    }
}

pub(crate) fn execute(mut command: Command, input: Option<&Input>, limit: Limit) -> Result<Finished> {
    // Files, unlike pipes, never make the process wait for us, nor us for a server that it leaves running.
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let outputs = ["stdout", "stderr"].map(|name| folder.path().join(name));
    let (stdout, stderr) = (File::create(&outputs[0])?, File::create(&outputs[1])?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });

    let start = Instant::now();
    let mut child =
        command.spawn().with_context(|| format!("{}: cannot run", Path::new(command.get_program()).display()))?;
    if let Some((input, pipe)) = input.zip(child.stdin.take()) {
        input.feed(pipe);
    }
    let ending = supervise(&mut child, limit, || Ok(stdout.metadata()?.len() + stderr.metadata()?.len()));
    let elapsed = start.elapsed();
    if !matches!(ending, Ok(Ending::Exited(_))) {
        kill_with_descendants(&mut child);
    }
    input.inspect(|input| input.stop_feeding());
    let ending = ending?;
    let read = |path| if ending == Ending::TooMuchOutput { Ok(Vec::new()) } else { fs::read(path) };
    Ok(Finished { ending, elapsed, stdout: read(&outputs[0])?, stderr: read(&outputs[1])? })
}

fn supervise(child: &mut Child, limit: Limit, output_size: impl Fn() -> Result<u64>) -> Result<Ending> {
    let (Limit::Total(allowed) | Limit::Silence(allowed)) = limit;
    let (mut since, mut written) = (Instant::now(), 0);
    loop {
        if let Some(status) = child.wait_timeout(CHECK_INTERVAL.min(allowed))? {
            return Ok(Ending::Exited(status));
        }
        let size = output_size()?;
        if size > MOST_OUTPUT_MIB << 20 {
            return Ok(Ending::TooMuchOutput);
        }
        if matches!(limit, Limit::Silence(_)) && size > written {
            (since, written) = (Instant::now(), size);
        }
        if since.elapsed() >= allowed {
            return Ok(Ending::TimedOut(allowed));
        }
    }
}

/// A command such as `dotnet test` hangs in a grandchild. A process group would catch that too, but would put the
/// run out of reach of Ctrl-C.
fn kill_with_descendants(child: &mut Child) {
    if cfg!(windows) {
        let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &child.id().to_string()]).output();
    } else if let Ok(table) = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output() {
        let family = family_of(&child.id().to_string(), &String::from_utf8_lossy(&table.stdout));
        let _ = Command::new("kill").arg("-KILL").args(family).output();
    }
    let _ = child.kill();
    let _ = child.wait();
}

/// `root` and its descendants, from lines of `PID PARENT`.
fn family_of(root: &str, table: &str) -> Vec<String> {
    let links: Vec<_> = table.lines().filter_map(|line| line.trim().split_once(' ')).collect();
    let mut family = vec![root.to_owned()];
    let mut next = 0;
    while let Some(member) = family.get(next).cloned() {
        let children = links.iter().filter(|(id, parent)| parent.trim() == member && *id != root);
        family.extend(children.map(|(id, _)| id.to_string()));
        next += 1;
    }
    family
}

#[test]
fn a_family_holds_descendants_and_nobody_else() {
    assert_eq!(
        family_of("20", "    1     0\n   20     1\n  200     1\n   31    30\n   30    20\n"),
        ["20", "30", "31"]
    );
}
