//! Measures against Mono.Cecil.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> anyhow::Result<()> {
    anyhow::bail!("`cecil` is not written yet")
}
