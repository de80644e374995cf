/// Small methods that end in a tail call which must stay, and their callers.
module Wrappers

open System
open System.Runtime.CompilerServices
open Library

type Stage(step: int -> int) =
    member _.Step = step

    [<NoCompilerInlining>]
    member _.Run(value: int) = step (value + 1)

    [<NoCompilerInlining>]
    member _.Ignore(next: int -> int, value: int) = next value

[<NoCompilerInlining>]
let flip (next: 'A -> 'B -> 'R) (second: 'B) (first: 'A) = next first second

[<MethodImpl(MethodImplOptions.NoInlining)>]
let pinned (next: int -> int) (value: int) = next value

[<NoCompilerInlining>]
let feed (walk: Stream -> int) (stream: Stream) = walk stream

[<NoCompilerInlining>]
let callsMember (stage: Stage) = stage.Run 1 + stage.Run 2

[<NoCompilerInlining>]
let callsGeneric (next: int -> string -> int) (value: int) = flip next "abc" value + 1

[<NoCompilerInlining>]
let callsLibrary (next: int -> int) = apply next 1 + 1

/// The first operand must keep the value that it had when it was loaded.
[<NoCompilerInlining>]
let changesOperand (first: int -> int) (second: int -> int) =
    let mutable next = first
    let result = apply next (next <- second; 10)
    leaf (result + next 1)

[<NoCompilerInlining>]
let callsPinned (next: int -> int) = pinned next 1 + 1

[<NoCompilerInlining>]
let callsSecret (next: int -> int) = applyToSecret next 1 + 1

[<NoCompilerInlining>]
let needsNullCheck (stage: Stage) (next: int -> int) = stage.Ignore(next, 1) + 1

[<NoCompilerInlining>]
let heldAnyway (walk: Stream -> int) = feed walk (endless ()) + 1

[<NoCompilerInlining>]
let skipSome (stream: Stream) = skip 4000 stream

/// Unoptimised code sets a result aside if it is one of several arguments.
[<NoCompilerInlining>]
let wouldHold () = skipSome (endless ()) + 1

let rec inRecursion (stage: Stage) (depth: int) = if depth = 0 then 0 else stage.Run depth + inRecursion stage (depth - 1)

type Announced() =
    static do leaf 0 |> ignore

    [<NoCompilerInlining>]
    static member Apply(next: int -> int, value: int) = next value

[<NoCompilerInlining>]
let callsAnnounced (next: int -> int) = Announced.Apply(next, 1) + 1

let inline fourTimes (stage: Stage) = stage.Run 1 + stage.Run 2 + stage.Run 3 + stage.Run 4

[<NoCompilerInlining>]
let callsTooOften (stage: Stage) = fourTimes stage + fourTimes stage + fourTimes stage + fourTimes stage + stage.Run 5

[<NoCompilerInlining>]
let applyToRef (next: int -> int) (value: byref<int>) = next value

/// The byref leaves its call without a prefix, on a cycle through `next`.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let endsInWrapper (next: int -> int) (value: byref<int>) = applyToRef next &value

[<NoCompilerInlining>]
let needsJump (next: int -> int) (value: byref<int>) =
    if apply next value > 0 then endsInWrapper next &value else next 0

let orNull (work: unit -> int) = try work () with :? NullReferenceException -> -1

let cases: (string * (unit -> int)) list =
    let stage, none = Stage leaf, Unchecked.defaultof<Stage>
    [ "inlined", (fun () -> callsMember stage + callsGeneric (fun a b -> a + b.Length) 1 + callsLibrary leaf)
      "changed", (fun () -> changesOperand (fun value -> value * 2) (fun value -> value * 100))
      "declined", (fun () -> callsPinned leaf + callsSecret leaf + heldAnyway peek + wouldHold () + inRecursion stage 100)
      "null", (fun () -> orNull (fun () -> callsMember none) + orNull (fun () -> needsNullCheck none leaf)) ]
