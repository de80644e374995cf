/// A library whose functions end by calling what they are given, so that a tail cycle can run through it.
module Relay

open System.Runtime.CompilerServices

/// 32 bytes, which sends a tail call from a function that did not receive them through the runtime's helper.
[<Struct>]
type Quad = { Left: int64; Total: int64; Spare: int64; Other: int64 }

[<MethodImpl(MethodImplOptions.NoInlining)>]
let spread (left: int64) = { Left = left; Total = left * 2L; Spare = 1L; Other = 2L }

/// Too large for the compiler to copy into another assembly.
let bounce (next: int -> int -> int) (left: int) (total: int) =
    if left < 0 then failwith ("below zero: " + string left + " at " + string total)
    elif left = 0 then total
    else next (left - 1) (total + 1)

[<AbstractClass>]
type Walker() =
    abstract Step: int * int -> int
    member walker.Continue(left: int, total: int) =
        if left < 0 then failwith ("below zero: " + string left + " at " + string total)
        elif left = 0 then total
        else walker.Step(left - 1, total + 1)

/// Two stages of a pipeline: one spreads a number into a struct, and one gathers it up again.
let stages (next: (int64 -> int64) ref) =
    let gather = ref (fun (quad: Quad) -> if quad.Left <= 0L then quad.Spare else next.Value(quad.Left - 1L))
    ref (fun left -> gather.Value(spread left))

/// A list whose cells are made on demand, and remembered.
type Stream = Cell of byte[] * Lazy<Stream>

let rec endless () = Cell(Array.zeroCreate 50_000, lazy (endless ()))

let rec skip (count: int) (Cell(payload, rest)) = if count = 0 then payload.Length else skip (count - 1) rest.Value
