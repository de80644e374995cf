//! Packs the NuGet package.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> anyhow::Result<()> {
    anyhow::bail!("`pack` is not written yet")
}
