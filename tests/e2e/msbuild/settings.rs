//! The properties, and what happens when they change.

use std::fs;
use std::io::Write;
use std::process::Command;

use anyhow::Result;
use ilweave_rewriter::application::build::Facts;
use ilweave_rewriter::{Options, Outcome, Pass, Signing, TailPolicy};
use testkit::Sdk;

use super::LIB;
use super::workspace::{Hook, Workspace, touched};

const BUILD: &str = "build Lib -c Release --no-restore";
/// Stops short of compiling, which takes longer and for some platforms needs packs that the SDK lacks.
const PREPARE: &str = "msbuild Lib -t:BuildOnlySettings,ResolveReferences,_GenerateCompileDependencyCache \
    -p:Configuration=Release -p:TargetFramework=TFM -p:IntermediateOutputPath=out/";

fn restored(project: &str) -> Result<Workspace> {
    let solution = Workspace::new(Sdk::newest()?, Hook::Init)?;
    solution.dotnet(&format!("restore {project}"))?;
    Ok(solution)
}

#[test]
fn each_change_of_setting_takes_effect_and_a_failure_stays_one() -> Result<()> {
    let solution = restored("Lib")?;
    solution.dotnet("build Lib --no-restore -warnaserror -p:ILWeavePath=missing")?;
    assert!(!solution.is_woven("Lib/bin/Debug/TFM/Lib.dll")?);
    solution.require_error(&format!("{BUILD} -p:ILWeavePath=missing"), "ILW001", &["'missing'", "ILWeavePath"])?;

    let settings = "<ILWeavePasses>strip-tail, native-int; merge-returns</ILWeavePasses>
        <ILWeaveSkip>merge-returns</ILWeaveSkip>
        <ILWeaveExclude>
            *.fs;
            Lib.my st?p
        </ILWeaveExclude>
        <ILWeaveTailPolicy>strict</ILWeaveTailPolicy>
        <ILWeaveTrust>fsharp.core</ILWeaveTrust>
        <ILWeaveRuntime>win-arm64</ILWeaveRuntime>
        <ILWeaveBisectLimit>7</ILWeaveBisectLimit>
        <SignAssembly>";
    solution.replace("Lib/Lib.fsproj", "<SignAssembly>", settings)?;
    solution.dotnet(BUILD)?;
    let mut options = Options::default();
    options.passes = [Pass::StripTail, Pass::NativeInt].into();
    options.exclude = vec!["*.fs".into(), "Lib.my st?p".into()];
    options.tail_policy = TailPolicy::Strict;
    options.trust = vec!["fsharp.core".into()];
    options.runtime = Some("win-arm64".into());
    options.bisect_limit = Some(7);
    options.signing = Signing::Key(solution.path("my key.snk"));
    assert_eq!(ilweave_rewriter::rewrite(&solution.path(LIB), None, &options)?.outcome, Outcome::AlreadyWoven);

    for _ in 0..2 {
        solution.require_error(&format!("{BUILD} -p:ILWeaveKeyFile=lost.snk"), "ILW002", &["lost.snk: cannot read"])?;
    }
    solution.dotnet(&format!("{BUILD} -p:ILWeaveEnabled=false"))?;
    assert!(!solution.is_woven(LIB)?);
    assert!(!solution.path("Lib/obj/Release/TFM/ilweave/unwoven/Lib.dll").exists());
    Ok(())
}

#[test]
fn the_platform_and_the_tool_reach_the_inputs_of_the_compilation() -> Result<()> {
    let solution = restored("Lib")?;
    let prepare = |flags: &str| -> Result<(String, Vec<u8>)> {
        solution.dotnet(&format!("{PREPARE} {flags}"))?;
        let arguments = String::from_utf8(solution.read("Lib/out/ilweave/compile.rsp")?)?;
        Ok((arguments, solution.read("Lib/out/Lib.fsproj.CoreCompileInputs.cache")?))
    };
    const SKIP: &str = "--skip=guard-tail-calls";
    let (arguments, hash) = prepare("")?;
    assert!(!arguments.contains("--runtime") && !arguments.contains(SKIP), "{arguments}");
    for flag in ["-p:PublishAot=true", "-p:UseMonoRuntime=true", "-p:UsingMicrosoftNETSdkWebAssembly=true"] {
        let (arguments, other_hash) = prepare(flag)?;
        assert!(arguments.contains(SKIP) && other_hash != hash, "{flag}: {arguments}");
    }
    // dotnet stands in for another version of the tool, since it answers --version too.
    assert_ne!(prepare("-p:ILWeavePath=dotnet")?.1, hash);

    let flags = "-p:DesignTimeBuild=true -p:SkipCompilerExecution=true -p:ILWeavePath=missing";
    let written = touched(&solution.path("Lib"), || {
        solution.dotnet(&format!("msbuild Lib -t:Compile -p:Configuration=Release -p:TargetFramework=TFM {flags}"))
    })?;
    assert!(!written.iter().any(|path| path.iter().any(|part| part == "ilweave")), "{written:?}");
    Ok(())
}

