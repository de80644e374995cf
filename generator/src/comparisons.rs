//! Types that are nested in any way, a few values of each, and all that F# does with their equality, order and hash.

use crate::kind::Kind;
use crate::source::dice::Dice;
use crate::traced::{self, Case};

pub(crate) const COMPARISONS: Kind = Kind {
    name: "comparisons",
    source: |order| traced::source(order, include_str!("fsharp/Comparisons.fs"), case),
    is_measured: false,
};

const VALUES: usize = 5;

const LEAVES: &[(&str, &[&str])] = &[
    ("int", &["0", "1", "-7", "Int32.MinValue"]),
    ("int", &["0", "1"]),
    ("int64", &["0L", "-1L", "5000000000L"]),
    ("uint32", &["1u", "4000000000u"]),
    ("uint64", &["1UL", "UInt64.MaxValue"]),
    ("nativeint", &["1n", "-9n"]),
    ("byte", &["1uy", "200uy"]),
    ("sbyte", &["1y", "-100y"]),
    ("int16", &["1s", "-100s"]),
    ("char", &["'a'", "'Z'", "'\\uffff'"]),
    ("bool", &["true", "false"]),
    ("unit", &["()"]),
    ("float", &["0.0", "-0.0", "nan", "1.5"]),
    ("float", &["1.0", "nan"]),
    ("float32", &["0.0f", "-0.0f", "nanf", "-2.0f"]),
    ("string", &["\"a\"", "\"B\"", "\"\"", "(null: string)", "\"abc\""]),
    ("decimal", &["1.0M", "1.00M", "-3M"]),
    ("TimeSpan", &["TimeSpan.Zero", "TimeSpan(-5L)", "TimeSpan.MaxValue"]),
    ("DateTime", &["DateTime(5L)", "DateTime(5L, DateTimeKind.Utc)", "DateTime.MaxValue"]),
    ("Guid", &["Guid.Empty", "Guid(\"f0000000-0000-0000-0000-000000000001\")"]),
    ("bigint", &["1I", "-99999999999999999999I"]),
    ("Colour", &["Colour.Red", "Colour.Green"]),
    ("Small", &["Small.Low", "Small.High"]),
    ("Wide", &["Wide.Least", "Wide.Most"]),
    ("DayOfWeek", &["DayOfWeek.Monday", "DayOfWeek.Friday"]),
    ("Loud", &["{ Weight = 1 }", "{ Weight = 3 }", "{ Weight = 4 }"]),
    ("Base", &["Base(1)", "Base(2)", "(Derived() :> Base)"]),
];

/// `A` and `B` are the types inside, or values of them. `N` is the name that a declaration gets.
const HOLDERS: &[(&str, &str, &[&str])] = &[
    ("", "(A * B)", &["(A, B)", "(A, B)", "(A, B)", "(A, B)", "Unchecked.defaultof<_>"]),
    ("", "(A * B * A * int * B)", &["(A, B, A, 1, B)"]),
    ("", "(A * int * int * int * int * B * A)", &["(A, 1, 2, 3, 4, B, A)"]),
    ("", "(struct (A * B))", &["struct (A, B)"]),
    ("", "(A option)", &["Some(A)", "Some(A)", "None"]),
    ("", "(A voption)", &["ValueSome(A)", "ValueSome(A)", "ValueNone"]),
    ("", "Result<A, B>", &["Ok(A)", "Error(B)"]),
    ("", "(A list)", &["[]", "[ A ]", "[ A; A ]"]),
    ("", "(A[])", &["[||]", "[| A |]", "[| A; A |]", "Array.create 21 (A)", "null"]),
    ("", "Held<A>", &["{ Held = A; Mark = 1 }"]),
    ("", "Tree<A>", &["Leaf", "Node(A, None)", "Node(A, Some Leaf)"]),
    ("", "{| One: A; Two: B |}", &["{| One = A; Two = B |}"]),
    ("type N = { Nz: A; Na: B }", "N", &["{ Nz = A; Na = B }"]),
    ("[<Struct>] type N = { Nz: A; Na: B }", "N", &["{ Nz = A; Na = B }"]),
    ("[<Struct>] type N = { Nz: A; Na: B }", "N", &["{ Nz = A; Na = B }"]),
    ("type N = | Nx | Ny of A | Nz of B * A", "N", &["Nx", "Ny(A)", "Nz(B, A)"]),
    ("[<Struct>] type N = | Nx | Ny of y: A | Nz of z: B", "N", &["Nx", "Ny(A)", "Nz(B)"]),
];

