//! Compiles F# and C# as `dotnet build` would, but by calling the compiler directly, which costs far less.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::sdk::files_in;
use crate::{Program, Sdk, cache, mono};

/// What the SDK passes to every F# compilation.
const FSC_FLAGS: &str = "--nologo --debug:portable --noframework --warn:3 --warnaserror:3239 --fullpaths --flaterrors \
    --highentropyva+ --targetprofile:netcore --nocopyfsharpcore --deterministic+ --simpleresolution";

/// What the SDK passes to every C# compilation.
const CSC_FLAGS: &str = "-nologo -debug:portable -nostdlib+ -fullpaths -highentropyva+ -filealign:512 -deterministic+";

/// Runtime settings for a compiler that runs for seconds: they change its speed, not its output.
const SHORT_RUN: [(&str, &str); 6] = [
    ("DOTNET_gcServer", "0"),
    ("DOTNET_gcConcurrent", "0"),
    ("DOTNET_GCgen0size", "10000000"),
    ("DOTNET_TieredPGO", "0"),
    // In hexadecimal: 4 s, so that only a long compilation pays for tiering up.
    ("DOTNET_TC_CallCountingDelayMs", "1000"),
    ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
];

/// A build configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Config {
    /// Optimised, with tail calls.
    Release,
    /// Not optimised, without tail calls.
    Debug,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Language {
    FSharp,
    CSharp,
}

#[derive(Debug, Clone)]
enum Content {
    Bytes(Vec<u8>),
    File(PathBuf),
}

/// What to compile. It starts as a Release executable with the SDK's defaults.
///
/// The PDB names each source `/src/NAME` wherever it was built.
#[derive(Debug, Clone)]
#[must_use]
pub struct Project {
    sdk: &'static Sdk,
    language: Language,
    name: String,
    is_library: bool,
    is_for_mono: bool,
    config: Config,
    realsig: Option<bool>,
    tailcalls: Option<bool>,
    flags: Vec<String>,
    sources: Vec<String>,
    files: Vec<(String, Content)>,
    references: Vec<Program>,
}

impl Project {
    /// An F# assembly called `name`.
    pub fn fsharp(sdk: &'static Sdk, name: &str) -> Self {
        Self {
            sdk,
            language: Language::FSharp,
            name: name.to_owned(),
            is_library: false,
            is_for_mono: false,
            config: Config::Release,
            realsig: None,
            tailcalls: None,
            flags: Vec::new(),
            sources: Vec::new(),
            files: Vec::new(),
            references: Vec::new(),
        }
    }

    /// A C# assembly called `name`.
    pub fn csharp(sdk: &'static Sdk, name: &str) -> Self {
        Self { language: Language::CSharp, ..Self::fsharp(sdk, name) }
    }

    /// Builds a library instead of an executable.
    pub fn library(self) -> Self {
        Self { is_library: true, ..self }
    }

    /// Compiles against Mono's class library, and runs under `mono`. Its references must be for Mono too.
    pub fn for_mono(self) -> Self {
        Self { is_for_mono: true, ..self }
    }

    /// Chooses Release or Debug.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Sets F#'s `--realsig`, which is off unless asked for, and which SDK 6 does not know.
    pub fn realsig(self, on: bool) -> Self {
        Self { realsig: Some(on), ..self }
    }

    /// Sets F#'s `--tailcalls`, whatever the configuration.
    pub fn tailcalls(self, on: bool) -> Self {
        Self { tailcalls: Some(on), ..self }
    }

    /// Adds a compiler flag after the SDK's own, which it overrides. Paths are relative to the sources.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Adds a source file with this text.
    pub fn source(mut self, name: &str, text: impl Into<String>) -> Self {
        self.sources.push(name.to_owned());
        self.asset(name, text.into())
    }

