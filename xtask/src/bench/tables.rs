//! The benchmark's results as Markdown.

use anyhow::Result;

use super::build::Build;
use super::measure::{self, Timings};
use super::{Row, goals};

/// Each case before and after, and beside its baseline.
pub fn cases(rows: &[Row], timings: &Timings, with_code_size: bool) -> Result<String> {
    let line = |row: &Row| {
        let [before, after] =
            [&row.build.before, row.build.woven_for(row.case)].map(|program| timings.of(program, row.case));
        let code_size = |program| measure::code_size(program, row.case);
        let code = match with_code_size {
            true => format!("{} → {}", code_size(&row.build.before)?, code_size(row.build.woven_for(row.case))?),
            false => String::new(),
        };
        let speed_up = row.speed_up(row.build.woven_for(row.case), timings);
        let mut verdicts = Vec::from_iter(
            goals::speed_up(row.case).map(|goal| verdict(&format!("speed-up ≥ {goal:.2}"), speed_up >= goal)),
        );
        let against = row.baseline().map(|baseline| {
            let fast = timings.of(baseline.program, baseline.case);
            let ratio = after.nanoseconds / fast.nanoseconds;
            verdicts.push(verdict(&format!("baseline ≤ {}", baseline.limit), ratio <= baseline.limit));
            verdicts.push(verdict(&format!("bytes ≤ {:.0}", fast.bytes), after.bytes.round() <= fast.bytes.round()));
            format!("{ratio:.2}x {}", baseline.label)
        });
        Ok(vec![
            row.case.to_owned(),
            row.build.label.clone(),
            format!("{:.1}", before.nanoseconds),
            format!("{:.1}", after.nanoseconds),
            format!("{speed_up:.2}x"),
            format!("{:.0}%", before.spread().max(after.spread())),
            format!("{:.0} → {:.0}", before.bytes, after.bytes),
            code,
            against.unwrap_or_default(),
            verdicts.join("; "),
        ])
    };
    let header = [
        "Case",
        "Build",
        "Before (ns)",
        "After (ns)",
        "Speed-up",
        "Spread",
        "Allocated (B)",
        "Code (B)",
        "Time over baseline",
        "Goal",
    ];
    Ok(markdown(&header, rows.iter().map(line).collect::<Result<Vec<_>>>()?.into_iter()))
}

/// The speed-up from each pass alone. A cell is empty where the pass changed nothing in the sample.
pub fn by_pass(rows: &[Row], timings: &Timings) -> String {
    let line = |row: &Row| {
        let cells = row.build.by_pass.iter().map(|(_, weave)| match weave.touches(row.case) {
            true => format!("{:.2}x", row.speed_up(&weave.program, timings)),
            false => String::new(),
        });
        [row.case.to_owned(), row.build.label.clone()].into_iter().chain(cells).collect()
    };
    let passes = rows.iter().take(1).flat_map(|row| &row.build.by_pass).map(|(pass, _)| pass.as_str());
    let header: Vec<_> = ["Case", "Build"].into_iter().chain(passes).collect();
    markdown(&header, rows.iter().map(line))
}

/// Start-up time and the size of the assembly.
pub fn whole_program(build: &Build, runs: usize) -> Result<String> {
    let programs = [&build.before, &build.after];
    let size = |index: usize| programs[index].dll().metadata().map(|metadata| metadata.len() as f64);
    let line = |name: &str, [before, after]: [f64; 2], decimals: usize, limit: f64| {
        let growth = (after / before - 1.0) * 100.0;
        vec![
            name.to_owned(),
            build.label.clone(),
            format!("{before:.decimals$}"),
            format!("{after:.decimals$}"),
            format!("{growth:+.1}%"),
            verdict(&format!("≤ +{limit}%"), growth <= limit),
        ]
    };
    let lines = [
        line("Start-up (ms)", measure::start_up(programs, runs)?, 1, 2.0),
        line("App.dll (bytes)", [size(0)?, size(1)?], 0, 10.0),
    ];
    Ok(markdown(&["Whole program", "Build", "Before", "After", "Change", "Goal"], lines.into_iter()))
}

fn verdict(goal: &str, is_met: bool) -> String {
    format!("{goal}: {}", if is_met { "met" } else { "missed" })
}

/// A table whose columns also line up in a terminal.
fn markdown(header: &[&str], lines: impl Iterator<Item = Vec<String>>) -> String {
    let mut lines: Vec<Vec<String>> =
        [header.iter().map(|&title| title.to_owned()).collect()].into_iter().chain(lines).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let text = |line: &Vec<String>| {
        let cells: Vec<_> = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    lines.iter().map(text).collect()
}
