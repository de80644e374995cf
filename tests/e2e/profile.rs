//! `ilweave profile`, and weaving by a profile. One line takes nearly all the time, so nothing depends on speed.

use std::fs;

use anyhow::Result;
use ilweave_rewriter::Reason;
use serde_json::{Value, json};
use testkit::{Project, Sdk};

use crate::cli::assert_refused;
use crate::harness::{ilweave, ilweave_with, rewrite};
use crate::msbuild::workspace::{Hook, Workspace};

const SOURCE: &str = "tests/e2e/profile/Hot.fs";

fn line_of(marker: &str) -> usize {
    include_str!("profile/Hot.fs").lines().position(|line| line.ends_with(marker)).expect("it is marked") + 1
}

#[test]
fn time_and_memory_are_charged_to_the_users_line_and_waiting_is_not() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let (program, scratch) = (Project::fsharp(sdk, "App").file(SOURCE).build()?, tempfile::tempdir()?);
        let mut command = ilweave_with(sdk);
        command.current_dir(scratch.path()).arg("profile").arg(program.dll());
        let page =
            testkit::run(command.args(["-o", "p.json", "--svg", "p.svg", "--trace", "p.nettrace"]))?.success()?;
        let (time, memory) = page.split_once("Allocated").expect("there are two rankings");
        let first = |ranking: &str| ranking.lines().nth(1).unwrap_or_default().to_owned();
        assert!(first(time).ends_with(&format!("Hot.fs:{}", line_of("// time"))), "{sdk}: {page}");
        assert!(first(memory).ends_with(&format!("Hot.fs:{}", line_of("// memory"))), "{sdk}: {page}");
        assert!(!time.contains(&format!("Hot.fs:{}\n", line_of("// waits"))), "{sdk}: {page}");
        assert!(time.contains("% is in ") && time.contains("became one loop"), "{sdk}: {page}");
        assert!(fs::read_to_string(scratch.path().join("p.svg"))?.contains("<title>Hot.busy ("));

        let in_scratch = |line: &str| testkit::run(ilweave().current_dir(scratch.path()).args(line.split(' ')));
        assert_eq!(in_scratch("profile p.nettrace")?.success()?, page);
        let mut explain = ilweave();
        explain.current_dir(scratch.path()).arg("explain").arg(program.dll()).args(["--profile", "p.json"]);
        let explained = testkit::run(&mut explain)?.success()?;
        let top = explained.lines().find(|line| line.contains("Hot.fs:")).unwrap_or_default();
        assert!(top.starts_with("Hot.busy (") && top.contains("% of the time)"), "{explained}");

        let trace = fs::read(scratch.path().join("p.nettrace"))?;
        for length in [0, 20, 100, trace.len() / 2, trace.len() - 1] {
            fs::write(scratch.path().join("cut.nettrace"), &trace[..length])?;
            assert_refused(&in_scratch("profile cut.nettrace")?, &["cut.nettrace", "cut short"]);
        }
        for step in [3, 251, 4093] {
            let damaged =
                trace.iter().enumerate().map(|(at, byte)| if at > 150 && at % step == 0 { !byte } else { *byte });
            fs::write(scratch.path().join("bad.nettrace"), damaged.collect::<Vec<u8>>())?;
            assert_refused(&in_scratch("profile bad.nettrace")?, &["bad.nettrace"]);
        }
    }
    Ok(())
}

#[test]
fn the_budget_goes_to_what_a_profile_names_and_a_stale_one_is_reported() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let function =
        |n| format!("let f{n} (xs: int list) = xs |> List.filter (fun x -> x > {n}) |> List.map (fun x -> x + {n})\n");
    let source = scratch.path().join("Many.fs");
    fs::write(&source, format!("module Many\n{}", (1000..1400).map(function).collect::<String>()))?;
    let program = Project::fsharp(Sdk::newest()?, "Many").file(&source).build()?;
    let weave = |methods: Value| {
        let profile = json!({ "format_version": 1, "assemblies": { "Many": { "methods": methods, "lines": [] } } });
        let path = scratch.path().join("p.json");
        fs::write(&path, profile.to_string())?;
        let copy = program.copy()?;
        let report = rewrite(&copy.dll(), &["--passes", "fuse-pipelines", "--profile", &path.to_string_lossy()])?;
        let last = report.decisions.iter().find(|it| it.place.il_name == "Many::f1399").map(|it| it.reason);
        anyhow::Ok((last, report.warnings, fs::read(copy.dll())?))
    };
    let method = |il_bytes| json!([{ "il_name": "Many::f1399", "il_bytes": il_bytes, "microseconds": 1000 }]);
    let (hot, stale) = (weave(method(24))?, weave(method(25))?);
    assert_eq!((hot.0, &hot.1[..]), (Some(Reason::PipelineBecameLoop), &[][..]));
    assert!(hot == weave(method(24))?, "weaving is deterministic");
    assert_eq!(stale.0, Some(Reason::OverBudget));
    assert!(stale.1[0].contains("out of date: 1 of its 1 methods"), "{:?}", stale.1);

    let refused = testkit::run(ilweave().arg("explain").arg(program.dll()).arg("--profile").arg(&source))?;
    assert_refused(&refused, &["Many.fs", "is no profile"]);
    Ok(())
}

#[test]
fn a_project_is_profiled_and_then_built_with_its_profile() -> Result<()> {
    let solution = Workspace::of("tests/e2e/project/solution", Sdk::newest()?, Hook::Init)?;
    solution.replace(
        "App/App.fsproj",
        "</Project>",
        "<PropertyGroup><ILWeaveProfile>p.json</ILWeaveProfile></PropertyGroup></Project>",
    )?;
    assert!(solution.ilweave("profile App/App.fsproj -o App/p.json")?.success()?.contains("App.fs:"));
    let build = "build App/App.fsproj -c Release";
    assert!(!solution.dotnet(build)?.contains("profile"));
    let profile = fs::read_to_string(solution.path("App/p.json"))?;
    fs::write(solution.path("App/p.json"), profile.replace("\"il_bytes\": ", "\"il_bytes\": 1"))?;
    assert!(solution.dotnet(build)?.contains("the profile is out of date"));
    Ok(())
}
