//! Recursions, cycles and lazy walks, whose stack for each level and whose hold on memory are compared.

mod descents;
mod walks;

use crate::kind::{Kind, Order, Source, case_name};
use crate::source::dice::Dice;

const GAUGES: &str = include_str!("../fsharp/Gauges.fs");
const MEASURE: &str = include_str!("../fsharp/Measure.fs");
const OPENS: &str = "open System\nopen System.Runtime.CompilerServices\nopen Gauges\n";

pub(crate) const BOUNDS: Kind = Kind { name: "bounds", source, is_measured: true };

/// The declarations of one case, a line each.
#[derive(Default)]
struct Case {
    library: Vec<String>,
    app: Vec<String>,
}

fn source(order: &Order) -> Source {
    let (mut library, mut app) = (format!("module Library\n\n{OPENS}"), format!("module App\n\n{OPENS}"));
    let indented = |lines: &[String]| lines.join("\n").lines().map(|line| format!("    {line}\n")).collect::<String>();
    for seed in order.seeds.clone() {
        let (name, dice) = (case_name(seed), Dice::new(seed));
        let case = if dice.percent(40) { walks::case(&dice) } else { descents::case(&dice) };
        app += &format!("\nmodule {name} =\n");
        if !case.library.is_empty() {
            library += &format!("\nmodule {name} =\n{}", indented(&case.library));
            app += &format!("    open Library.{name}\n");
        }
        app += &indented(&case.app);
    }
    let names = order.seeds.clone().map(case_name).collect::<Vec<_>>().join(" ");
    let main = format!("module Main\n\nlet private names = \"{names}\"\n\n{MEASURE}");
    Source {
        library: vec![("Gauges.fs", GAUGES.to_owned()), ("Library.fs", library)],
        app: vec![("App.fs", app), ("Main.fs", main)],
    }
}

/// Keeps the compiler from inlining a function, more often than not.
fn attribute(dice: &Dice) -> &'static str {
    dice.pick(&["", "[<NoCompilerInlining>]\n", "[<NoCompilerInlining>]\n"])
}
