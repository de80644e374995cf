//! Tuples, options, records, unions, ref cells and closures: made, merged, passed, changed, compared and let escape.

use crate::grammar::{Grammar, Rule, Scope};
use crate::kind::Kind;
use crate::source::dice::Dice;
use crate::traced::{self, Case};

pub(crate) const VALUES: Kind = Kind {
    name: "values",
    source: |order| traced::source(order, include_str!("fsharp/Values.fs"), case),
    is_measured: false,
};

const TYPES: &[(char, &str)] = &[
    ('I', "int"),
    ('P', "(int * int)"),
    ('O', "int option"),
    ('Q', "(int * int) option"),
    ('R', "Point"),
    ('M', "Counter"),
    ('U', "Shape"),
    ('C', "Choice<int, int * int>"),
    ('E', "Result<int, int>"),
    ('V', "int voption"),
    ('L', "int ref"),
    ('F', "(int -> int)"),
];

const ALL: &str = "IPOQRMUCEVLFA";
const OBJECTS: &str = "POQRMUCLA";

#[rustfmt::skip]
const RULES: &[Rule<'static>] = &[
    (ALL, 5, "(if `I` > `I` then `?` else `?`)"),
    (ALL, 7, "(let $a = `!` in `? a!`)"),
    (ALL, 2, "(let ($a, $b) = `P` in `? aI bI`)"),
    (ALL, 2, "(match `O` with Some $a -> `? aI` | None -> `?`)"),
    (ALL, 1, "(match `Q` with Some $a -> `? aP` | None -> `?`)"),
    (ALL, 2, "(match `U` with Dot -> `?` | Line $a -> `? aI` | Box($a, $b) -> `? aI bI`)"),
    (ALL, 1, "(match `C` with Choice1Of2 $a -> `? aI` | Choice2Of2 $a -> `? aP`)"),
    (ALL, 1, "(match `E` with Ok $a -> `? aI` | Error $a -> `? aI`)"),
    (ALL, 1, "(match `I` with Third $a -> `? aI` | Low $a -> `? aI` | High($a, $b) -> `? aI bI` | Negative -> `?`)"),
    (ALL, 2, "(let mutable $m = `?` in (for $i in 1 .. 3 do (let $a = $m in $m <- `? a? iI`)); $m)"),
    (ALL, 2, "(List.fold (fun $a $b -> `? a? bI`) `?` [ 1; `I`; 4 ])"),
    (ALL, 1, "(Array.fold (fun $a $b -> `? a? bI`) `?` (Array.create (`I` &&& 3) 2))"),
    (ALL, 1, "(try `?` with :? InvalidOperationException -> `?`)"),
    (ALL, 1, "(try `?` finally ignore (note # `I`))"),
    (ALL, 1, "(let rec $f $i $a = (if $i = 0 then $a else $f ($i - 1) `? a? iI`) in $f 2 `?`)"),
    (OBJECTS, 1, "(keep `?`)"),
    (OBJECTS, 1, "(opaque `?`)"),
    ("I", 4, "#"),
    ("I", 2, "1"),
    ("I", 8, "(`I` + `I` * 3)"),
    ("I", 3, "(note # `I`)"),
    ("I", 1, "(risky # `I`)"),
    ("I", 1, "(disturb `I`)"),
    ("I", 2, "(fst `P`)"),
    ("I", 2, "(snd `P`)"),
    ("I", 1, "(defaultArg `O` `I`)"),
    ("I", 1, "(Option.get `O`)"),
    ("I", 1, "(`O` |> Option.defaultValue `I`)"),
    ("I", 1, "(`O` |> Option.defaultWith (fun () -> `I`))"),
    ("I", 1, "(`O` |> Option.fold (fun $a $b -> `I aI bI`) `I`)"),
    ("I", 1, "(if Option.exists (fun $a -> $a > `I`) `O` then 1 else Option.count `O`)"),
    ("I", 1, "(if (`O` : int option).IsSome then 1 else 2)"),
    ("I", 1, "(`O` |> Option.iter (fun $a -> ignore (note # $a)); 1)"),
    ("I", 1, "(`V` |> ValueOption.defaultValue `I`)"),
    ("I", 3, "(let $a: Point = `R` in $a.X + int $a.Y)"),
    ("I", 3, "(`M` : Counter).Count"),
    ("I", 3, "(let $a: Counter = `M` in let $b = $a.Count in $a.Count <- `I aM`; $b + $a.Count + $a.Step)"),
    ("I", 2, "(`L` : int ref).Value"),
    ("I", 2, "(let $a: int ref = `L` in $a.Value <- `I aL`; $a.Value)"),
    ("I", 2, "(`A` : {| A: int; B: int option |}).A"),
    ("I", 1, "(let $a = `P` in if obj.ReferenceEquals($a, `P aP`) then 1 else 0)"),
    ("I", 1, "(let $a = `O` in if obj.ReferenceEquals($a, `O aO`) then 1 else 0)"),
    ("I", 1, "(if `R` = `R` then 1 else 0)"),
    ("I", 6, "(`F` `I`)"),
    ("I", 2, "(twice `F` `I`)"),
    ("P", 20, "(`I`, `I`)"),
    ("P", 1, "(if `I` = 3 then Unchecked.defaultof<int * int> else `P`)"),
    ("O", 2, "(None: int option)"),
    ("O", 12, "(Some `I`)"),
    ("O", 3, "(`O` |> Option.map `F`)"),
    ("O", 3, "(`O` |> Option.bind (fun $a -> `O aI`))"),
    ("O", 1, "(`Q` |> Option.map fst)"),
    ("O", 2, "(`O` |> Option.filter (fun $a -> $a > `I aI`))"),
    ("O", 1, "(`O` |> Option.orElse `O`)"),
    ("O", 1, "(`O` |> Option.orElseWith (fun () -> `O`))"),
    ("O", 1, "(Option.flatten (Some `O`))"),
    ("O", 2, "(Map.tryFind `I` table)"),
    ("O", 2, "(`R` : Point).Rest"),
    ("O", 3, "(option { let! $a = `O` in let! $b = `O aI` in return `I aI bI` })"),
    ("Q", 8, "(Some `P`)"),
    ("Q", 4, "(`O` |> Option.map (fun $a -> `P aI`))"),
    ("R", 14, "{ X = `I`; Y = byte `I`; Rest = `O` }"),
    ("R", 6, "(let $a: Point = `R` in { $a with X = `I aR` })"),
    ("M", 20, "{ Count = `I`; Step = 2 }"),
    ("U", 3, "Dot"),
    ("U", 8, "(Line `I`)"),
    ("U", 8, "(Box(`I`, `I`))"),
    ("C", 8, "(Choice<int, int * int>.Choice1Of2 `I`)"),
    ("C", 8, "(Choice<int, int * int>.Choice2Of2 `P`)"),
    ("E", 8, "(Result<int, int>.Ok `I`)"),
    ("E", 3, "(Result<int, int>.Error `I`)"),
    ("E", 3, "(`E` |> Result.map `F`)"),
    ("E", 2, "(`E` |> Result.mapError `F`)"),
    ("E", 3, "(result { let! $a = `E` in let! $b = `E aI` in return `I aI bI` })"),
    ("V", 8, "(ValueSome `I`)"),
    ("V", 2, "(ValueNone: int voption)"),
    ("V", 4, "(`V` |> ValueOption.map `F`)"),
    ("V", 3, "(`V` |> ValueOption.bind (fun $a -> `V aI`))"),
    ("L", 20, "(ref `I`)"),
    ("A", 20, "{| A = `I`; B = `O` |}"),
    ("F", 14, "(fun ($a: int) -> `I aI`)"),
    ("F", 4, "(`F` >> `F`)"),
    ("F", 3, "((fun ($a: int) ($b: int) -> `I aI bI`) |> opaque <| `I`)"),
    ("F", 3, "(let $f = (if `I` > 2 then (fun ($a: int) ($b: int) -> `I aI bI`) else (+)) in $f `I`)"),
    ("F", 2, "(twice `F`)"),
];

