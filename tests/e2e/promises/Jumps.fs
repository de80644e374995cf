/// Cycles that are made of jumps. Mono has no tail-call helper, so there a call that needs one keeps its frame.
module Jumps

open System.Runtime.CompilerServices

/// The inner cycle needs the helper, but is never entered. The outer one, through `resume`, does not.
module Outer =
    [<Struct>]
    type Wide = { First: int64; Second: int64; Third: int64; Fourth: int64 }

    let rec pack (resume: int64 -> int64) (laps: int) (sum: int64) : int64 =
        if laps = 0 then resume sum else unpack resume (laps - 1) { First = sum; Second = 5L; Third = 6L; Fourth = 7L }

    and unpack (resume: int64 -> int64) (laps: int) (wide: Wide) : int64 =
        if laps = 0 then wide.First else pack resume (laps - 1) (wide.First + wide.Third)

    let mutable again: int64 -> int64 = id
    let mutable laps = 0

    let run (turns: int) =
        again <- fun turn -> if turn >= int64 turns then turn else pack again laps (turn + 1L)
        again 0L

/// With their captures as arguments, the two functions no longer fit in registers.
module Lifted =
    type Ring(weight: int64) as this =
        [<DefaultValue>] val mutable Next: Ring
        do this.Next <- this
        member _.Parts = struct (weight, "ab")

    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let circle (p: int64) (q: int64) (r: int64) (s: int64) (t: int64) (start: Ring) (turns: int) =
        let rec there (ring: Ring) (left: int) (sum: int64) : int64 =
            if left = 0 then sum else back ring.Next (left - 1) (sum + p - q) 3L 4L
        and back (ring: Ring) (left: int) (sum: int64) (u: int64) (v: int64) : int64 =
            let struct (weight, name) = ring.Parts
            if left = 0 then sum else there ring.Next (left - 1) (sum + r + s * t + u + v + weight + int64 name.Length)
        there start turns 0L - 1L

[<EntryPoint>]
let main _ =
    System.Console.WriteLine(Outer.run 3_000_000)
    System.Console.WriteLine(Lifted.circle 1L 2L 3L 4L 5L (Lifted.Ring 6L) 3_000_000)
    0
