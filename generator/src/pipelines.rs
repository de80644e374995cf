//! Pipelines of `Seq`, `List` and `Array` functions, whose sources and functions are quiet, loud, throwing or null.

use crate::kind::Kind;
use crate::source::dice::Dice;
use crate::traced::{self, Case};

pub(crate) const PIPELINES: Kind = Kind {
    name: "pipelines",
    source: |order| traced::source(order, include_str!("fsharp/Pipelines.fs"), case),
    is_measured: false,
};

const MODULES: &[&str] = &["Seq", "Seq", "List", "Array"];

/// `M` is the module, `#` a number, `F` an `int` made from `x`, `P` a test of `x`, and `C` a collection made from `x`.
const STAGES: &[&str] = &[
    "M.map (fun x -> F)",
    "M.map (fun x -> F)",
    "M.map (opaque (fun x -> F))",
    "M.map (add #)",
    "M.mapi (fun i x -> i + F)",
    "M.indexed |> M.map (fun (i, x) -> i * F)",
    "M.filter (fun x -> P)",
    "M.filter (fun x -> P)",
    "M.where (fun x -> P)",
    "M.choose (fun x -> if P then Some(F) else None)",
    "M.collect (fun x -> C)",
    "M.collect (fun x -> C)",
    "M.map (fun x -> C) |> M.concat",
    "M.append (O)",
    "M.take #",
    "M.truncate #",
    "M.skip #",
    "M.takeWhile (fun x -> P)",
    "M.skipWhile (fun x -> P)",
    "M.pairwise |> M.map (fun (y, x) -> y - F)",
    "M.zip (O) |> M.map (fun (y, x) -> y - F)",
    "M.map2 (fun y x -> y - F) (O)",
    "M.scan (fun y x -> y + F) #",
    "M.distinct",
    "M.distinctBy (fun x -> F % 5)",
    "M.rev",
];

const SINKS: &[&str] = &[
    "M.fold (fun y x -> y * 3 + F) #",
    "M.fold (fun (y, z) x -> (z, y + F)) (0, 1)",
    "M.reduce (fun y x -> y - F)",
    "M.iter (fun x -> note 1 (F) |> ignore)",
    "M.iteri (fun i x -> note i (F) |> ignore)",
    "M.sum",
    "M.sum",
    "M.sumBy (fun x -> F)",
    "M.averageBy (fun x -> float (F))",
    "M.min",
    "M.map float |> M.average",
    "M.maxBy (fun x -> F)",
    "M.length",
    "M.isEmpty",
    "M.exists (fun x -> P)",
    "M.forall (fun x -> P)",
    "M.contains #",
    "M.find (fun x -> P)",
    "M.tryFind (fun x -> P)",
    "M.pick (fun x -> if P then Some(F) else None)",
    "M.tryPick (fun x -> if P then Some(F) else None)",
    "M.head",
    "M.tryHead",
    "M.findIndex (fun x -> P)",
    "M.tryFindIndex (fun x -> P)",
    "M.last",
    "M.tryLast",
    "M.map (fun x -> digits (F)) |> String.concat \",\"",
    "Seq.toList",
    "Seq.toArray",
    "keep",
    "(fun all -> let mutable y = 0 in (for x in all do y <- y * 3 + F); y)",
    "(fun all -> for x in all do note 2 (F) |> ignore)",
    "(fun all -> M.length all + M.sum all)",
];

struct Writer<'a> {
    dice: &'a Dice,
    /// How often a function has effects, in percent. Eager stages are fused only where none has.
    loudness: usize,
}

