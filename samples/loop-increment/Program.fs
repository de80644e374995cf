// A loop that steps by the constant 1, or, with TRICK defined, by a mutable local that holds 1.
// Weaving leaves both as they are. docs/case-study-loop-increment.md asks whether the trick helps.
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

[<EntryPoint>]
let main arguments =
    let rounds = if arguments.Length > 0 then int arguments.[0] else 1000
    let text = String.replicate 20 "<p class=\"menu\">Fish & chips, with salt and vinegar</p>"
    let mutable total = 0L
    for _ in 1..rounds do
        total <- total + int64 (escapedLength text)
    System.Console.WriteLine total
    0
