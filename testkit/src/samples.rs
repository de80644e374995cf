//! The programs under `samples/`.

use std::path::Path;

use anyhow::Result;

use crate::sdk::files_in;
use crate::{Config, Project, Sdk, repository};

/// The libraries of [`safety`], each after those that it references.
pub const SAFETY_LIBRARIES: [&str; 2] = ["Relay", "Depot"];

/// `App`, which holds every sample under `samples/shapes`. See `samples/Driver.fs` for its arguments.
pub fn shapes(sdk: &'static Sdk, config: Config) -> Result<Project> {
    some_shapes(sdk, config, |_| true)
}

/// The same with only the samples whose names are wanted, which compiles sooner.
pub fn some_shapes(sdk: &'static Sdk, config: Config, is_wanted: impl Fn(&str) -> bool) -> Result<Project> {
    let fold = "samples/library/Enumerators.fs";
    let away = Project::fsharp(sdk, "Away").library().config(config).flag("--define:LIBRARY").file(fold).build()?;
    let loops = Project::csharp(sdk, "Loops").library().file("samples/library/Loops.cs").build()?;
    let mut app = Project::fsharp(sdk, "App").config(config).reference(&away).reference(&loops);
    app = app.file("samples/Case.fs").file(fold);
    let mut lists = Vec::new();
    for path in files_in(&repository().join("samples").join("shapes"), "fs")? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if is_wanted(&name) {
            lists.push(format!("{name}.cases"));
            app = app.file(&path);
        }
    }
    let shapes = format!("module Shapes\n\nlet cases: Case list = List.concat [ {} ]\n", lists.join("; "));
    Ok(app.source("Shapes.fs", shapes).file("samples/CodeSize.fs").file("samples/Driver.fs"))
}

/// The hand-written twin of a case, if `cases` has one: `Lists.sumByHand` for `Lists.sum`.
pub fn twin_of<'a>(case: &str, cases: &'a [String]) -> Option<&'a str> {
    cases.iter().map(String::as_str).find(|other| other.strip_suffix("ByHand") == Some(case))
}

/// `Safety`, the suite under `samples/safety`, with or without tail calls in it and in its libraries. See
/// `samples/safety/Suite.fs` for its arguments.
pub fn safety(sdk: &'static Sdk, tailcalls: bool) -> Result<Project> {
    let source = |name: &str| Path::new("samples/safety").join(format!("{name}.fs"));
    let project = |name: &str| Project::fsharp(sdk, name).tailcalls(tailcalls);
    let [relay, depot] = SAFETY_LIBRARIES;
    let relay = project(relay).library().file(source(relay)).build()?;
    let depot = project(depot).library().file(source(depot)).reference(&relay).build()?;
    Ok(["Deep", "Walks", "Traps", "Suite"].map(source).iter().fold(project("Safety").reference(&depot), Project::file))
}
