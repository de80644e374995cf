//! Functions that call each other round a ring, down to a depth. Each does some other work on the way.

use super::{Case, attribute};
use crate::source::dice::Dice;

/// Functions of `k: int` that need a frame of some size.
const ERRANDS: &[&str] = &[
    "k + 1",
    "String.length (string k)",
    "let net = decimal k * 1.5m in String.length ((net + net * 0.2m - Decimal.Round(net / 3m, 2)).ToString())",
    "match Int32.TryParse(string k) with true, v -> v | _ -> String.length (string k)",
    "String.length (DateTimeOffset(DateTime(2000, 1, 1)).AddDays(float k).Year.ToString())",
    "let w = opaque { A = int64 k; B = 1L; C = 2L; D = 3L } in opaque (int (w.A + w.D))",
    "List.fold (fun sum i -> sum + i * k) 0 [ 1; 2 ]",
    "[| 1; k |] |> Array.map (fun i -> i * 2) |> Array.sum",
    "String.length (sprintf \"%d:%s\" k \"x\")",
    "compare (k, \"a\") (3, \"b\")",
];

/// Ways to call `NEXT`, which takes an `int`, so that no frame need stay. `ERRAND` is called on the way.
const JUMPS: &[&str] = &[
    "NEXT m",
    "if ERRAND m = -9 then 0 else NEXT m",
    "if m < -1 then ERRAND m else NEXT m",
    "apply (fun k -> NEXT k) m",
    "(opaque (fun (w: Wide) -> NEXT (int w.A))) { A = int64 m; B = 1L; C = 2L; D = 3L }",
    "({ new IStep<int> with member _.Take k = NEXT k }).Take m",
    "let rec inner k = (if k = 0 then NEXT m else inner (k - 1)) in inner 2",
    "(if m % 2 = 0 then (fun k -> NEXT k) else (fun k -> NEXT (k + m - m))) m",
    "match (if m >= 0 then Some(m, ERRAND m) else None) with Some(k, _) -> NEXT k | None -> 0",
];

/// Ways to call it and wait.
const WAITS: &[&str] = &[
    "ERRAND m + NEXT m",
    "ERRAND (NEXT m % 50)",
    "List.sum (List.map (fun k -> NEXT k) [ m ])",
    "[ m ] |> List.collect (fun k -> [ NEXT k; ERRAND k ]) |> List.length",
    "[| m |] |> Array.fold (fun sum k -> sum + NEXT k) (ERRAND m)",
    "seq { m } |> Seq.filter (fun k -> k >= 0) |> Seq.map (fun k -> NEXT k) |> Seq.sum",
    "repeat 1 (fun turn -> NEXT m + turn)",
    "apply (fun k -> NEXT k) m + 1",
    "Some m |> Option.map (fun k -> NEXT k) |> Option.defaultValue 0",
    "defaultArg (maybe {\n            let! a = Some m\n            let! b = Some(NEXT a)\n            return a + b }) 0",
    "fst (List.fold (fun (a, b) k -> (a + NEXT k, b + 1)) (0, 0) [ m ])",
    "try NEXT m finally ERRAND m |> ignore",
    "(task { return NEXT m + 1 }).Result",
    "(Async.StartImmediateAsTask(async { return NEXT m + 1 })).Result",
    "String.length (sprintf \"%d/%d\" (NEXT m) m)",
];

/// What a member takes besides its depth, and what its callers pass for that.
const BAGGAGE: &[(&str, &str)] = &[
    ("", ""),
    ("", ""),
    (" (w: Wide)", " { A = 1L; B = 2L; C = 3L; D = 4L }"),
    (" (a: int) (b: int64) (c: string) (d: float) (e: int) (f: int)", " 1 2L \"c\" 4.0 5 6"),
];

pub(super) fn case(dice: &Dice) -> Case {
    let mut case = Case::default();
    let errand = format!("{}let errand (k: int) : int = {}", attribute(dice), dice.pick(ERRANDS));
    if dice.percent(50) { &mut case.library } else { &mut case.app }.push(errand);
    let is_in_library = !case.library.is_empty() && dice.percent(30);
    let (ring, start) = if dice.percent(20) { ring_with_byref(dice) } else { ring(dice) };
    if is_in_library { &mut case.library } else { &mut case.app }.extend(ring);
    case.app.push(format!("let descend (depth: int) : int = {start}"));
    case
}

fn ring(dice: &Dice) -> (Vec<String>, String) {
    let count = dice.between(1..=3);
    let baggage: Vec<_> = (0..count).map(|_| dice.pick(BAGGAGE)).collect();
    let chance_of_waiting = dice.pick(&[0, 50, 100]);
    let member = |index: usize| {
        let next = (index + 1) % count;
        let way = if dice.percent(chance_of_waiting) { dice.pick(WAITS) } else { dice.pick(JUMPS) };
        let call = format!("(fun depth -> member{next} depth{})", baggage[next].1);
        let way = way.replace("NEXT", &call).replace("ERRAND", "errand");
        let keyword = if index == 0 { "let rec" } else { "and" };
        let head = format!("{keyword} member{index} (n: int){} : int =", baggage[index].0);
        format!("{head}\n    if n = 0 then bottom () else\n        let m = n - 1\n        {way}")
    };
    ((0..count).map(member).collect(), format!("member0 depth{}", baggage[0].1))
}

/// F# gives these calls no prefix. They are jumps only in optimised code that takes no address.
fn ring_with_byref(dice: &Dice) -> (Vec<String>, String) {
    let member = |(keyword, name, next): (&str, &str, &str)| {
        let end = dice.pick(&["opaque (bottom ())", "apply (fun k -> k + bottom ()) n"]);
        let work = dice.pick(&["sum <- sum + errand n", "sum <- sum + 1", "sum <- sum + repeat 2 (fun k -> k * n)"]);
        let head = format!("{keyword} {name} (sum: byref<int>) (n: int) : int =");
        format!("{head}\n    if n = 0 then {end} else\n        {work}\n        {next} &sum (n - 1)")
    };
    let ring = [("let rec", "there", "back"), ("and", "back", "there")].map(member);
    (ring.into(), "(let mutable sum = 0 in there &sum depth + sum)".to_owned())
}
