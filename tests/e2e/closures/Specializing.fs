module Specializing

open System
open System.Collections.Generic
open System.Runtime.CompilerServices

[<MethodImpl(MethodImplOptions.NoInlining)>]
let opaque (value: 'T) = value

type DoNotWeaveAttribute() =
    inherit Attribute()

type Tree<'Item> =
    | Leaf
    | Node of Tree<'Item> * 'Item * Tree<'Item>

let rec foldTree step (state: 'State) (tree: Tree<'Item>) : 'State =
    match tree with
    | Leaf -> state
    | Node(left, item, right) -> foldTree step (step (foldTree step state left) item) right

let rec times (n: int) (action: int -> unit) =
    if n > 0 then
        action n
        times (n - 1) action

let rec either (n: int) (onEven: int -> int) (onOdd: int -> int) =
    if n = 0 then 0 else (if n % 2 = 0 then onEven n else onOdd n) + either (n - 1) onEven onOdd

/// Wraps its argument in a closure of its own.
let sumOfPairs (combine: int -> int -> int) (items: int[]) =
    let mutable total = 0
    for first in items do
        total <- total + Array.fold (fun sum second -> sum + combine first second) 0 items
    total

type Shelf<'Item>(items: 'Item[]) =
    member _.Count(accept: 'Item -> bool) =
        let mutable count = 0
        for item in items do
            if accept item then count <- count + 1
        count

    /// Never looks at `this`, so only the call checks it for null.
    member _.Repeat(n: int, action: int -> unit) =
        for turn in 1..n do
            for again in 1..turn do
                action (turn * again)
                action (turn + again)

[<MethodImpl(MethodImplOptions.NoInlining)>]
let pinned (n: int) (action: int -> unit) =
    for turn in 1..n do
        action turn

let named (n: int) (action: string -> unit) =
    for _ in 1..n do
        action (Reflection.MethodBase.GetCurrentMethod().Name)

[<DoNotWeave>]
let rec untouched (n: int) (action: int -> unit) =
    if n > 0 then
        action n
        untouched (n - 1) action

let rec nest<'Item> (n: int) (item: 'Item) (report: string -> unit) : unit =
    if n = 0 then report typeof<'Item>.Name else nest<'Item[]> (n - 1) [| item |] report

let rec swapping (n: int) (first: int -> int) (second: int -> int) =
    if n = 0 then first 1 else swapping (n - 1) second first

let show (value: obj) = Console.WriteLine value

let failure (action: Func<int>) =
    try
        string (action.Invoke())
    with error ->
        error.GetType().Name + ": " + error.Message

let tree = Node(Node(Leaf, 1, Leaf), 2, Node(Leaf, 3, Leaf))

// Each closure is named after the function that holds it.
let copiedArrayFold seed (items: int[]) = 1 + Array.fold (fun sum item -> sum + item * seed) 0 items
let copiedListFold (glue: string) items = "[" + List.fold (fun text item -> text + glue + item) "" items
let copiedGeneric (wanted: 'Item) items = not (List.exists (fun item -> item = wanted) items)
let copiedTreeFold seed tree = 1 + foldTree (fun sum item -> sum * seed + item) 0 tree
let copiedLoop (log: List<int>) = times 1_000_000 (fun n -> if n % 400_000 = 0 then log.Add n); log.Count
let copiedBoth a b = 1 + either 9 (fun n -> n * a) (fun n -> n - b)
let copiedThrough seed = 1 + sumOfPairs (fun a b -> a * b + seed) [| 1; 2; 3 |]
let copiedMember (shelf: Shelf<string>) length = 1 + shelf.Count(fun item -> item.Length = length)
let copiedNullCheck (shelf: Shelf<string>) (log: List<int>) = shelf.Repeat(2, fun n -> log.Add n); log.Count
let copiedThrowing limit (items: int[]) =
    1 + Array.fold (fun sum item -> if item > limit then failwith "big" else sum + item) 0 items

let keptLazy seed (items: int[]) = Seq.sum (Seq.map (fun item -> item + seed) items)
let keptSwapping seed = 1 + swapping 3 (fun n -> n + seed) (fun n -> n * seed)
let keptCurried seed (items: int[]) = 1 + (Array.fold (fun sum item more -> sum more + item + seed) id items) 1
let keptPinned (log: List<int>) = pinned 2 (fun n -> log.Add n); log.Count
let keptNamed (log: List<string>) = named 1 (fun name -> log.Add name); log[0]
let keptUntouched (log: List<int>) = untouched 2 (fun n -> log.Add n); log.Count
let keptInternals seed (items: int list) = List.sum (List.map (fun item -> item + seed) items)
let keptNesting (log: List<string>) = nest 3 1 (fun name -> log.Add name); log[0]
let keptWide (a: int) (b: int) (c: int) tree = 1 + foldTree (fun sum item -> sum * a + item * b + c) 0 tree

type Announcer() =
    static do Console.WriteLine "initialised"

    static member Repeat(n: int, action: int -> unit) =
        for turn in 1..n do
            action turn

let keptInitializer (log: List<int>) = Announcer.Repeat(2, fun n -> log.Add n); log.Count

[<EntryPoint>]
let main _ =
    let items = opaque [| 1; 2; 3 |]
    show (opaque copiedArrayFold 2 items)
    show (failure (Func<int>(fun () -> opaque copiedArrayFold 2 null)))
    show (opaque copiedListFold "-" [ "a"; "b" ])
    show (opaque copiedGeneric 2.0 [ 1.0; 2.0 ], opaque copiedGeneric "c" [ "a" ])
    show (opaque copiedTreeFold 10 tree)
    show (opaque copiedLoop (List()))
    show (opaque copiedBoth 2 3)
    show (opaque copiedThrough 4)
    show (opaque copiedMember (Shelf [| "a"; "bc" |]) 2)
    show (failure (Func<int>(fun () -> opaque copiedNullCheck Unchecked.defaultof<_> (List()))))
    show (failure (Func<int>(fun () -> opaque copiedThrowing 2 items)))
    show (opaque keptLazy 1 items)
    show (opaque keptSwapping 5)
    show (opaque keptCurried 1 items)
    show (opaque keptPinned (List()))
    show (opaque keptNamed (List()))
    show (opaque keptUntouched (List()))
    show (opaque keptInternals 1 [ 1; 2 ])
    show (opaque keptNesting (List()))
    show (opaque keptWide 1 2 3 tree)
    show (opaque keptInitializer (List()))
    0