fn case(dice: &Dice) -> Case {
    let (mut lines, mut calls) = (Vec::new(), Vec::<(String, String)>::new());
    for _ in 0..dice.between(0..=3) {
        let (name, [taken, other, given]) = (dice.name("f"), [(); 3].map(|()| dice.pick(TYPES)));
        let scope: Scope = vec![("x".into(), taken.0), ("y".into(), other.0)];
        let write = |template, size| grammar(dice, &calls).fill(template, given.0, size, &scope);
        let head = format!("{name} (depth: int) (x: {}) (y: {}) : {}", taken.1, other.1, given.1);
        let again = format!("{name} (depth - 1) `{}` `{}`", taken.0, other.0);
        let line = match dice.between(0..=3) {
            0 => format!("let rec {head} = {}", write(&format!("if depth = 0 then `?` else {again}"), 10)),
            1 => format!(
                "let rec {head} = {}",
                write(&format!("if depth = 0 then `?` else (let $a = {again} in `? a?`)"), 14)
            ),
            _ => format!("[<NoCompilerInlining>]\nlet {head} = {}", write("`?`", dice.between(2..=30))),
        };
        lines.push(line);
        calls.push((given.0.to_string(), format!("({name} 2 `{}` `{}`)", taken.0, other.0)));
    }
    let mut app = lines.split_off(dice.between(0..=lines.len()).min(dice.between(0..=1)));
    let last = calls.last().map_or("`!`".to_owned(), |it| it.1.clone());
    let sort = calls.last().map_or("!", |it| &it.0);
    let body = format!("let $a = {last} in string (`I a{sort}` + `I a{sort}`)");
    app.push(format!(
        "let run (n: int) : string = {}",
        grammar(dice, &calls).fill(&body, 'I', 36, &vec![("n".into(), 'I')])
    ));
    Case { library: lines, app }
}

/// `calls` are the functions declared so far: the sort that each gives, and a template that calls it.
fn grammar<'a>(dice: &'a Dice, calls: &'a [(String, String)]) -> Grammar<'a> {
    let calls = calls.iter().map(|(sort, call)| (sort.as_str(), 12, call.as_str()));
    Grammar { dice, rules: RULES.iter().copied().chain(calls).collect(), sorts: ALL }
}
