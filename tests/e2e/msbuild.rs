//! Weaving in the build, with real `dotnet` commands.

mod settings;
pub mod workspace;

use std::fs::{self, File};
use std::io::Read;

use anyhow::Result;
use ilweave_rewriter::{Pass, Reason, diff};
use testkit::Sdk;

use crate::application::{base, library};
use crate::harness;
use workspace::{Hook, Workspace, times, touched};

const APP: &str = "App/bin/Release/TFM/App.dll";
const LIB: &str = "Lib/bin/Release/TFM/Lib.dll";

/// Each SDK takes one way in, and `slow_` below takes the other.
#[test]
fn a_solution_is_woven_through_every_command() -> Result<()> {
    let hooks = [Hook::Package, Hook::Init].into_iter().cycle();
    Sdk::under_test()?.into_iter().zip(hooks).try_for_each(|(sdk, hook)| every_command(sdk, hook))
}

#[test]
#[ignore = "slow"]
fn slow_a_solution_is_woven_through_every_command() -> Result<()> {
    let hooks = [Hook::Init, Hook::Package].into_iter().cycle();
    Sdk::under_test()?.into_iter().zip(hooks).try_for_each(|(sdk, hook)| every_command(sdk, hook))
}

#[test]
fn a_fold_in_a_library_leaves_no_prefix_or_closure_in_the_executable() -> Result<()> {
    let solution = Workspace::new(Sdk::newest()?, Hook::Init)?;
    let toolkit = fs::read_to_string(testkit::repository().join("tests/e2e/promises/Toolkit.fs"))?;
    fs::write(solution.path("Lib/Lib.fs"), toolkit)?;
    let app = "module App
[<assembly: System.Reflection.AssemblyKeyFile(\"../my key.snk\")>]
do ()
let product (items: ResizeArray<int>) = Toolkit.foldOver (fun all (item: int) -> all * item) 1 (items.GetEnumerator())
System.Console.WriteLine(product (ResizeArray [ 2; 3; 7 ]))";
    fs::write(solution.path("App/App.fs"), app)?;
    solution.dotnet("build App -c Release")?;
    assert!(solution.is_woven(LIB)?);
    assert_eq!(solution.dotnet(APP)?.trim(), "42");
    let methods = diff::compare(&solution.path("App/obj/Release/TFM/ilweave/unwoven/App.dll"), &solution.path(APP))?;
    let product = methods.iter().find(|method| method.name.starts_with("App::product")).expect("it is public");
    let costs = |method: &Option<diff::Method>| {
        let code = method.iter().flat_map(|method| &method.il);
        code.filter(|line| line.contains("tail.") || line.contains("@_instance")).count()
    };
    assert_eq!((product.change, costs(&product.before), costs(&product.after)), (diff::Change::Changed, 2, 0));
    Ok(())
}

fn every_command(sdk: &'static Sdk, hook: Hook) -> Result<()> {
    let solution = Workspace::new(sdk, hook)?;
    solution.replace("Lib/Lib.fsproj", "$(Framework)", "$(Framework);$(Framework)-windows")?;
    builds_once(&solution)?;
    packs_and_publishes(&solution)?;
    follows_a_body(&solution)?;

    let woven = solution.read(APP)?;
    let written = touched(&solution.path("App/obj"), || {
        solution.dotnet("msbuild App -t:Rebuild -p:Configuration=Release -p:BuildProjectReferences=false")
    })?;
    assert!(written.iter().any(|path| path.ends_with("unwoven/App.dll")));
    assert!(solution.read(APP)? == woven, "a rebuild gave other bytes");

    solution.dotnet("clean All.sln -c Release")?;
    for project in ["App", "Host", "Lib"] {
        let mut left = times(&solution.path(project))?;
        left.retain(|path, _| path.iter().any(|part| part == "ilweave"));
        assert!(left.is_empty(), "{left:?}");
    }
    Ok(())
}

fn builds_once(solution: &Workspace) -> Result<()> {
    let build = || solution.dotnet("build All.sln -c Release -m -warnaserror");
    build()?;
    for file in [APP, LIB, "Lib/bin/Release/TFM-windows/Lib.dll", "Host/bin/Release/TFM/Lib.dll"] {
        assert!(solution.is_woven(file)? && solution.has_valid_signature(file)?, "{file}");
    }
    for file in ["App/obj/Release/TFM/ilweave/unwoven/App.dll", "Host/bin/Release/TFM/Host.dll"] {
        assert!(!solution.is_woven(file)?, "{file}");
    }
    assert!(solution.report("Lib")?.relied_on.is_empty());
    assert!(solution.report("App")?.relied_on.iter().any(|reliance| reliance.name == "Lib"));

    let mut written = touched(&solution.path(""), build)?;
    // SDK 10 writes this in every build.
    written.retain(|path| !path.ends_with("ILLink.Substitutions.xml"));
    assert!(written.is_empty(), "{written:?}");
    Ok(())
}

fn packs_and_publishes(solution: &Workspace) -> Result<()> {
    let printed = solution.dotnet("pack Lib -c Release -o packed --no-restore -warnaserror")?;
    assert!(printed.contains("the package gets the woven Lib.dll"), "{printed}");
    let mut package = zip::ZipArchive::new(File::open(solution.path("packed/Lib.1.0.0.nupkg"))?)?;
    let libraries: Vec<_> = package.file_names().filter(|name| name.ends_with(".dll")).map(str::to_owned).collect();
    assert_eq!(libraries.len(), 2);
    for name in libraries {
        let mut packed = Vec::new();
        package.by_name(&name)?.read_to_end(&mut packed)?;
        let framework = if name.contains("windows") { "TFM-windows" } else { "TFM" };
        assert!(packed == solution.read(&LIB.replace("TFM", framework))?, "{name}");
    }
    assert!(!std::io::read_to_string(package.by_name("Lib.nuspec")?)?.contains("ILWeave"));

    for flag in ["--no-restore", "--no-build"] {
        solution.dotnet(&format!("publish App -c Release -o published -warnaserror {flag}"))?;
        for file in ["App.dll", "App.pdb", "Lib.dll", "FSharp.Core.dll"] {
            assert!(solution.read(&format!("published/{file}"))? == solution.read(&APP.replace("App.dll", file))?);
        }
    }
    assert_eq!(solution.dotnet("published/App.dll")?, "5000001\n");
    Ok(())
}

/// The new body closes a cycle of tail calls, which overflows the stack unless the caller's prefix comes back.
fn follows_a_body(solution: &Workspace) -> Result<()> {
    let reasons = || -> Result<Vec<Reason>> {
        let decisions = solution.report("App")?.decisions.into_iter();
        Ok(decisions
            .filter(|it| it.pass == Pass::StripTail && it.place.name == "App.countDown")
            .map(|it| it.reason)
            .collect())
    };
    assert_eq!(reasons()?, [Reason::TailChainEnds]);
    solution.replace("Lib/Lib.fs", ": int = n", ": int = next n")?;
    solution.dotnet("build Lib -c Release -f TFM --no-restore")?;
    // F# often changes the reference assembly along with a body, which would rebuild the caller without our help.
    let reference = solution.path("Lib/obj/Release/TFM/ref/Lib.dll");
    let compiled = solution.path("App/obj/Release/TFM/ilweave/compile.rsp").metadata()?.modified()?;
    File::options().write(true).open(&reference)?.set_modified(compiled)?;
    assert_eq!(solution.dotnet("run --project App -c Release --no-restore")?, "2\n");
    assert_eq!(reference.metadata()?.modified()?, compiled);
    assert_eq!(reasons()?, [Reason::OnTailCycle]);
    Ok(())
}

#[test]
fn an_executable_must_ship_what_its_libraries_relied_on() -> Result<()> {
    let sdk = Sdk::newest()?;
    let library = harness::weave(&library(sdk)?, &["--trust", "Base"])?.after;
    let solution = Workspace::new(sdk, Hook::Init)?;
    let references = r#"<Reference Include="../Lib.dll;../Base.dll;../FSharp.Core.dll" />"#;
    solution.replace("Host/Host.csproj", r#"<ProjectReference Include="../Lib/Lib.fsproj" />"#, references)?;
    fs::copy(library.dll(), solution.path("Lib.dll"))?;
    fs::copy(sdk.fsharp_core()?, solution.path("FSharp.Core.dll"))?;

    fs::copy(base(sdk, 1)?.dll(), solution.path("Base.dll"))?;
    solution.dotnet("build Host")?;
    fs::copy(base(sdk, 2)?.dll(), solution.path("Base.dll"))?;
    let words = ["Lib.dll: was optimised for one particular build of Base", "Use the same Base for both"];
    solution.require_error("build Host --no-restore", "ILW003", &words)?;
    solution.require_error("build Host --no-restore", "ILW003", &words)?;
    solution.require_error("publish Host -c Debug --no-build", "ILW004", &words)
}
