/// Walks down 200 MB of lazy list, which fit a small heap only while no frame holds on to the head.
module Walks

open Relay

let length = 4000

let rec skipEven (count: int) (Cell(payload, rest)) =
    if count = 0 then payload.Length else skipOdd (count - 1) rest.Value
and skipOdd (count: int) (Cell(payload, rest)) =
    if count = 0 then -payload.Length else skipEven (count - 1) rest.Value

/// Each method receives the head and hands it on by a tail call that is on no cycle. They are virtual so that the
/// compiler does not inline them.
type Starter() =
    abstract InLibrary: Stream -> int
    abstract InCycle: Stream -> int
    abstract InStored: (Stream -> int) * Stream -> int
    default _.InLibrary stream = skip length stream
    default _.InCycle stream = skipEven length stream
    default _.InStored(walk, stream) = walk stream

let cases: (string * (unit -> int)) list =
    [ "library", (fun () -> Starter().InLibrary(endless ()))
      "cycle", (fun () -> Starter().InCycle(endless ()))
      "stored", (fun () -> Starter().InStored(skip length, endless ())) ]
