// Loops that step by the constant 1, or, with TRICK defined, by a mutable local that holds 1.
// Weaving leaves both forms as they are. docs/case-study-loop-increment.md asks whether the trick helps.
module LoopIncrement

open System.Runtime.CompilerServices

/// The length of a text once it is escaped for HTML.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let escapedLength (text: string) =
    let mutable length = 0
    let mutable i = 0
    while i < text.Length do
        match text.[i] with
        | '<' | '>' -> length <- length + 4
        | '&' -> length <- length + 5
        | '"' -> length <- length + 6
        | _ -> length <- length + 1
#if TRICK
        let mutable step = 1
        i <- i + step
#else
        i <- i + 1
#endif
    length

/// The sum of the first `count` items. The JIT cannot tell from the bound alone that every index is in range.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let sumFirst (items: int[]) (count: int) =
    let mutable sum = 0
    let mutable i = 0
    while i < count do
        sum <- sum + items.[i]
#if TRICK
        let mutable step = 1
        i <- i + step
#else
        i <- i + 1
#endif
    sum

/// Arguments: `escape` or `sum`, and a number of rounds.
[<EntryPoint>]
let main arguments =
    let text = String.replicate 20 "<p class=\"menu\">Fish & chips, with salt and vinegar</p>"
    let items = Array.init 1024 id
    let mutable total = 0L
    match arguments with
    | [| "escape"; rounds |] ->
        for _ in 1 .. int rounds do
            total <- total + int64 (escapedLength text)
    | [| "sum"; rounds |] ->
        for _ in 1 .. int rounds do
            total <- total + int64 (sumFirst items 1000)
    | _ -> invalidArg "arguments" "expected escape or sum, and a number of rounds"
    System.Console.WriteLine total
    0
