//! The programs under `samples/`.

use std::path::Path;

use anyhow::Result;

use crate::sdk::files_in;
use crate::{Config, Project, Sdk, repository};

/// The libraries of [`safety`], each after those that it references.
pub const SAFETY_LIBRARIES: [&str; 2] = ["Relay", "Depot"];

/// `App`, which holds every sample under `samples/shapes`. See `samples/Driver.fs` for its arguments.
pub fn shapes(sdk: &'static Sdk, config: Config) -> Result<Project> {
    let fold = "samples/library/Enumerators.fs";
    let away = Project::fsharp(sdk, "Away").library().config(config).flag("--define:LIBRARY").file(fold).build()?;
    let loops = Project::csharp(sdk, "Loops").library().file("samples/library/Loops.cs").build()?;
    let app = Project::fsharp(sdk, "App").config(config).reference(&away).reference(&loops);
    let shapes = files_in(&repository().join("samples").join("shapes"), "fs")?;
    let app = shapes.iter().fold(app.file("samples/Case.fs").file(fold), Project::file);
    Ok(app.file("samples/CodeSize.fs").file("samples/Driver.fs"))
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
