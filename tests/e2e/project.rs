//! The commands on a whole solution, and the dotnet tool. The recipes are read from the manual.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testkit::package::{self, CompressionMethod};
use testkit::{Finished, Sdk};

use crate::harness::ILWEAVE;
use crate::msbuild::workspace::{Hook, Workspace, touched};

fn solution(hook: Hook) -> Result<Workspace> {
    Workspace::of("tests/e2e/project/solution", Sdk::newest()?, hook)
}

/// The command lines of the manual that stand under this heading.
fn recipe(heading: &str) -> Result<Vec<&'static str>> {
    let (_, rest) = include_str!("../../docs/getting-started.md")
        .split_once(&format!("## {heading}\n"))
        .context("no such heading")?;
    let lines = rest.lines().take_while(|line| !line.starts_with("## ")).filter_map(|line| line.strip_prefix("    "));
    Ok(lines.map(|line| line.split('#').next().unwrap_or(line).trim()).collect())
}

fn require(finished: &Finished, status: i32, words: &[&str]) -> Result<()> {
    let is_said = |word: &&str| finished.stdout.contains(word) || finished.stderr.contains(word);
    ensure!(
        finished.status.code() == Some(status) && words.iter().all(is_said),
        "not {status} with {words:?}: {finished}"
    );
    Ok(())
}

#[test]
fn the_manuals_checks_work_without_init_and_write_nothing() -> Result<()> {
    let solution = solution(Hook::None)?;
    let expected: [&[&str]; 4] = [
        &["ok      Money.dll", "ok      Orders.dll", "ok      App.dll", "ok      run", "Tests: 2 tests on each build"],
        &["The builds differ in App.dll, Money.dll, Orders.dll", "confidence interval"],
        &[
            "Money.fs:9",
            "became one loop",
            "to gain more: write the format at the call",
            "ILWeaveTrust with Money would help",
        ],
        &["Money.dll", "changed Money::total"],
    ];
    let lines = recipe("Try it")?;
    assert_eq!(lines.len(), expected.len());
    let run_all = || {
        let run =
            |(line, words): (&&str, &[&str])| require(&solution.ilweave(line.trim_start_matches("ilweave"))?, 0, words);
        lines.iter().zip(expected).try_for_each(run)
    };
    assert!(touched(&solution.path(""), run_all)?.is_empty());
    Ok(())
}

#[test]
fn a_fault_in_a_librarys_weave_is_caught() -> Result<()> {
    let solution = solution(Hook::Init)?;
    // 1234567 becomes 135.
    fs::write(solution.path("Money/plant.pl"), r"s/\x87\xd6\x12\x00/\x87\x00\x00\x00/g")?;
    let plant = r#"<Target Name="Plant" AfterTargets="ILWeave">
        <Exec Command="perl -0777 -pi plant.pl '@(IntermediateAssembly)'" />
        </Target></Project>"#;
    solution.replace("Money/Money.fsproj", "</Project>", plant)?;
    let words = ["standard output differs at line 1", "adds up passed unwoven, but failed woven"];
    require(&solution.ilweave("verify MyApp.sln --run --test")?, 1, &words)
}

#[test]
fn what_cannot_be_built_or_chosen_is_bad_input() -> Result<()> {
    let solution = solution(Hook::None)?;
    require(&solution.ilweave("verify Missing.fsproj")?, 2, &["Missing.fsproj: there is no such project"])?;
    require(&solution.ilweave("init Missing.sln")?, 2, &["Missing.sln: there is no such project"])?;
    solution.replace(
        "Money/Money.fsproj",
        "<TargetFramework>$(Framework)</TargetFramework>",
        "<TargetFrameworks>$(Framework);$(Framework)-windows</TargetFrameworks>",
    )?;
    require(&solution.ilweave("explain Money/Money.fsproj")?, 2, &["several target frameworks", "--framework"])?;

    let sarif: Value =
        serde_json::from_str(&solution.ilweave("explain Money --framework TFM --format sarif")?.success()?)?;
    let places =
        sarif["runs"][0]["results"].as_array().into_iter().flatten().map(|it| &it["locations"][0]["physicalLocation"]);
    assert!(
        places
            .into_iter()
            .any(|it| it["artifactLocation"]["uri"] == "Money/Money.fs" && it["region"]["startLine"] == 9),
        "{sarif}"
    );

    solution.replace("Tests/Tests.fsproj", "<IsTestProject>true</IsTestProject>", "")?;
    require(
        &solution.ilweave("bench MyApp.sln --framework TFM")?,
        2,
        &["several executables (App.fsproj, Tests.fsproj)", "--app"],
    )?;
    solution.replace("Money/Money.fs", "1234567", "oops")?;
    require(&solution.ilweave("diff Money --framework TFM")?, 2, &["does not build", "Money.fs(9,", "FS0039"])
}

