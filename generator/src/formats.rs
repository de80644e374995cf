//! Format strings: every specifier, flag and function, on the values at the edges of each type, in three cultures.

use crate::kind::Kind;
use crate::source::dice::Dice;
use crate::traced::{self, Case};

pub(crate) const FORMATS: Kind = Kind {
    name: "formats",
    source: |order| traced::source(order, include_str!("fsharp/Formats.fs"), case),
    is_measured: false,
};

/// Arrays of `Formats.fs`.
const INTEGERS: &[&str] = &[
    "sbytes", "bytes", "int16s", "uint16s", "ints", "ints", "uint32s", "int64s", "uint64s", "natives", "unatives",
    "counts",
];
const REALS: &[&str] = &["floats", "floats", "singles", "decimals", "metres"];
const OTHERS: &[&str] = &[
    "strings",
    "bools",
    "chars",
    "days",
    "dates",
    "spans",
    "guids",
    "points",
    "options",
    "lists",
    "objects",
    "talkers",
    "nullables",
    "moneys",
];
const LITERALS: &[&str] = &["", "", " ", "a", ": ", "%%", "\\n", "\u{e9}\u{4e16}", "("];
const DOTNET_FORMATS: &[&str] = &["N2", "X", "D5", "E1", "g", "``0.0#``", "``yyyy-MM``", "P0", "Q"];

/// A specifier, and the arguments that it takes.
struct Hole {
    specifier: String,
    arguments: Vec<String>,
}

fn any_values(dice: &Dice) -> &'static str {
    dice.pick(dice.pick(&[INTEGERS, REALS, OTHERS, OTHERS]))
}

/// `turn` counts the values that the case is run on.
fn value(dice: &Dice, values: &str) -> String {
    let item = format!("(item {values} (turn + {}))", dice.between(0..=30));
    match dice.between(0..=11) {
        0 => format!("(loud {item})"),
        1 => format!("(if turn % 2 = 0 then {item} else item {values} turn)"),
        _ => item,
    }
}

fn hole(dice: &Dice, allows_more_arguments: bool) -> Hole {
    let (letter, values) = match dice.between(0..=19) {
        0..=5 => (dice.pick(&['d', 'd', 'i', 'u', 'x', 'X', 'o', 'B']), dice.pick(INTEGERS)),
        6..=10 => (dice.pick(&['f', 'f', 'F', 'e', 'E', 'g', 'G']), dice.pick(REALS)),
        11 => ('M', "decimals"),
        12 | 13 => dice.pick(&[('s', "strings"), ('s', "strings"), ('b', "bools"), ('c', "chars")]),
        14..=16 => ('O', any_values(dice)),
        _ => ('A', any_values(dice)),
    };
    let (is_number, mut arguments) = (!"sbcOA".contains(letter), Vec::new());
    let flags = match letter {
        'A' => dice.pick(&["", "", "+", "0"]).to_owned(),
        _ if is_number => [["", "-", ""], ["", "0", ""], ["", "+", " "]].map(|choices| dice.pick(&choices)).concat(),
        _ => dice.pick(&["", "", "-"]).to_owned(),
    };
    let mut count = |values: &str, numbers: &[usize]| {
        if allows_more_arguments && dice.percent(20) {
            arguments.push(value(dice, values));
            return "*".to_owned();
        }
        dice.pick(numbers).to_string()
    };
    let width =
        if flags.contains('-') || dice.percent(50) { count("widths", &[1, 2, 5, 8, 14, 30]) } else { String::new() };
    let has_precision = "fFeEgGA".contains(letter) && dice.percent(if letter == 'A' { 10 } else { 60 });
    let precision =
        if has_precision { format!(".{}", count("precisions", &[0, 1, 2, 3, 17, 120])) } else { String::new() };
    arguments.push(value(dice, values));
    Hole { specifier: format!("%{flags}{width}{precision}{letter}"), arguments }
}

fn interpolated_hole(dice: &Dice) -> String {
    if dice.percent(35) {
        let Hole { specifier, arguments } = hole(dice, false);
        return format!("{specifier}{{{}}}", arguments[0]);
    }
    let alignment = dice.pick(&["", "", "", ",7", ",-12"]);
    let format = if dice.percent(30) { format!(":{}", dice.pick(DOTNET_FORMATS)) } else { String::new() };
    format!("{{{}{alignment}{format}}}", value(dice, any_values(dice)))
}

fn case(dice: &Dice) -> Case {
    let functions = [
        ("sprintf", "Text"),
        ("sprintf", "Text"),
        ("sprintf", "Text"),
        ("failwithf", "Text"),
        ("Printf.ksprintf shout", "Text"),
        ("Printf.bprintf (builder ())", "Builder"),
        ("Printf.kbprintf ignore (builder ())", "Builder"),
        ("fprintf (writer ())", "Writer"),
        ("fprintfn (writer ())", "Writer"),
        ("Printf.kfprintf (fun () -> say \"then\") (writer ())", "Writer"),
        (dice.pick(&["printf", "printfn", "eprintf", "eprintfn"]), "Writer"),
    ];
    let ((function, output), is_interpolated) = (dice.pick(&functions), dice.percent(35));
    let (mut format, mut arguments) = (dice.pick(LITERALS).to_owned(), Vec::new());
    for _ in 0..dice.pick(&[0, 1, 1, 1, 1, 2, 2, 3, 4]) {
        if is_interpolated {
            format += &interpolated_hole(dice);
        } else if dice.percent(6) {
            format += "%a%t";
            arguments.extend([format!("show{output}"), value(dice, any_values(dice)), format!("tick{output}")]);
        } else {
            let hole = hole(dice, true);
            format += &hole.specifier;
            arguments.extend(hole.arguments);
        }
        format += dice.pick(LITERALS);
    }
    let start = format!("{function} {}\"{format}\"", if is_interpolated { "$" } else { "" });
    let (early, late) = arguments.split_at(dice.between(0..=arguments.len()));
    let (early, late) = (early.join(" "), late.join(" "));
    let call = match dice.between(0..=7) {
        0 if !late.is_empty() => format!("opaque ({start} {early}) {late}"),
        1 if !late.is_empty() => format!("let partial = {start} {early} in say \"between\"; partial {late}"),
        _ => format!("{start} {early} {late}"),
    };
    let body = if output == "Text" { call } else { format!("({call}); \"\"") };
    let lines = vec![format!("let text (turn: int) : string = {body}")];
    let run = "let run (input: int) = inEachCulture input (opaque text)".to_owned();
    match dice.percent(50) {
        true => Case { library: lines, app: vec![run] },
        false => Case { library: Vec::new(), app: [lines, vec![run]].concat() },
    }
}