/// `M` is a module, `all` its collection of positions, and `key` gives the value at one.
const USES: &[&str] = &[
    "all |> M.sortBy key |> listed",
    "all |> M.sortBy (fun i -> key (note 6 i)) |> listed",
    "all |> M.sortByDescending key |> listed",
    "all |> M.map (fun i -> key i, i % 2) |> M.sort |> M.map snd |> listed",
    "all |> M.distinctBy (fun i -> key (note 6 i)) |> listed",
    "all |> M.distinctBy (fun i -> key (risky 2 i)) |> Seq.truncate 2 |> listed",
    "all |> M.map key |> M.distinct |> M.length |> string",
    "all |> M.countBy (fun i -> key (note 6 i)) |> M.map snd |> listed",
    "all |> M.groupBy key |> M.map (snd >> listed) |> String.concat \";\"",
    "all |> M.map key |> M.contains values.[0] |> bit",
    "all |> M.maxBy key |> string",
    "looked (all |> M.map (fun i -> key i, i) |> dict) values",
    "(let copy = Seq.toArray all in Array.sortInPlaceBy key copy; listed copy)",
    "all |> M.map (fun i -> key i, i) |> Map.ofSeq |> Map.toSeq |> Seq.map snd |> listed",
];

struct Generated {
    name: String,
    values: Vec<String>,
    /// Its hash is the same in every process.
    is_steady: bool,
}

/// Only the marks are capitals that stand alone, or that start a name as `N` does.
fn fill(template: &str, name: &str, mut inside: impl FnMut(usize) -> String) -> String {
    let letters = template.as_bytes();
    let is_letter = |at: usize| letters.get(at).is_some_and(u8::is_ascii_alphabetic);
    let piece = |(at, letter): (usize, char)| match letter {
        'A' | 'B' if !is_letter(at.wrapping_sub(1)) && !is_letter(at + 1) => inside(usize::from(letter == 'B')),
        'N' if !name.is_empty() => name.to_owned(),
        _ => letter.to_string(),
    };
    template.char_indices().map(piece).collect()
}

fn generate(dice: &Dice, depth: usize, declarations: &mut Vec<String>) -> Generated {
    if depth == 0 || dice.percent(15) {
        let (name, values) = dice.pick(LEAVES);
        let values = (0..VALUES).map(|_| dice.pick(values).to_owned()).collect();
        return Generated {
            name: name.to_owned(),
            values,
            is_steady: !matches!(name, "string" | "bigint" | "nativeint"),
        };
    }
    let (declaration, shape, values) = dice.pick(HOLDERS);
    let inside = [(); 2].map(|()| generate(dice, depth - 1, declarations));
    let own = if declaration.is_empty() { String::new() } else { format!("T{}", declarations.len()) };
    let of_types = |template| fill(template, &own, |index| inside[index].name.clone());
    declarations.extend((!own.is_empty()).then(|| of_types(declaration)));
    let name = of_types(shape);
    let value = |_| {
        format!(
            "(({}): {name})",
            fill(dice.pick(values), &own, |it| dice.pick(&[0, 0, 1, 2].map(|at| &*inside[it].values[at])).to_owned())
        )
    };
    let is_steady = inside.iter().all(|it| it.is_steady) && !shape.contains("struct");
    Generated { values: (0..VALUES).map(value).collect(), name, is_steady }
}

fn case(dice: &Dice) -> Case {
    let mut types = Vec::new();
    let Generated { name, values, is_steady } = generate(dice, dice.pick(&[1, 1, 2, 2, 3]), &mut types);
    let [first, second] = [(); 2].map(|()| {
        let module = dice.pick(&["List", "Array", "Seq"]);
        let all = if module == "Seq" { "loud count".to_owned() } else { format!("{module}.init count id") };
        format!("let all = {all} in {}", dice.pick(USES).replace("M.", &format!("{module}.")))
    });
    let asks = vec![
        format!("let all () : {name}[] = [| {} |]", values.join("; ")),
        format!(
            "let ask (input: int) : string =\n    let values, count = all (), input * input\n    \
             let key (i: int) = values.[i * 7 % {VALUES}]\n    match input with\n    | 0 -> pairs values + hashes {is_steady} values\n    \
             | 3 | -4 -> {first}\n    | _ -> {second}"
        ),
    ];
    let run = vec!["let run (input: int) = ask input".to_owned()];
    match dice.pick(&[0, 0, 1, 2]) {
        0 => Case { library: Vec::new(), app: [types, asks, run].concat() },
        // An anonymous record belongs to one assembly.
        1 if !types.concat().contains("{|") => Case { library: types, app: [asks, run].concat() },
        _ => Case { library: [types, asks].concat(), app: run },
    }
}
