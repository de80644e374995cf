/// Matches on many strings, and near misses.
module Matches

open System

let keyword (word: string) =
    match word with
    | "" -> 0
    | "do" | "if" -> 1
    | "end" -> 2
    | "then" | "else" -> 3
    | "while" -> 4
    | "ünï" -> 5
    | "😀" -> 6
    | "function" -> 7
    | _ -> -1

type Token =
    | Word of string
    | Number of int

let insideUnion (token: Token) =
    match token with
    | Word "do" -> 1
    | Word "if" -> 2
    | Word "end" -> 3
    | Word "let" -> 4
    | Word "then" -> 5
    | Word "else" -> 6
    | Word "while" -> 7
    | Word "function" -> 8
    | Word _ -> 9
    | Number n -> n

let guarded (word: string) (flag: bool) =
    match word with
    | "do" when flag -> 1
    | "if" -> 2
    | "end" when not flag -> 3
    | "let" -> 4
    | "then" -> 5
    | "else" -> 6
    | "while" -> 7
    | "function" -> 8
    | "do" -> 9
    | null -> 10
    | _ -> 11

let repeated (word: string) =
    if word = "do" then 1
    elif word = "end" then 2
    elif word = "do" then 3
    elif word = "then" then 4
    elif word = "while" then 5
    elif word = "if" then 6
    elif word = "let" then 7
    elif word = "function" then 8
    else 9

let oneLength (word: string) =
    match word with
    | "jan" | "feb" | "mar" | "apr" | "may" | "jun" | "jul" | "end" -> 1
    | _ -> 0

let readEachTime (next: unit -> string) =
    if next () = "do" then 1
    elif next () = "end" then 2
    elif next () = "then" then 3
    elif next () = "while" then 4
    elif next () = "if" then 5
    elif next () = "let" then 6
    elif next () = "else" then 7
    elif next () = "function" then 8
    else 9

[<EntryPoint>]
let main _ =
    let words = "do if end let then else while function ünï 😀 DO dot d functional".Split ' '
    for word in Array.append words [| null; ""; String('x', 300) |] do
        let reads = ref 0
        let next () = (reads.Value <- reads.Value + 1; word)
        let answers = [ keyword word; insideUnion (Word word); guarded word true; guarded word false; repeated word ]
        Console.WriteLine(String.Join(' ', answers @ [ oneLength word; readEachTime next; reads.Value ]))
    0
