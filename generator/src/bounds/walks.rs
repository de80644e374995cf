//! A lazy structure is made, handed from function to function, and walked. Its start should then be garbage.

use super::{Case, attribute};
use crate::source::dice::Dice;

/// A type, how to make one, and functions called `walker` that walk it.
const STRUCTURES: &[(&str, &str, &[&str])] = &[
    (
        "Chain",
        "chainFrom 0",
        &[
            "let rec private step sum c = match c with Link(i, r) -> step (sum + i) r.Value | Last -> sum\nlet walker (c: Chain) = step 0 c",
            "let rec private one sum c = match c with Link(i, r) -> other (sum + i) r.Value { A = 1L; B = 2L; C = 3L; D = 4L } | Last -> sum\nand private other sum c (w: Wide) = match c with Link(i, r) -> one (sum - i + int w.B) r.Value | Last -> sum\nlet walker (c: Chain) = one 0 c",
            "let walker (c: Chain) = c |> items |> Seq.fold (fun sum i -> sum * 3 + i) 0",
            "let walker (c: Chain) = c |> items |> Seq.filter (fun i -> i % 3 > 0) |> Seq.map (fun i -> i * i) |> Seq.sum",
            "let walker (c: Chain) =\n    let k = opaque 2\n    let rec go sum c = match c with Link(i, r) -> go (sum + i * k) r.Value | Last -> sum\n    go 0 c",
            "let private next c = match c with Link(i, r) -> Some(i, r.Value) | Last -> None\nlet rec private step sum c = match next c with Some(i, r) -> step (sum + i) r | None -> sum\nlet walker (c: Chain) = step 0 c",
            "let rec private step (sum, c) = match c with Link(i, r) -> step (opaque (sum + i, r.Value)) | Last -> sum\nlet walker (c: Chain) = step (0, c)",
            "let rec private step sum c = async { match c with Link(i, r) -> return! step (sum + i) r.Value | Last -> return sum }\nlet walker (c: Chain) = Async.RunSynchronously(step 0 c)",
        ],
    ),
    (
        "seq<int>",
        "items (chainFrom 0)",
        &[
            "let walker (s: seq<int>) = Seq.fold (fun sum i -> sum + i) 0 s",
            "let walker (s: seq<int>) = s |> Seq.map (fun i -> i + 1) |> Seq.length",
            "let walker (s: seq<int>) = seq { for i in s do if i > 2 then yield i } |> Seq.max",
        ],
    ),
    (
        "Maze list",
        "[ mazeFrom 0 ]",
        &[
            "let rec private next todo sum = match todo with [] -> sum | room :: rest -> enter room rest sum\nand private enter (Room(i, doors)) rest sum = next (doors.Value @ rest) (sum + i)\nlet walker (todo: Maze list) = next todo 0",
            "let rec private next todo sum = match todo with [] -> sum | _ -> next (List.collect (fun (Room(_, doors)) -> doors.Value) todo) (sum + 1)\nlet walker (todo: Maze list) = next todo 0",
        ],
    ),
];

/// Ways to hand `x`, of type `TYPE`, on to `NEXT`.
const HANDOVERS: &[&str] = &[
    "NEXT x",
    "NEXT x",
    "NEXT x + 1",
    "(if n < 0 then printfn \"%d\" n); NEXT x",
    "if n < 0 then String.length (string n) else NEXT x",
    "x |> opaque |> NEXT",
    "apply NEXT x",
    "apply (fun y -> NEXT y) x",
    "abs (NEXT x)",
    "String.length (string (NEXT x))",
    "({ new IStep<TYPE> with member _.Take y = NEXT y }).Take x",
    "let struct (y, k) = opaque (struct (x, n)) in if k < 0 then k else NEXT y",
    "let (y, k) = opaque (x, n) in if k < 0 then k else NEXT y",
    "Some x |> Option.map NEXT |> Option.defaultValue n",
    "let rec again k y = (if k = 0 then NEXT y else again (k - n / n) y) in again 2 x",
    "(if n > 3 then NEXT else (fun y -> NEXT y + n)) x",
    "(NEXT >> (+) n) x",
    "(task { return NEXT x }).Result",
];

pub(super) fn case(dice: &Dice) -> Case {
    let (structure, made, walkers) = dice.pick(STRUCTURES);
    let mut lines = vec![dice.pick(walkers).to_owned()];
    let mut next = "walker".to_owned();
    for _ in 0..dice.between(0..=3) {
        let (name, body) = (dice.name("pass"), dice.pick(HANDOVERS).replace("TYPE", structure));
        let body = body.replace("NEXT", &next);
        lines.push(format!("{}let {name} (n: int) (x: {structure}) : int = {body}", attribute(dice)));
        next = format!("({name} n)");
    }
    let mut app = lines.split_off(dice.between(0..=lines.len()));
    let start = dice.pick(HANDOVERS).replace("TYPE", structure).replace("NEXT", &next);
    let body = match dice.percent(60) {
        true => format!("{next} ({made})"),
        false => format!("\n    let x = {made}\n    {start}"),
    };
    app.push(format!("{}let start (n: int) : int = {body}", attribute(dice)));
    app.push(format!("let walk (n: int) : int = start n{}", dice.pick(&["", " + 1"])));
    Case { library: lines, app }
}
