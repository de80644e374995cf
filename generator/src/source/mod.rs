//! Writing random, well-typed F# programs that always end.

mod call;
mod catalogue;
pub(crate) mod dice;
mod expression;
mod function;
mod host;
pub(crate) mod layout;
mod recursion;
mod scope;
mod statement;
mod types;
mod value;

use crate::kind::{Kind, Order, Source, case_name};
use layout::lay_out;

const RUNTIME: &str = include_str!("../fsharp/Runtime.fs");
const COMBINATORS: &str = include_str!("../fsharp/Combinators.fs");
const MAIN: &str = include_str!("../fsharp/Main.fs");
const OPENS: &str = "open System.Runtime.CompilerServices\nopen Runtime\nopen Runtime.IntOperators\n";

/// Turns of a deep cycle. Frames of 16 bytes, the least there are, would overflow 256 KB.
const DEEP: u32 = 20_000;

/// Turns of a deep cycle that is compiled without tail calls.
const SHALLOW: u32 = 20;

/// Random functions, whose results and effects are compared.
pub(crate) const FUNCTIONS: Kind = Kind { name: "functions", source, is_measured: false };

fn source(order: &Order) -> Source {
    let mut library = format!("module Library\n\n{OPENS}");
    let mut app = format!("module App\n\n{OPENS}");
    for seed in order.seeds.clone() {
        let (name, function) = (case_name(seed), host::function(seed));
        app += &format!("\nmodule {name} =\n");
        if !function.library.is_empty() {
            library += &format!("\nmodule {name} =\n{}", lay_out(&function.library, 4));
            app += &format!("    open Library.{name}\n");
        }
        app += &lay_out(&function.app, 4);
    }
    let names = order.seeds.clone().map(case_name).collect::<Vec<_>>().join(" ");
    let depth = if order.tail_calls { DEEP } else { SHALLOW };
    let main = format!("module Main\n\nlet private names = \"{names}\"\nlet private depth = {depth}\n\n{MAIN}");
    let combinators = |module| format!("module {module}\n\n{COMBINATORS}");
    Source {
        library: vec![("Runtime.fs", RUNTIME.to_owned()), ("Away.fs", combinators("Away")), ("Library.fs", library)],
        app: vec![("Home.fs", combinators("Home")), ("App.fs", app), ("Main.fs", main)],
    }
}
