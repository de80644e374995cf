//! Finds .NET SDKs, and builds and runs F# and C# programs for tests and benchmarks.
//!
//! ```no_run
//! use testkit::{Project, Sdk};
//!
//! let sdk = Sdk::get(10)?;
//! let library = Project::fsharp(sdk, "Lib").library().source("Lib.fs", "module Lib\nlet answer () = 42").build()?;
//! let app = Project::fsharp(sdk, "App").source("App.fs", "printf \"%d\" (Lib.answer ())").reference(&library).build()?;
//! let copy = app.copy()?; // A build is shared through the cache: change only a copy.
//! assert_eq!(copy.run(&[])?.success()?, "42");
//! # anyhow::Ok(())
//! ```

mod cache;
mod install;
pub mod mono;
pub mod package;
mod process;
mod program;
mod project;
pub mod samples;
mod sdk;

use std::path::{Path, PathBuf};

pub use process::{Finished, TIME_LIMIT, run, run_within};
pub use program::{Program, copy_dir};
pub use project::{Config, Project};
pub use sdk::{SDKS_VARIABLE, Sdk};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("testkit is a folder of the workspace")
}

/// Cargo's output folder.
pub fn target_dir() -> PathBuf {
    repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// `sn`, which checks strong names independently of us.
pub fn strong_name_tool() -> anyhow::Result<PathBuf> {
    mono::tool("sn")
}