#[test]
fn the_tool_installs_from_a_folder_and_weaves_whole_builds() -> Result<()> {
    let solution = solution(Hook::None)?;
    package::write_tool(&solution.path("feed"), &[(package::host(), ILWEAVE.into())], CompressionMethod::Stored)?;
    let mut printed = String::new();
    for line in [recipe("Install")?, recipe("Weave every Release build")?].concat() {
        let line = line.strip_prefix("dotnet").context("the recipe is not for a local tool")?;
        printed = solution.dotnet(line)?;
    }
    for name in ["Money.dll", "Orders.dll", "App.dll"] {
        assert_eq!(printed.matches(&format!("ilweave: {name}: ")).count(), 1, "{printed}");
    }
    let bytes = || solution.dotnet("App/bin/Release/TFM/App.dll bytes");
    assert_ne!(bytes()?.trim(), "true 0");

    solution.dotnet("ilweave init MyApp.sln --application")?;
    let build = "build App -c Release --no-restore -warnaserror -p:ILWeaveVerify=true -p:ILWeaveKeep=Mony";
    let printed = solution.dotnet(build)?;
    assert!(
        printed.contains("'Mony' matches no assembly that ships; the nearest is 'Money'")
            && printed.contains(", verified"),
        "{printed}"
    );
    assert_eq!(bytes()?.trim(), "true 0");
    let mut written = touched(&solution.path(""), || solution.dotnet(build))?;
    // The F# SDK writes that one in every build.
    written.retain(|path| !path.ends_with("ILLink.Substitutions.xml"));
    assert!(written.is_empty(), "{written:?}");

    solution.dotnet("clean App -c Release")?;
    for left in ["bin/Release/TFM/FSharp.Core.dll", "bin/Release/TFM/App.dll", "obj/Release/TFM/ilweave/whole/App.dll"]
    {
        assert!(!solution.path(&format!("App/{left}")).exists(), "{left}");
    }
    solution.dotnet(build)?;
    solution.dotnet(&format!("{build} -p:ILWeaveWholeBuild=false"))?;
    assert!(!solution.is_woven("App/bin/Release/TFM/FSharp.Core.dll")?);
    assert!(!solution.path("App/obj/Release/TFM/ilweave/whole/FSharp.Core.dll").exists());

    solution.dotnet("ilweave init --undo")?;
    assert!(
        !solution.path("Directory.Build.targets").exists() && !solution.path("ILWeave.Application.targets").exists()
    );

    solution.dotnet("tool install ilweave --tool-path tools")?;
    let version = testkit::run(&mut solution.command_of(&solution.path("tools/ilweave"), "--version"))?.success()?;
    assert_eq!(version.trim(), format!("ilweave {}", package::VERSION));
    Ok(())
}

#[test]
fn the_package_serves_a_binary_that_may_not_be_run_and_native_aot() -> Result<()> {
    let solution = Workspace::new(Sdk::newest()?, Hook::Package)?;
    // Where NativeAOT gathers its inputs, up to .NET 9.
    let gather = r#"<Target Name="_ComputeAssembliesToCompileToNative" BeforeTargets="ComputeResolvedFilesToPublishList">
        <Message Importance="high" Text="native inputs: @(IntermediateAssembly);@(_ResolvedCopyLocalPublishAssets)" />
        </Target></Project>"#;
    solution.replace("App/App.fsproj", "</Project>", gather)?;
    solution.dotnet("restore App")?;
    let binary = solution.package_cache().join(format!(
        "ilweave.msbuild/{}/tools/{}/ilweave",
        package::VERSION,
        package::host()
    ));
    #[cfg(unix)]
    fs::set_permissions(binary, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    let printed = solution.dotnet("publish App --no-restore -p:ILWeaveApplication=true")?;
    let inputs = printed.lines().find(|line| line.contains("native inputs:")).unwrap_or_default();
    assert!(
        ["App.dll", "Lib.dll", "FSharp.Core.dll"].iter().all(|name| inputs.contains(&format!("whole/{name}"))),
        "{printed}"
    );

    // Windows allows 260 characters, so no path of ours may be longer than the SDK's own.
    let files = crate::msbuild::workspace::times(&solution.path("App/obj"))?;
    let longest = |is_ours: bool| {
        files
            .keys()
            .filter(|path| path.iter().any(|part| part == "ilweave") == is_ours)
            .map(|path| path.as_os_str().len())
            .max()
    };
    assert!(longest(true).is_some() && longest(true) <= longest(false), "{files:?}");
    Ok(())
}
