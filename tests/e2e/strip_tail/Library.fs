/// The compiler puts `tail.` on a call into another assembly, whatever the callee does.
module Library

open System.Runtime.CompilerServices

type Stream = Cell of byte[] * Lazy<Stream>

let rec endless () = Cell(Array.zeroCreate 50_000, lazy (endless ()))

let rec skip (count: int) (Cell(payload, rest)) = if count = 0 then payload.Length else skip (count - 1) rest.Value

let rec lastOf (previous: int) (items: int list) =
    match items with
    | [] -> previous
    | head :: rest -> lastOf head rest

[<NoCompilerInlining>]
let leaf (value: int) = value + 1

[<MethodImpl(MethodImplOptions.NoInlining)>]
let increment (value: byref<int>) = value <- value + 1

[<NoCompilerInlining>]
let peek (Cell(payload, _)) = payload.Length

[<NoCompilerInlining>]
let skipAndReport (stream: Stream) = List.item 0 [ skip 4000 stream ]

[<NoCompilerInlining>]
let apply (next: int -> int) (value: int) = next value

[<NoCompilerInlining>]
let applyAndAdd (next: int -> int) (value: int) = next value + 1

/// Its code names a function that no other assembly can reach.
[<NoCompilerInlining>]
let private secret (value: int) = value * 3

[<MethodImpl(MethodImplOptions.AggressiveInlining); NoCompilerInlining>]
let applyToSecret (next: int -> int) (value: int) = next (secret value)