    /// Adds the source file at `path`, which is absolute or relative to the root of the checkout.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        let path = crate::repository().join(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.sources.push(name.clone());
        self.files.push((name, Content::File(path)));
        self
    }

    /// Puts a file beside the sources for a flag to name, such as a key or a resource.
    pub fn asset(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.to_owned(), Content::Bytes(bytes.into())));
        self
    }

    /// References `library` and all that it references, and ships them with the output.
    pub fn reference(mut self, library: &Program) -> Self {
        self.references.push(library.clone());
        self
    }

    /// References and ships Mono.Cecil, which SDK 6 bundles for its trimmer.
    pub fn reference_cecil(mut self) -> Result<Self> {
        let library = Sdk::get(6)?.sdk_dir.join("Sdks/Microsoft.NET.ILLink.Tasks/tools/net6.0/Mono.Cecil.dll");
        self.files.push(("bin/Mono.Cecil.dll".to_owned(), Content::File(library)));
        Ok(self.flag("-r:bin/Mono.Cecil.dll"))
    }

    /// Compiles, unless the cache under `target/` holds the result of the same inputs.
    pub fn build(&self) -> Result<Program> {
        let (inputs, arguments) = (self.inputs()?, self.arguments()?);
        let mut hash = Sha256::new();
        hash.update(format!("{:?} {arguments:?} {}", self.language, self.runtime_config()));
        for (path, bytes) in &inputs {
            hash.update(format!("{path:?} {}", bytes.len()));
            hash.update(bytes);
        }
        let compiler = match self.language {
            Language::FSharp => self.sdk.fsharp_dir().join("fsc.dll"),
            Language::CSharp => self.sdk.sdk_dir.join("Roslyn").join("bincore").join("csc.dll"),
        };
        let key = format!("{}-{:.24}", self.sdk.version, format!("{:x}", hash.finalize()));
        let dir = cache::folder(&key, |dir| self.compile(&compiler, dir, &inputs, &arguments))?;
        self.program_in(&dir)
    }

    /// Compiles with another `fsc.dll` or `csc.dll`, past the cache. A faithful one gives the bytes that `build` gives.
    pub fn build_with(&self, compiler: &Path) -> Result<Program> {
        let temporary = cache::scratch()?;
        self.compile(compiler, temporary.path(), &self.inputs()?, &self.arguments()?)?;
        let program = self.program_in(temporary.path())?;
        Ok(Program { _temporary: Some(Arc::new(temporary)), ..program })
    }

    fn program_in(&self, dir: &Path) -> Result<Program> {
        let mut libraries = Vec::new();
        for library in &self.references {
            for name in library.libraries.iter().chain(library.is_fsharp.then_some(&library.name)) {
                if !libraries.contains(name) {
                    libraries.push(name.clone());
                }
            }
        }
        Ok(Program {
            sdk: self.sdk,
            name: self.name.clone(),
            dir: dir.join("bin"),
            is_fsharp: self.language == Language::FSharp,
            libraries,
            mono: self.is_for_mono.then(|| mono::tool("mono")).transpose()?,
            _temporary: None,
        })
    }

    /// What the build folder holds before the compiler runs: sources at the top, and dependencies in `bin`.
    fn inputs(&self) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let mut inputs = vec![(self.attributes_name().into(), self.attributes().into_bytes())];
        for (name, content) in &self.files {
            let bytes = match content {
                Content::Bytes(bytes) => bytes.clone(),
                Content::File(path) => read(path)?,
            };
            inputs.push((name.into(), bytes));
        }
        for (name, path) in self.dependencies("dll")?.into_iter().chain(self.dependencies("pdb")?) {
            inputs.push((Path::new("bin").join(name), read(&path)?));
        }
        Ok(inputs)
    }

    /// The files with this extension that ship with the output, by name.
    fn dependencies(&self, extension: &str) -> Result<std::collections::BTreeMap<String, PathBuf>> {
        let mut paths = Vec::new();
        if self.language == Language::FSharp && extension == "dll" {
            paths.push(self.sdk.fsharp_core()?);
        }
        for library in &self.references {
            paths.extend(files_in(library.dir(), extension)?);
        }
        Ok(paths.into_iter().map(|path| (path.file_name().unwrap_or_default().display().to_string(), path)).collect())
    }

    fn arguments(&self) -> Result<Vec<String>> {
        let sign = |on| if on { '+' } else { '-' };
        let release = self.config == Config::Release;
        let is_fsharp = self.language == Language::FSharp;
        let (fixed, dash) = if is_fsharp { (FSC_FLAGS, "--") } else { (CSC_FLAGS, "-") };
        let mut arguments: Vec<String> = fixed.split(' ').map(str::to_owned).collect();
        arguments.push(format!("{dash}out:bin/{}.dll", self.name));
        arguments.push(format!("{dash}target:{}", if self.is_library { "library" } else { "exe" }));
        arguments.push(format!("{dash}optimize{}", sign(release)));
        arguments.extend(self.symbols().iter().map(|symbol| format!("{dash}define:{symbol}")));
        if is_fsharp {
            arguments.push(format!("--tailcalls{}", sign(self.tailcalls.unwrap_or(release))));
            arguments.extend(self.is_for_mono.then(|| "--targetprofile:mscorlib".to_owned()));
            arguments.extend(self.realsig.map(|on| format!("--realsig{}", sign(on))));
        }
        arguments.extend(self.dependencies("dll")?.keys().map(|name| format!("-r:bin/{name}")));
        let framework = if self.is_for_mono { mono::reference_assemblies() } else { self.sdk.reference_assemblies() }?;
        arguments.extend(framework.iter().map(|path| format!("-r:{}", path.display())));
        arguments.extend(self.flags.iter().cloned());
        arguments.push(self.attributes_name().to_owned());
        arguments.extend(self.sources.iter().cloned());
        Ok(arguments)
    }

    fn symbols(&self) -> Vec<String> {
        let config = if self.config == Config::Release { "RELEASE" } else { "DEBUG" };
        if self.is_for_mono {
            return ["TRACE", config, "NETFRAMEWORK"].map(str::to_owned).into();
        }
        let versions = (5..=self.sdk.major).map(|major| format!("NET{major}_0_OR_GREATER"));
        ["TRACE", config, "NET", "NETCOREAPP"].map(str::to_owned).into_iter().chain(versions).collect()
    }

    fn attributes_name(&self) -> &'static str {
        match self.language {
            Language::FSharp => "AssemblyAttributes.fs",
            Language::CSharp => "AssemblyAttributes.cs",
        }
    }

    fn attributes(&self) -> String {
        let target = match self.is_for_mono {
            true => ".NETFramework,Version=v4.8".to_owned(),
            false => format!(".NETCoreApp,Version=v{}.0", self.sdk.major),
        };
        let framework = format!("assembly: System.Runtime.Versioning.TargetFrameworkAttribute(\"{target}\")");
        match self.language {
            Language::FSharp => format!("namespace Microsoft.BuildSettings\n[<{framework}>]\ndo ()\n"),
            Language::CSharp => format!("[{framework}]\n"),
        }
    }

    fn runtime_config(&self) -> String {
        let framework =
            serde_json::json!({ "name": "Microsoft.NETCore.App", "version": format!("{}.0.0", self.sdk.major) });
        let options = serde_json::json!({
            "tfm": self.sdk.framework(),
            "framework": framework,
            "configProperties": { "System.Globalization.Invariant": true },
        });
        serde_json::json!({ "runtimeOptions": options }).to_string()
    }

    fn compile(&self, compiler: &Path, dir: &Path, inputs: &[(PathBuf, Vec<u8>)], arguments: &[String]) -> Result<()> {
        fs::create_dir(dir.join("bin"))?;
        for (path, bytes) in inputs {
            fs::write(dir.join(path), bytes)?;
        }
        if !self.is_library && !self.is_for_mono {
            fs::write(dir.join("bin").join(format!("{}.runtimeconfig.json", self.name)), self.runtime_config())?;
        }
        // The compiler sees its working folder with links resolved.
        let seen = if cfg!(windows) { dir.to_owned() } else { dir.canonicalize()? };
        let mut command = self.sdk.dotnet();
        command.current_dir(dir).envs(SHORT_RUN).arg(compiler);
        let lines = match self.language {
            Language::FSharp => {
                command.arg(format!("--pathmap:{}=/src", seen.display()));
                arguments.join("\n")
            }
            Language::CSharp => {
                command.arg("-noconfig").arg(format!("-pathmap:{}=/src", seen.display()));
                arguments.iter().map(|argument| format!("\"{argument}\"\n")).collect()
            }
        };
        // The references alone are too long for a command line on Windows.
        fs::write(dir.join("arguments.rsp"), lines)?;
        let finished = crate::run(command.arg("@arguments.rsp"))?;
        finished.success().with_context(|| format!("{} does not compile with {}", self.name, self.sdk))?;
        Ok(())
    }
}
