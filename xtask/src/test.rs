//! Gets what the tests need, and runs them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use testkit::Sdk;

/// Some tests are about these very compilers and runtimes, whichever SDKs the others run with. SDK 6 holds Mono.Cecil.
const ALWAYS_NEEDED: [u32; 4] = [6, 8, 9, 10];

#[derive(clap::Args)]
pub struct Arguments {
    /// The major versions of the SDKs to test with [default: the newest installed one, else 10]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    sdks: Vec<u32>,
    /// Passed on to `cargo test`: a filter, say
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    rest: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let mut sdks = arguments.sdks;
    if sdks.is_empty() {
        sdks = Sdk::under_test()?.iter().map(|sdk| sdk.major).collect();
    }
    // All that is missing is named at once, and before anything slow begins.
    let mut missing = Vec::new();
    for major in sdks.iter().copied().chain(ALWAYS_NEEDED).collect::<BTreeSet<_>>() {
        match Sdk::get(major) {
            Ok(sdk) => eprintln!("{sdk} is in {}", sdk.root.display()),
            Err(error) => missing.push(format!("{error:#}")),
        }
    }
    if let Err(error) = ["mono", "sn", "ilasm"].into_iter().try_for_each(|name| testkit::mono::tool(name).map(drop)) {
        missing.push(format!("{error:#}"));
    }
    ensure!(missing.is_empty(), "the tests cannot run yet:\n- {}", missing.join("\n- "));

    let list = sdks.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    let mut command = crate::cargo();
    command.args(["test", "--workspace", "--no-fail-fast"]).args(arguments.rest).env(testkit::SDKS_VARIABLE, list);
    // Windows cannot replace the running xtask.exe, which a build of the whole workspace may try to do.
    if cfg!(windows) {
        command.env("CARGO_TARGET_DIR", testkit::target_dir().join("tests"));
    }
    ensure!(command.status().context("cannot run cargo")?.success(), "some tests failed");
    Ok(())
}
