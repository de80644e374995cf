/// One case for each reason to strip a prefix or to keep it.
module Rules

open System.Runtime.CompilerServices
open Library

let mutable stored: int -> int = id

[<NoCompilerInlining>]
let chainEnds (value: int) = leaf value

[<NoCompilerInlining>]
let callsUnknownFirst (next: int -> int) (value: int) = applyAndAdd next value

[<NoCompilerInlining>]
let onCycle (left: int) = if left = 0 then 0 else apply stored (left - 1)

[<NoCompilerInlining>]
let private toStored (value: int) = stored value

/// It leads to the unknown, but nothing leads back to it by a tail call.
[<NoCompilerInlining>]
let private noWayIn (value: int) = toStored value

[<NoCompilerInlining>]
let hasWayIn (value: int) = toStored value

/// The calls with a byref get no prefix, and are jumps only because the other call has one.
let rec byrefEven (total: byref<int>) (left: int) = if left = 0 then leaf total else byrefOdd &total (left - 1)
and byrefOdd (total: byref<int>) (left: int) = if left = 0 then leaf -total else byrefEven &total (left - 1)

/// Without its prefix the JIT would inline it below, where the address of its local would rule out the jumps.
[<MethodImpl(MethodImplOptions.AggressiveInlining); NoCompilerInlining>]
let inlinedIntoCycle (value: int) =
    let mutable copy = value
    increment &copy
    leaf copy

let rec jumpsEven (total: byref<int>) (left: int) =
    total <- inlinedIntoCycle total
    if left = 0 then leaf total else jumpsOdd &total (left - 1)

and jumpsOdd (total: byref<int>) (left: int) = if left = 0 then leaf -total else jumpsEven &total (left - 1)

let rec recursive (depth: int) = if depth = 0 then leaf 0 else 1 + recursive (depth - 1)

[<NoCompilerInlining>]
let walksStream (stream: Stream) = skip 4000 stream

[<NoCompilerInlining>]
let peeksAtStream (stream: Stream) = peek stream

[<NoCompilerInlining>]
let walksList (items: int list) = lastOf 0 items

/// Its prefix gets it optimised at once, so that it lets go of the stream while it waits.
[<NoCompilerInlining>]
let waitsForWalk (stream: Stream) = leaf (skip 4000 stream)

[<NoCompilerInlining>]
let waitsForPeek (stream: Stream) = leaf (peek stream)

[<NoCompilerInlining>]
let leadsToWaiter (stream: Stream) = skipAndReport stream

let cases: (string * (unit -> int)) list =
    [ "ends", (fun () -> chainEnds 1 + callsUnknownFirst leaf 2 + noWayIn 3 + hasWayIn 4 + recursive 1000)
      "cycle",
      (fun () ->
          stored <- onCycle
          onCycle 1_000_000)
      "byref",
      (fun () ->
          let mutable total = 5
          byrefEven &total 1_000_000 + jumpsEven &total 1_000_000)
      "looks", (fun () -> peeksAtStream (endless ()) + walksList [ 1; 2 ] + waitsForPeek (endless ()))
      "walks", (fun () -> walksStream (endless ()))
      "waits", (fun () -> waitsForWalk (endless ()))
      "leads", (fun () -> leadsToWaiter (endless ())) ]
