//! Times the samples.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> anyhow::Result<()> {
    anyhow::bail!("`bench` is not written yet")
}
