//! Runs the cases under `cases/`: code as text, and what one pass makes of it. They need no .NET.

use std::fmt::Write;

use rayon::prelude::*;

use super::assembler::assemble;
use super::*;
use crate::ir::lift;
use crate::ir::text::{Names, print};
use crate::model::{MethodId, ModuleId};
use crate::transform::simplify::join_to_previous;
use crate::{Pass, Reason, TailPolicy};

const CASE: &str = "\n=== ";
/// `ldnull; throw`
const EMPTIED: &[u8] = &[0x14, 0x7a];
const RESULT: &str = "\n---\n";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")
}

fn read(name: &str) -> TestResult<String> {
    Ok(std::fs::read_to_string(folder().join(format!("{name}.txt")))?.replace("\r\n", "\n"))
}

/// They follow a case's title, each after `|`.
fn options(pass: Pass, title: &str, core: &Path) -> TestResult<Options> {
    let (trust, references) = (vec!["*".to_owned()], vec![core.to_owned()]);
    let mut options = Options { passes: [pass].into(), trust, references, list_decisions: true, ..Options::default() };
    for setting in title.split(" | ").skip(1) {
        match setting.split_once(' ').unwrap_or((setting, "")) {
            ("with", other) => options.passes.extend(Pass::ALL.iter().find(|it| it.name() == other)),
            ("exclude", pattern) => options.exclude.push(pattern.to_owned()),
            ("bisect-limit", count) => options.bisect_limit = Some(count.parse()?),
            ("strict", _) => options.tail_policy = TailPolicy::Strict,
            ("untrusted", _) => options.trust.clear(),
            ("without", "FSharp.Core") => options.references.clear(),
            ("as", "FSharp.Core") | ("on", "a bare runtime") => {}
            _ => return Err(format!("`{setting}` is no setting").into()),
        }
    }
    Ok(options)
}

/// The decisions, then each method that is new or has changed. `verify` must accept the weave.
fn result_of(pass: Pass, title: &str, source: &str, core: &Path) -> TestResult<String> {
    let (scratch, options) = (tempfile::tempdir()?, options(pass, title, core)?);
    let name = if title.contains("| as FSharp.Core") { "FSharp.Core" } else { "Sample" };
    if title.contains("| on a bare runtime") {
        assemble(scratch.path(), "System.Runtime", "class System.Object", &[])?;
    }
    assemble(scratch.path(), "Optional", "class Log\nmethod Note() -> void", &[])?;
    let before = assemble(scratch.path(), name, &format!("class Sample\n{source}"), &[core.to_owned()])?;
    let output = tempfile::tempdir()?;
    let after = output.path().join(format!("{name}.dll"));
    let mut shown = String::new();
    for decision in rewrite(&before, Some(&after), &options)?.decisions {
        writeln!(
            shown,
            "{} {}",
            serde_json::to_value(decision.reason)?.as_str().unwrap_or_default(),
            decision.place.il_name
        )?;
    }
    let verdict = verify::verify(&before, &after, &verify::Options { references: options.references.clone() })?;
    verdict.passed().then_some(()).ok_or_else(|| verdict.to_string())?;

    let (old, new) = (load(&before)?, Program::open(load(&after)?, &options)?);
    let names = Names::new(&new);
    let code = |module: &Module, id: MethodId| Some(module.raw_body(id.row).ok()??.code.to_vec());
    for id in new.all_methods(ModuleId::MAIN).filter(|&id| code(&old, id) != code(new.main(), id)) {
        // Emptied methods, and support code that all edits share, would only hide the change.
        if code(new.main(), id).as_deref() == Some(EMPTIED)
            || new.method_name(id) == ".cctor"
            || new.il_name(id).starts_with('<')
        {
            continue;
        }
        let mut function = lift(&new, id).map_err(|unfit| unfit.0)?;
        function
            .blocks()
            .skip(1)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|it| _ = join_to_previous(&mut function, it));
        let flags = new.impl_flags(id).iter_names().map(|(name, _)| name.replace('_', "").to_lowercase() + " ");
        write!(shown, "method {}{}{}", flags.collect::<String>(), new.il_name(id), print(&names, &function))?;
    }
    Ok(shown)
}

/// With `ILWEAVE_ACCEPT` set, the results in the files are replaced by today's.
#[test]
fn each_pass_does_what_its_cases_say() -> TestResult {
    let scratch = tempfile::tempdir()?;
    let core = assemble(scratch.path(), "FSharp.Core", &read("FSharp.Core")?, &[])?;
    let mut faults = Vec::new();
    for &pass in Pass::ALL {
        let text = read(pass.name())?;
        // What comes before the first case is part of every case.
        let (shared, cases) = text.split_once(CASE).ok_or("a pass needs a case")?;
        let run = |case: &str| {
            let source = case.split_once(RESULT).map_or(case, |(source, _)| source).trim_end();
            let (title, code) = source.split_once('\n').unwrap_or((source, ""));
            let result = result_of(pass, title, &format!("{code}\n{shared}"), &core);
            result
                .map(|result| format!("{CASE}{source}{RESULT}{result}"))
                .map_err(|fault| format!("{pass}, {title}: {fault}"))
        };
        let results: Vec<_> = cases.split(CASE).collect::<Vec<_>>().into_par_iter().map(run).collect();
        faults.extend(results.iter().filter_map(|result| result.clone().err()));
        let Ok(found) = results.into_iter().collect::<Result<String, _>>().map(|all| format!("{shared}{all}")) else {
            continue;
        };
        if std::env::var_os("ILWEAVE_ACCEPT").is_some() {
            std::fs::write(folder().join(format!("{pass}.txt")), found)?;
        } else if found != text {
            faults.push(format!("{pass}:\n{}", similar::TextDiff::from_lines(&text, &found).unified_diff()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

#[test]
fn every_reason_has_a_case() -> TestResult {
    let all = Pass::ALL.iter().map(|pass| read(pass.name())).collect::<TestResult<String>>()?;
    let is_given = |name: &String| all.lines().any(|line| line.split(' ').next() == Some(name.trim_matches('"')));
    // No pass gives this one any more, and reports that hold it must still open.
    let in_use = Reason::ALL.iter().filter(|&&reason| reason != Reason::PrefixShapesMethod);
    let names = in_use.map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
    assert_eq!(names.into_iter().filter(|name| !is_given(name)).collect::<Vec<_>>(), [""; 0]);
    Ok(())
}
