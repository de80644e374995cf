/// Closures that a careless lift would break. Each case says what it must give.
module Traps

open System
open System.Collections.Generic
open System.Reflection
open System.Runtime.CompilerServices
open Microsoft.FSharp.Quotations

/// Hides a value from the compiler and from the weaver.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let opaque (value: 'T) = value

/// Only `odd` is stored, but it holds `even` in a field.
let escapeThroughSibling (bottom: int) =
    let rec even n = if n = bottom then "even" else odd (n - 1)
    and odd n = if n = bottom then "odd" else even (n - 1)
    let kept = List<int -> string>([ odd ])
    even 10 + " " + kept[0] 10

/// A closure that is both called and stored keeps its identity, and the fields that a serialiser reads.
let identity (offset: int) =
    let shift = opaque (fun n -> if n > 100 then n else n + offset)
    let first, second = box shift, box shift
    let fields = first.GetType().GetFields(BindingFlags.Instance ||| BindingFlags.Public)
    String.Join(" ", shift 1, Object.ReferenceEquals(first, second), fields[0].Name, fields[0].GetValue first)

/// `stage` has arity one: it acts before it is given its second argument.
let effectsBetweenArguments (log: List<string>) =
    let note (text: string) (value: int) =
        log.Add text
        value
    let rec stage (first: int) : int -> int =
        log.Add("stage" + string first)
        if first > 1 then stage (first - 1) else fun second -> note "body" (first + second)
    let partial = stage (note "a" 2)
    let total = partial (note "b" 10) + partial (note "c" 20)
    String.Join(" ", log) + " " + string total

let argumentOrder (log: List<int>) =
    let next () =
        log.Add(log.Count + 1)
        log.Count
    let rec digits a b c d e f g =
        if a > 5 then digits (a - 1) b c d e f g
        else String.Join("", [| a; b; c; d; e; f; g; log.Count |])
    digits (next ()) (next ()) (next ()) (next ()) (next ()) (next ()) (next ())

/// The capture is the value at construction, although the variable that it came from moves on.
let snapshot (start: int) =
    let mutable current = start
    let seen = current
    let rec add n = if n = 0 then seen else 1 + add (n - 1)
    current <- current + 100
    string (add 2) + " " + string current

let sharedCell (start: int) =
    let cell = ref start
    let rec bump n = if n > 0 then cell.Value <- cell.Value + 1; bump (n - 1)
    bump 2
    cell.Value <- cell.Value * 10
    bump 3
    string cell.Value

/// One site makes a closure on each turn, and the last turn's is called after this turn's is made.
let siteInLoop (turns: int) =
    let mutable previous = fun (_: int) -> 0
    let mutable text = ""
    for turn in 1 .. turns do
        let rec scaled n = if n = 0 then 0 else turn + scaled (n - 1)
        text <- text + string (previous 2) + "/" + string (scaled 2) + " "
        previous <- scaled
    text.Trim()

/// Recursion that is not in tail position, over a 2 KB capture. As a closure it takes little stack for a level; with
/// the capture copied into each frame, a thousand levels do not fit.
let largeCapture (depth: int) =
    let block = opaque Unchecked.defaultof<Deep.Eight<Deep.Eight<Relay.Quad>>>
    let rec descend n = if n = 0 then int block.P7.P7.Total else 1 + descend (n - 1)
    descend depth

/// A cycle in which one function takes the address of a local.
let addressOfLocal (text: string) =
    let rec parse n total =
        let mutable value = 0
        if n = 0 then total
        elif Int32.TryParse(text, &value) then skip (n - 1) (total + value)
        else -1
    and skip n total = if n = 0 then total else parse (n - 1) total
    string (parse 100 0)

/// The inner functions use their host's private members and type parameter.
type Vault<'Item>(item: 'Item) =
    let mutable opened = 0
    member private _.Open() =
        opened <- opened + 1
        item
    member vault.Describe(times: int) =
        let rec first n =
            if n = 0 then
                typeof<'Item>.Name + string opened
            else
                vault.Open() |> ignore
                second (n - 1)
        and second n = if n = 0 then String.Concat(box (vault.Open())) else first (n - 1)
        first times + " " + second times

/// The inner function reads a static of a generic host, which each instantiation initialises once.
type Registry<'Key>() =
    static let names = List<string>([ typeof<'Key>.Name ])
    static member Describe(extra: int) =
        let rec count n = if n = 0 then names[0] + string names.Count else (names.Add "more"; count (n - 1))
        count extra

let innerGeneric (times: int) =
    let rec repeat (item: 'Item) (n: int) : 'Item list = if n = times then [] else item :: repeat item (n + 1)
    String.Join("", repeat 7 0) + String.Join("", repeat "ab" 1)

/// A handler between the turns of a recursion must see the exception.
let handlerInRecursion (limit: int) =
    let rec attempt n =
        try
            if n = limit then raise (TimeoutException()) else retry (n + 1)
        with :? TimeoutException when n = 1 ->
            "caught at " + string n
    and retry n = attempt n
    attempt 0

let rec private triangle n = if n = 0 then 0 else n + triangle (n - 1)

/// A quotation names a method, which must still be there to call.
let quoted (n: int) =
    match <@ triangle n @> with
    | Patterns.Call(_, method, _) -> method.Name + " " + string (method.Invoke(null, [| n |]))
    | _ -> "no call"

let nullFunction (count: int) =
    try
        string (Array.fold (opaque Unchecked.defaultof<int -> int -> int>) 0 (Array.create count 1))
    with :? NullReferenceException ->
        "null"

let cases: (string * string * (unit -> string)) list =
    [ "escape-through-sibling", "even odd", (fun () -> escapeThroughSibling (opaque 0))
      "identity", "6 True offset 5", (fun () -> identity (opaque 5))
      "effects-between-arguments", "a stage2 stage1 b body c body 32", (fun () -> effectsBetweenArguments (List()))
      "argument-order", "12345677", (fun () -> argumentOrder (List()))
      "snapshot", "3 101", (fun () -> snapshot (opaque 1))
      "shared-cell", "33", (fun () -> sharedCell (opaque 1))
      "site-in-loop", "0/2 2/4 4/6", (fun () -> siteInLoop (opaque 3))
      "address-of-local", "150", (fun () -> addressOfLocal (opaque "3"))
      "private-generic-host", "String2 gold", (fun () -> Vault("gold").Describe(opaque 4))
      "static-initialiser", "Int323 String2", (fun () -> Registry<int>.Describe 2 + " " + Registry<string>.Describe 1)
      "inner-generic", "777abab", (fun () -> innerGeneric (opaque 3))
      "handler-in-recursion", "caught at 1", (fun () -> handlerInRecursion (opaque 5))
      "quotation", "triangle 10", (fun () -> quoted (opaque 4))
      "null-function", "null", (fun () -> nullFunction (opaque 2)) ]
