//! Builds the samples, weaves them, and times a few before and after.

use anyhow::{Result, ensure};
use testkit::{Config, Sdk};

use crate::bench::measure::Timings;

/// Cases that gain with every compiler.
const CASES: [(&str, &str); 6] = [
    ("Pipelines.list", "List.filter, List.map and List.sum"),
    ("TypedKeys.sortBy", "sortBy with a pair as the key"),
    ("Formats.interpolated", "an interpolated string"),
    ("ShortLived.tupleFold", "a fold whose state is a tuple"),
    ("KnownCycle.struct", "two functions that tail-call each other"),
    ("EnumeratorFold.away4", "a fold from another assembly"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The major version of the SDK to use [default: the newest installed one, else 10]
    #[arg(long, value_name = "N")]
    sdk: Option<u32>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let sdk = arguments.sdk.map_or_else(Sdk::newest, Sdk::get)?;
    let ilweave = crate::release_binary()?;
    println!("Building samples/ with {sdk}");
    let before = testkit::samples::shapes(sdk, Config::Release)?.build()?;

    let after = before.copy()?;
    for assembly in after.assemblies() {
        let name = assembly.file_name().unwrap_or_default();
        println!("\n$ ilweave rewrite {}", name.display());
        let status = std::process::Command::new(&ilweave).current_dir(after.dir()).arg("rewrite").arg(name).status()?;
        ensure!(status.success(), "ilweave failed");
    }
    ensure!(before.run(&[])?.success()? == after.run(&[])?.success()?, "the woven program prints something else");
    println!("\nThe woven program prints the same results.\n");

    println!("{:<42}{:>12}{:>12}", "", "before", "after");
    for (case, description) in CASES {
        let timings = Timings::measure(&[(&before, case), (&after, case)], 2, |_, _| {})?;
        let [old, new] = [&before, &after].map(|program| timings.of(program, case).nanoseconds);
        println!("{description:<42}{old:>9.0} ns{new:>9.0} ns{:>7.1}x", old / new);
    }
    Ok(())
}
