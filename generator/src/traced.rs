//! The program round cases that are each one function, whose result, effects and exception are printed.

use crate::kind::{Order, Source, case_name};
use crate::source::dice::Dice;

const TRACED: &str = include_str!("fsharp/Traced.fs");

/// The declarations of one case. The last defines `run: int -> string`.
#[derive(Default)]
pub(crate) struct Case {
    pub library: Vec<String>,
    pub app: Vec<String>,
}

/// `prelude` is a module called `Prelude`, which goes in the library.
pub(crate) fn source(order: &Order, prelude: &str, case: impl Fn(&Dice) -> Case) -> Source {
    const OPENS: &str = "open System\nopen Traced\nopen Prelude\n";
    let (mut library, mut app) = (format!("module Library\n\n{OPENS}"), format!("module App\n\n{OPENS}"));
    let mut main = "module Main\n\n[<EntryPoint>]\nlet main _ =\n".to_owned();
    let indented = |lines: &[String]| lines.join("\n").lines().map(|line| format!("    {line}\n")).collect::<String>();
    for seed in order.seeds.clone() {
        let (name, case) = (case_name(seed), case(&Dice::new(seed)));
        app += &format!("\nmodule {name} =\n");
        if !case.library.is_empty() {
            library += &format!("\nmodule {name} =\n{}", indented(&case.library));
            app += &format!("    open Library.{name}\n");
        }
        app += &indented(&case.app);
        main += &format!("    Traced.report \"{name}\" typeof<App.Anchor>\n");
    }
    Source {
        library: vec![("Traced.fs", TRACED.to_owned()), ("Prelude.fs", prelude.to_owned()), ("Library.fs", library)],
        app: vec![("App.fs", app + "\ntype Anchor = class end\n"), ("Main.fs", main + "    0\n")],
    }
}
