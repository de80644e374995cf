// Two functions that call each other or, with MERGED defined, the one loop that they amount to.
// The loop is valid IL that assigns to struct arguments, and the optimising JIT of .NET 9.0.4 crashes on it on linux-x64.
module StructLoop

open System.Runtime.CompilerServices

[<Struct>]
type Point(across: float, down: float) =
    member _.Across = across
    member _.Down = down

/// The first coordinate that was damaged on the way, counted from `first`, or 0.
let inline damage first (p: Point) (q: Point) (r: Point) (s: Point) (t: Point) =
    if p.Across <> 1.5 then first
    elif p.Down <> 2.5 then first + 1
    elif q.Across <> 3.5 then first + 2
    elif q.Down <> 4.5 then first + 3
    elif r.Across <> 1.5 then first + 4
    elif r.Down <> 2.5 then first + 5
    elif s.Across <> 3.5 then first + 6
    elif s.Down <> 4.5 then first + 7
    elif t.Across <> 1.5 then first + 8
    elif t.Down <> 2.5 then first + 9
    else 0

#if MERGED
[<MethodImpl(MethodImplOptions.NoInlining)>]
let rec rally (side, left, p: Point, q: Point, r: Point, s: Point, t: Point) =
    if side = 0 then
        let found = damage 10 p q r s t
        if found <> 0 then found
        elif left = 0 then 1
        elif left % 2 = 0 then rally (1, left - 1, p, q, r, s, t)
        else rally (0, left - 1, p, q, r, s, t)
    else
        let found = damage 20 p q r s t
        if found <> 0 then found
        elif left = 0 then 2
        elif left % 2 = 0 then rally (1, left - 1, p, q, r, s, t)
        else rally (0, left - 1, p, q, r, s, t)

let serve (left, p, q, r, s, t) = rally (0, left, p, q, r, s, t)

/// Compiled only if the probe starts again after the crash.
let afterwards left = left + 1
#else
let rec serve (left, p: Point, q: Point, r: Point, s: Point, t: Point) =
    let found = damage 10 p q r s t
    if found <> 0 then found
    elif left = 0 then 1
    elif left % 2 = 0 then answer (left - 1, p, q, r, s, t)
    else serve (left - 1, p, q, r, s, t)

and answer (left, p: Point, q: Point, r: Point, s: Point, t: Point) =
    let found = damage 20 p q r s t
    if found <> 0 then found
    elif left = 0 then 2
    elif left % 2 = 0 then answer (left - 1, p, q, r, s, t)
    else serve (left - 1, p, q, r, s, t)
#endif

// Too few turns for the runtime to optimise anything, so a plain run does not show the crash.
[<EntryPoint>]
let main _ =
    let near, far = Point(1.5, 2.5), Point(3.5, 4.5)
    System.Console.WriteLine(serve (10, near, far, near, far, near))
    0
