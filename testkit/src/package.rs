//! Writes the ILWeave.MSBuild package and the dotnet tool, for `cargo xtask pack` and for the tests that restore them.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use crate::{Project, Sdk};

/// The version of the package, which is that of the binary.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The machines that the package's targets can pick a binary for.
pub const HOSTS: [&str; 6] = ["linux-x64", "linux-arm64", "osx-x64", "osx-arm64", "win-x64", "win-arm64"];

/// The oldest SDK that can install the tool.
const TOOL_SDK: u32 = 6;
const TOOL_FOLDER: &str = "tools/net6.0/any";

/// Each file's name in the package, and in the checkout.
const TOOL_FILES: [(&str, &str); 4] = [
    ("tools/net6.0/any/DotnetToolSettings.xml", "tool/DotnetToolSettings.xml"),
    ("tools/net6.0/any/Launcher.runtimeconfig.json", "tool/Launcher.runtimeconfig.json"),
    ("README.md", "tool/README.md"),
    ("LICENSE.txt", "LICENSE"),
];
const FILES: [(&str, &str); 4] = [
    ("build/ILWeave.MSBuild.targets", "msbuild/ILWeave.MSBuild.targets"),
    ("build/ILWeave.targets", "msbuild/ILWeave.targets"),
    ("README.md", "msbuild/README.md"),
    ("LICENSE.txt", "LICENSE"),
];

const RELATIONSHIPS: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
  <Relationship Id="manifest" Type="http://schemas.microsoft.com/packaging/2010/07/manifest" Target="/$id$.nuspec" />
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

/// Writes ILWeave.MSBuild into `folder`, with a binary for each of these hosts, and returns its path.
pub fn write(folder: &Path, binaries: &[(String, PathBuf)], compression: CompressionMethod) -> Result<PathBuf> {
    write_package(folder, "msbuild/ILWeave.MSBuild.nuspec", files(&FILES, "tools", binaries), compression)
}

/// The same for the dotnet tool.
pub fn write_tool(folder: &Path, binaries: &[(String, PathBuf)], compression: CompressionMethod) -> Result<PathBuf> {
    let launcher = Project::csharp(Sdk::get(TOOL_SDK)?, "Launcher").file("tool/Launcher.cs").build()?;
    let mut files = files(&TOOL_FILES, &format!("{TOOL_FOLDER}/native"), binaries);
    files.push((format!("{TOOL_FOLDER}/Launcher.dll"), launcher.dll()));
    write_package(folder, "tool/ilweave.nuspec", files, compression)
}

fn files(sources: &[(&str, &str)], binary_folder: &str, binaries: &[(String, PathBuf)]) -> Vec<(String, PathBuf)> {
    let sources = sources.iter().map(|&(name, source)| (name.to_owned(), crate::repository().join(source)));
    let place =
        |(host, binary): &(String, PathBuf)| (format!("{binary_folder}/{host}/{}", binary_name(host)), binary.clone());
    sources.chain(binaries.iter().map(place)).collect()
}

fn write_package(
    folder: &Path,
    nuspec: &str,
    files: Vec<(String, PathBuf)>,
    compression: CompressionMethod,
) -> Result<PathBuf> {
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let id = Path::new(nuspec).file_stem().unwrap_or_default().to_string_lossy();
    let manifest = String::from_utf8(read(&crate::repository().join(nuspec))?)?;
    let mut parts = vec![(format!("{id}.nuspec"), manifest.replace("$version$", VERSION).into_bytes())];
    for (name, source) in files {
        parts.push((name, read(&source)?));
    }
    let types = content_types(parts.iter().map(|(name, _)| name));
    parts.extend([
        ("_rels/.rels".to_owned(), RELATIONSHIPS.replace("$id$", &id).into()),
        ("[Content_Types].xml".to_owned(), types.into()),
    ]);

    let path = folder.join(format!("{id}.{VERSION}.nupkg"));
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