#[test]
fn implementations_are_passed_and_those_relied_on_are_inputs() -> Result<()> {
    let solution = Workspace::new(Sdk::newest()?, Hook::Init)?;
    let mut package = zip::ZipWriter::new(fs::File::create(solution.path("feed/Parts.1.0.0.nupkg"))?);
    let mut add = |name: &str, bytes: &[u8]| -> Result<()> {
        package.start_file(name, zip::write::SimpleFileOptions::default())?;
        Ok(package.write_all(bytes)?)
    };
    let facts = "<id>Parts</id><version>1.0.0</version><authors>-</authors><description>-</description>";
    add("Parts.nuspec", format!("<package><metadata>{facts}</metadata></package>").as_bytes())?;
    let assembly = fs::read(crate::application::base(Sdk::newest()?, 1)?.dll())?;
    for file in ["ref/net6.0/Base", "lib/net6.0/Base", "lib/net6.0/Varying", "runtimes/win/lib/net6.0/Varying"] {
        add(&format!("{file}.dll"), &assembly)?;
    }
    package.finish()?;
    solution.replace(
        "Lib/Lib.fsproj",
        "<Compile ",
        r#"<PackageReference Include="Parts" Version="1.0.0" /><Compile "#,
    )?;
    solution.dotnet("restore Lib")?;

    let cases = [("-p:ILWeaveTrust=base", true, false), ("-p:OutputType=Exe", true, true), ("", false, false)];
    for (flag, relies_on_base, relies_on_core) in cases {
        let inputs = solution.dotnet(&format!("{PREPARE} -getItem:CustomAdditionalCompileInputs {flag}"))?;
        let inputs = inputs.replace(r"\\", "/");
        assert_eq!(inputs.contains("lib/net6.0/Base.dll"), relies_on_base, "{flag}");
        assert_eq!(inputs.contains("FSharp.Core.dll"), relies_on_core, "{flag}");
        let arguments = String::from_utf8(solution.read("Lib/out/ilweave/compile.rsp")?)?.replace('\\', "/");
        let first = arguments.lines().find(|line| line.ends_with("/Base.dll"));
        assert!(first.is_some_and(|line| line.contains("/lib/")) && !arguments.contains("Varying"), "{arguments}");
    }
    Ok(())
}

#[test]
fn blank_signatures_and_a_key_among_the_flags_are_followed() -> Result<()> {
    signing_is_followed(Sdk::newest()?)
}

#[test]
#[ignore = "slow"]
fn slow_signing_is_followed_with_every_sdk() -> Result<()> {
    Sdk::under_test()?.into_iter().try_for_each(signing_is_followed)
}

fn signing_is_followed(sdk: &'static Sdk) -> Result<()> {
    let solution = Workspace::new(sdk, Hook::Init)?;
    let mut extract = Command::new(testkit::strong_name_tool()?);
    testkit::run(extract.args(["-p", "my key.snk", "Lib/public.snk"]).current_dir(solution.path("")))?.success()?;
    for property in ["PublicSign", "DelaySign"] {
        let flags = format!("-p:{property}=true -p:AssemblyOriginatorKeyFile=public.snk");
        solution.dotnet(&format!("build Lib -c Release -warnaserror -t:Rebuild {flags}"))?;
        let woven = Facts::read(&solution.path(LIB))?;
        assert!(woven.is_woven() && woven.has_key(&solution.path("my key.snk")), "{property} with {sdk}");
        assert!(!woven.is_fully_signed(), "{property} with {sdk}");
    }

    fs::rename(solution.path("my key.snk"), solution.path("Lib/other key.snk"))?;
    let flags = r#"<OtherFlags>--keyfile:"other key.snk" --nowarn:52</OtherFlags>"#;
    solution.replace("Lib/Lib.fsproj", "<SignAssembly>true</SignAssembly>", flags)?;
    solution.dotnet(&format!("{BUILD} -p:DebugType=embedded"))?;
    assert!(solution.is_woven(LIB)? && solution.has_valid_signature(LIB)?);
    Ok(())
}
