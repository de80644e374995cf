//! The whole run of a tool that calls `printfn` four times, beside one that calls `Console.WriteLine`.

use std::path::Path;

use anyhow::{Result, ensure};
use testkit::{Project, Sdk};

use super::build::Weave;
use super::{goals, measure};

pub fn compare(ilweave: &Path, sdk: &'static Sdk, arguments: &super::Arguments) -> Result<String> {
    let build = |name| Project::fsharp(sdk, "Tool").file(format!("samples/start_up/{name}.fs")).build();
    let (unwoven, by_hand) = (build("Printfn")?, build("WriteLine")?);
    let woven = Weave::new(ilweave, &unwoven, arguments.passes.as_deref(), arguments.runtime.as_deref())?.program;
    ensure!(woven.run(&[])?.success()? == by_hand.run(&[])?.success()?, "the two tools print different text");
    let [before, after, twin] = measure::start_up([&unwoven, &woven, &by_hand], 15 * arguments.rounds as usize)?;
    let (ratio, limit) = (after / twin, goals::PRINTING_LIMIT);
    Ok(format!(
        "Four printfn calls: {before:.1} ms unwoven, {after:.1} ms woven, {twin:.1} ms by hand; {ratio:.2}x, goal ≤ {limit}: {}",
        if ratio <= limit { "met" } else { "missed" }
    ))
}
