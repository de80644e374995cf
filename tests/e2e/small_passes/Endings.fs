/// Paths that end in the same statements, or nearly.
module Endings

open System

type Tally = { mutable Count: int; mutable Last: int }

let inline count (tally: Tally) (code: int) =
    tally.Count <- tally.Count + 1
    tally.Last <- code
    -1

[<NoCompilerInlining>]
let identical (tally: Tally) (code: int) =
    if code < 2 then count tally code
    elif code = 3 then 30
    elif code = 4 then count tally code
    elif code = 5 then 50
    else count tally code

[<NoCompilerInlining>]
let sameEnding (tally: Tally) (code: int) =
    if code < 2 then
        tally.Count <- 100
        count tally code
    else
        tally.Count <- tally.Count * 2
        count tally code

/// A tail cycle through `next`, which must stay one.
[<NoCompilerInlining>]
let tailCalls (next: int -> int) (left: int) =
    if left % 3 = 0 then next (left - 1)
    elif left < 2 then left
    else next (left - 1)

[<NoCompilerInlining>]
let tooShort (tally: Tally) (code: int) = if code < 2 then tally.Last elif code = 3 then 30 else tally.Last

/// The last instructions are the same, but they start with a value on the stack.
[<NoCompilerInlining>]
let midExpression (tally: Tally) (code: int) =
    if code < 2 then code + tally.Count * tally.Last else 7 + tally.Count * tally.Last

[<NoCompilerInlining>]
let excluded (tally: Tally) (code: int) =
    if code < 2 then count tally code
    elif code = 3 then 30
    else count tally code

let run () =
    for work in [ identical; sameEnding; tooShort; midExpression; excluded ] do
        let tally = { Count = 1; Last = 2 }
        for code in 1..6 do
            Console.Write("{0} {1} {2}, ", work tally code, tally.Count, tally.Last)
        Console.WriteLine()
    let next = ref id
    next.Value <- fun left -> tailCalls next.Value left
    Console.WriteLine(next.Value 1_000_000)
