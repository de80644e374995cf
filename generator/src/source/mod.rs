//! Writing random, well-typed F# programs that always end.

mod call;
mod catalogue;
mod dice;
mod expression;
mod function;
mod host;
mod layout;
mod recursion;
mod scope;
mod statement;
mod types;
mod value;

use std::ops::Range;

use layout::lay_out;

const RUNTIME: &str = include_str!("../fsharp/Runtime.fs");
const COMBINATORS: &str = include_str!("../fsharp/Combinators.fs");
const MAIN: &str = include_str!("../fsharp/Main.fs");
const OPENS: &str = "open System.Runtime.CompilerServices\nopen Runtime\nopen Runtime.IntOperators\n";

/// The source of one program and its library.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The library's files in order, by name.
    pub library: Vec<(&'static str, String)>,
    /// The program's files in order, by name.
    pub app: Vec<(&'static str, String)>,
}

/// The name of the function of this seed: its module, and the first word of its line of output.
pub(crate) fn function_name(seed: u64) -> String {
    format!("F{seed}")
}

impl Source {
    /// One function for each seed. Each depends on its own seed alone. A deep cycle makes `depth` turns.
    pub fn new(seeds: Range<u64>, depth: u32) -> Self {
        let mut library = format!("module Library\n\n{OPENS}");
        let mut app = format!("module App\n\n{OPENS}");
        for seed in seeds.clone() {
            let (name, function) = (function_name(seed), host::function(seed));
            app += &format!("\nmodule {name} =\n");
            if !function.library.is_empty() {
                library += &format!("\nmodule {name} =\n{}", lay_out(&function.library, 4));
                app += &format!("    open Library.{name}\n");
            }
            app += &lay_out(&function.app, 4);
        }
        let names = seeds.map(function_name).collect::<Vec<_>>().join(" ");
        let main = format!("module Main\n\nlet private names = \"{names}\"\nlet private depth = {depth}\n\n{MAIN}");
        let combinators = |module| format!("module {module}\n\n{COMBINATORS}");
        Self {
            library: vec![
                ("Runtime.fs", RUNTIME.to_owned()),
                ("Away.fs", combinators("Away")),
                ("Library.fs", library),
            ],
            app: vec![("Home.fs", combinators("Home")), ("App.fs", app), ("Main.fs", main)],
        }
    }
}
