//! Writes the ILWeave.MSBuild package, for `cargo xtask pack` and for the tests that restore it.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

/// The version of the package, which is that of the binary.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The machines that the package's targets can pick a binary for.
pub const HOSTS: [&str; 6] = ["linux-x64", "linux-arm64", "osx-x64", "osx-arm64", "win-x64", "win-arm64"];

/// Each file's name in the package, and in the checkout.
const FILES: [(&str, &str); 4] = [
    ("build/ILWeave.MSBuild.targets", "msbuild/ILWeave.MSBuild.targets"),
    ("build/ILWeave.targets", "msbuild/ILWeave.targets"),
    ("README.md", "msbuild/README.md"),
    ("LICENSE.txt", "LICENSE"),
];

const RELATIONSHIPS: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
  <Relationship Id="manifest" Type="http://schemas.microsoft.com/packaging/2010/07/manifest" Target="/ILWeave.MSBuild.nuspec" />
</Relationships>
"#;

/// The runtime identifier of this machine.
pub fn host() -> String {
    let system = OS.replace("macos", "osx").replace("windows", "win");
    format!("{system}-{}", ARCH.replace("x86_64", "x64").replace("aarch64", "arm64"))
}

/// The file name of the binary for a host.
pub fn binary_name(host: &str) -> &'static str {
    if host.starts_with("win") { "ilweave.exe" } else { "ilweave" }
}

/// Writes the package into `folder`, with a binary for each of these hosts, and returns its path.
pub fn write(folder: &Path, binaries: &[(String, PathBuf)], compression: CompressionMethod) -> Result<PathBuf> {
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let manifest = String::from_utf8(read(&crate::repository().join("msbuild/ILWeave.MSBuild.nuspec"))?)?;
    let mut parts = vec![("ILWeave.MSBuild.nuspec".to_owned(), manifest.replace("$version$", VERSION).into_bytes())];
    for (name, source) in FILES {
        parts.push((name.to_owned(), read(&crate::repository().join(source))?));
    }
    for (host, binary) in binaries {
        parts.push((format!("tools/{host}/{}", binary_name(host)), read(binary)?));
    }
    let types = content_types(parts.iter().map(|(name, _)| name));
    parts.extend([("_rels/.rels".to_owned(), RELATIONSHIPS.into()), ("[Content_Types].xml".to_owned(), types.into())]);

    let path = folder.join(format!("ILWeave.MSBuild.{VERSION}.nupkg"));
    let file = fs::create_dir_all(folder).and_then(|()| File::create(&path));
    let mut archive = zip::ZipWriter::new(file.with_context(|| format!("cannot write {}", path.display()))?);
    for (name, bytes) in parts {
        let mode = if name.starts_with("tools/") { 0o755 } else { 0o644 };
        archive
            .start_file(name, SimpleFileOptions::default().compression_method(compression).unix_permissions(mode))?;
        archive.write_all(&bytes)?;
    }
    archive.finish()?;
    Ok(path)
}

fn content_types<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let parts: String =
        names.map(|name| format!(r#"<Override PartName="/{name}" ContentType="application/octet" />"#)).collect();
    format!(
        r#"<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml" />{parts}
</Types>
"#
    )
}
