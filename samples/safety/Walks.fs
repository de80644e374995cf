/// Walks down 200 MB of lazy list, which fit a small heap only while no frame holds on to the head.
module Walks

open Relay

let length = 200_000

let rec skipEven (count: int) (Cell(payload, rest)) = if count = 0 then payload.Length else skipOdd (count - 1) rest.Value
and skipOdd (count: int) (Cell(payload, rest)) = if count = 0 then -payload.Length else skipEven (count - 1) rest.Value

/// Each method receives the head and hands it on by a tail call that is on no cycle. They are virtual so that the
/// compiler does not inline them.
type Starter() =
    abstract InLibrary: Stream -> int
    abstract InCycle: Stream -> int
    abstract InStored: (Stream -> int) * Stream -> int
    default _.InLibrary stream = skip length stream
    default _.InCycle stream = skipEven length stream
    default _.InStored(walk, stream) = walk stream

/// Like `Starter.InLibrary`, but out of the reach of unknown code, so that only the walk argues for its prefix.
let private startPrivately (count: int) (stream: Stream) =
    if count < 0 then failwith ("cannot skip " + string count + " cells of " + string length)
    else skip count stream

let cases: (string * (unit -> int)) list =
    [ "library", (fun () -> Starter().InLibrary(endless ()))
      "private", (fun () -> startPrivately length (endless ()))
      "cycle", (fun () -> Starter().InCycle(endless ()))
      "stored", (fun () -> Starter().InStored(skip length, endless ())) ]