impl Writer<'_> {
    fn int(&self) -> String {
        let quiet = [
            "x + #",
            "x * x % 11",
            "x * input",
            "# - x",
            "100 / (x - #)",
            "shared.[x]",
            "(cell x).Value",
            "x * 715827882",
        ];
        let loud = [
            "note 3 x",
            "risky # x",
            "(shared.[(x &&& 3) + 1] <- x + 1; x)",
            "(counter.Value <- counter.Value + x; counter.Value)",
        ];
        let choices = if self.dice.percent(self.loudness) { &loud[..] } else { &quiet[..] };
        format!("({})", self.fill(self.dice.pick(choices), "", 0))
    }

    fn fill(&self, template: &str, module: &str, depth: usize) -> String {
        let (dice, letters) = (self.dice, template.as_bytes());
        let is_alone = |at: usize| {
            [at.wrapping_sub(1), at + 1].iter().all(|&it| !letters.get(it).is_some_and(u8::is_ascii_alphabetic))
        };
        let piece = |(at, letter): (usize, char)| match letter {
            '#' => dice.pick(&["0", "1", "2", "2", "3", "5", "input", "(input - 2)"]).to_owned(),
            'M' if is_alone(at) => module.to_owned(),
            'F' if is_alone(at) => self.int(),
            'P' if is_alone(at) => format!("{} {}", self.int(), dice.pick(&["% 2 = 0", "> 2", "< 9", "<> 4"])),
            'C' if is_alone(at) => {
                self.pipeline(module, "(x % 4)", dice.between(0..=depth.min(1)), depth.saturating_sub(1))
            }
            'O' if is_alone(at) => {
                self.pipeline(module, "input", dice.between(0..=depth.min(1)), depth.saturating_sub(1))
            }
            other => other.to_string(),
        };
        template.char_indices().map(piece).collect()
    }

    fn source(&self, module: &str, size: &str) -> String {
        let shared = [
            "M.init N (fun x -> F)",
            "M.unfold (fun x -> if x < N then Some(F, x + 1) else None) 0",
            "M.replicate N #",
        ];
        let own: &[&str] = match module {
            "List" => &[
                "list N",
                "[ N ]",
                "[ N; note 4 #; # ]",
                "list N",
                "[ 1 .. N ]",
                "[ for x in 0 .. N -> F ]",
                "[ N .. -2 .. 0 ]",
                "([ 1L .. int64 N ] |> List.map int)",
                "[ for y in int64 N .. -2L .. 0L -> int y ]",
            ],
            "Array" => &[
                "array N",
                "shared",
                "[| 1 .. N |]",
                "[| for x in 0 .. N -> F |]",
                "([| 1L .. int64 N |] |> Array.map int)",
            ],
            _ => &[
                "loud 1 N",
                "loud 2 N",
                "brittle N",
                "Seq.ofList (list N)",
                "(array N :> seq<int>)",
                "Seq.ofArray shared",
                "(shared :> seq<int>)",
                "(growing N :> seq<int>)",
                "(text N |> Seq.map int)",
                "seq { 1 .. N }",
                "seq { N .. -2 .. 0 }",
                "(seq { 9223372036854775803L .. 2L .. 9223372036854775801L + int64 (N % 7) } |> Seq.map int)",
                "(seq { -9223372036854775808L .. 9223372036854775807L } |> Seq.truncate N |> Seq.map int)",
                "seq { for x in 0 .. N do if P then yield F }",
                "seq { for x in array N do for y in list x do yield y + F }",
                "seq { yield #; yield! list N; for x in seq { 0 .. N } |> Seq.filter (fun x -> P) do yield x; yield F }",
                "seq { let at = ref 0 in while at.Value < N do (at.Value <- at.Value + 1); yield note 4 at.Value }",
                "seq { for x in loud 4 N do yield F }",
                "seq { try yield! loud 3 N finally say \"finally\" }",
                "(Seq.initInfinite (fun x -> F) |> Seq.truncate N)",
            ],
        };
        let template = self.dice.pick(&[&shared, own].concat());
        self.fill(template, module, 0).replace('N', size).replace(&format!("{size}one"), "None")
    }

    fn pipeline(&self, module: &str, size: &str, length: usize, depth: usize) -> String {
        if length == 0 {
            return self.source(module, size);
        }
        if self.dice.percent(12) {
            let other = self.dice.pick(MODULES);
            let conversion = if other == module { "id".to_owned() } else { format!("{other}.to{module}") };
            return format!("{} |> {conversion}", self.pipeline(other, size, length - 1, depth));
        }
        format!(
            "{} |> {}",
            self.pipeline(module, size, length - 1, depth),
            self.fill(self.dice.pick(STAGES), module, depth)
        )
    }
}

fn case(dice: &Dice) -> Case {
    let (writer, module) = (Writer { dice, loudness: dice.pick(&[0, 0, 20, 60]) }, dice.pick(MODULES));
    let pipeline = writer.pipeline(module, "input", dice.pick(&[0, 1, 1, 2, 2, 2, 3, 4]), 2);
    let sink = writer.fill(dice.pick(SINKS), module, 0);
    let define =
        |name: &str, body: &str| format!("let {name} (input: int) (shared: int[]) (counter: int ref) = {body}");
    let lines = match dice.percent(25) {
        true => {
            let stage = writer.fill(dice.pick(&["id", dice.pick(STAGES)]), module, 0);
            let rest = format!("items input shared counter |> {stage} |> {sink}");
            vec![define("items", &pipeline), define("result", &rest)]
        }
        false => vec![define("result", &format!("{pipeline} |> {sink}"))],
    };
    let run = "let run (input: int) = outcome (opaque result) input".to_owned();
    match dice.percent(50) {
        true => Case { library: lines, app: vec![run] },
        false => Case { library: Vec::new(), app: [lines, vec![run]].concat() },
    }
}
