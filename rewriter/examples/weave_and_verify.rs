//! Weaves an assembly into another file, and checks the result.
//!
//! `cargo run -p ilweave-rewriter --example weave_and_verify -- App.dll woven/App.dll`

use std::error::Error;
use std::path::PathBuf;

use ilweave_rewriter::{Options, rewrite, verify};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [before, after] = paths.as_slice() else {
        return Err("give an assembly, and the file to weave it into".into());
    };

    let report = rewrite(before, Some(after), &Options::default())?;
    for summary in &report.passes {
        println!("{}: {} changed, {} kept", summary.pass, summary.changed, summary.kept);
    }

    let verdict = verify::verify(before, after, &verify::Options::default())?;
    if !verdict.passed() {
        eprint!("{verdict}");
        return Err("the woven assembly failed a check".into());
    }
    println!("{} passes all {} checks", after.display(), verdict.checks.len());
    Ok(())
}
