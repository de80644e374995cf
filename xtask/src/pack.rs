//! Packs the two NuGet packages.

use std::path::PathBuf;

use anyhow::Result;
use testkit::package::{self, CompressionMethod};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder with a binary for every host, as linux-x64/ilweave [default: build one, for this machine alone]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// The folder to write the packages to [default: target/nuget]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let binaries = match arguments.binaries {
        Some(dir) => package::HOSTS.map(|host| (host.into(), dir.join(host).join(package::binary_name(host)))).into(),
        None => vec![(package::host(), crate::release_binary()?)],
    };
    let folder = arguments.output.unwrap_or_else(|| testkit::target_dir().join("nuget"));
    for write in [package::write, package::write_tool] {
        println!("{}", write(&folder, &binaries, CompressionMethod::Deflated)?.display());
    }
    Ok(())
}
