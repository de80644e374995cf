/// Calls of `InvokeFast`, each given closures that take their arguments at once, one by one, and that are null.
module Invokes

open System

type Node = { Label: string }

let log = Text.StringBuilder()

[<NoCompilerInlining>]
let note (value: int) =
    log.Append(value).Append(' ') |> ignore
    value

[<NoCompilerInlining>]
let inLoop (step: int -> int -> int) =
    let mutable total = 0
    for turn in 1..3 do
        total <- 100 + step (note total) (note turn)
    total

[<NoCompilerInlining>]
let generic (step: 'State -> 'Item -> 'State) (initial: 'State) (items: 'Item[]) =
    let mutable state = initial
    for item in items do
        state <- step state item
    state

[<NoCompilerInlining>]
let wide (three: int -> int -> int -> int) (four: int -> int -> int -> int -> int) (five: int -> int -> int -> int -> int -> int) =
    let mutable total = 0
    for turn in 1..3 do
        total <- total + three turn 2 3 + four turn 2 3 4 + five turn 2 3 4 5
    total

[<NoCompilerInlining>]
let inHandler (step: int -> int -> int) =
    let mutable total = 0
    for turn in 0..2 do
        try
            total <- total + step 6 turn
        with :? DivideByZeroException ->
            total <- total + step 1000 1
    total

/// A tail cycle through `next`, which must stay one.
let rec ping (next: int -> int -> int) (left: int) = if left % 2 = 0 then pong next (left - 1) else next left 1
and pong (next: int -> int -> int) (left: int) = if left % 2 = 0 then ping next (left - 1) else next left 2

[<NoCompilerInlining>]
let onlyOnce (step: int -> int -> int) = step 1 2 + 1

let rec waiting (step: int -> int -> int) (depth: int) =
    if depth = 0 then 0 else step depth 1 + waiting step (depth - 1)

/// The byref leaves the recursive calls without a prefix.
let rec jumpsOdd (step: int -> int -> int) (left: byref<int>) = if left = 0 then step 0 0 else jumpsEven step &left

and jumpsEven (step: int -> int -> int) (left: byref<int>) =
    left <- step left 1
    if left = 0 then step 0 0 else jumpsOdd step &left

[<NoCompilerInlining>]
let branching (step: int -> int -> int) =
    let mutable total = 0
    for turn in 1..3 do
        total <- step total (if turn = 2 then note 5 else note 7)
    total

[<NoCompilerInlining>]
let lengthy (step: int -> int -> int) (a: int) =
    let mutable total = 0
    for b in 1..3 do
        total <- step total (a * b + a / b + a % b + (a ^^^ b) + (a &&& b) + (a ||| b) + a * a + b * b)
    total

[<NoCompilerInlining>]
let labelLength (node: Node) = node.Label.Length

[<NoCompilerInlining>]
let passesResultOn (make: int -> int -> Node) =
    let mutable total = 0
    for turn in 1..3 do
        total <- total + labelLength (make turn total)
    total

[<NoCompilerInlining>]
let excluded (step: int -> int -> int) =
    let mutable total = 0
    for turn in 1..3 do
        total <- step total turn
    total

type Holder = { Fixed: int -> int -> int; mutable Changing: int -> int -> int }

[<NoCompilerInlining>]
let fromFixedField (holder: Holder) =
    let mutable total = 0
    for turn in 1..3 do
        total <- holder.Fixed total turn
    total

/// The function may clear the field, and then nothing but a new local would keep its captures alive.
[<NoCompilerInlining>]
let fromChangingField (holder: Holder) =
    let mutable total = 0
    for turn in 1..3 do
        total <- holder.Changing total turn
    total

let oneByOne (first: int) =
    note -first |> ignore
    fun (second: int) -> first * 2 + second

let run () =
    let atOnce = fun first second -> first * 2 + second
    for step in [ atOnce; oneByOne; Unchecked.defaultof<_> ] do
        for work in [ inLoop; onlyOnce; branching; excluded; (fun step -> waiting step 5 + lengthy step 9) ] do
            let result = try string (work step) with :? NullReferenceException -> "null"
            Console.WriteLine(result + " after " + log.ToString())
            log.Clear() |> ignore
    Console.WriteLine(generic (fun text item -> text + string item) "" [| 1; 2 |])
    Console.WriteLine(generic (fun sum (item: string) -> sum + float item.Length) 0.5 [| "a"; "bc" |])
    Console.WriteLine(wide (fun a b c -> a + b * c) (fun a b c d -> a * b - c * d) (fun a b c d e -> a - b + c * d - e))
    let late a b =
        note (a + b) |> ignore
        fun c -> a + b + c
    Console.WriteLine(wide late (fun a b c -> late (a + b) c) (fun a b c d -> late (a + b) (c + d)))
    let holder = { Fixed = atOnce; Changing = oneByOne }
    Console.WriteLine(fromFixedField holder + fromChangingField holder)
    Console.WriteLine(inHandler (fun a b -> a / b))
    Console.WriteLine(passesResultOn (fun a b -> { Label = string (a + b) }))
    let next = ref atOnce
    next.Value <- fun left step -> if left < 2 then step else ping next.Value (left - 1)
    Console.WriteLine(ping next.Value 1_000_000)
