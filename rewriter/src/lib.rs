//! Rewrites .NET assemblies to run faster, and checks such rewrites.

mod analysis;
pub mod application;
pub mod diff;
mod error;
mod findings;
mod fsharp;
mod il;
mod ir;
mod manifest;
mod metadata;
mod model;
mod options;
mod output;
mod pass_list;
mod passes;
mod pdb;
mod pe;
pub mod profile;
mod reason;
mod report;
mod rules;
mod transform;
pub mod verify;
mod weave;

pub use error::{Error, ErrorKind};
pub use options::{Options, Pass, Signing, TailPolicy};
pub use reason::Reason;
pub use report::{Decision, Outcome, PassSummary, Place, Reliance, Report, SourceLine};
pub use weave::*;
