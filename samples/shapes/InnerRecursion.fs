/// Two inner functions that call each other with a counter and five 16-byte structs.
/// SDK 8 and 9 make closures of them under `--realsig+`, and the sixth argument costs an allocation on every call.
module InnerRecursion

[<Struct>]
type Interval(low: float, high: float) =
    member _.Low = low
    member _.High = high

let patrol (laps: int) (start: float) =
    let rec outward (left, a: Interval, b: Interval, c: Interval, d: Interval, e: Interval) =
        if a.Low > a.High then -1
        elif b.Low > b.High then -2
        elif c.Low > c.High then -3
        elif d.Low > d.High then -4
        elif e.Low > e.High then -5
        elif left = 0 then int (a.Low + e.High)
        elif left % 2 = 0 then homeward (left - 1, a, b, c, d, e)
        else outward (left - 1, a, b, c, d, e)

    and homeward (left, a: Interval, b: Interval, c: Interval, d: Interval, e: Interval) =
        if a.High < 0.0 then -6
        elif b.High < 0.0 then -7
        elif c.High < 0.0 then -8
        elif d.High < 0.0 then -9
        elif e.High < 0.0 then -10
        elif left = 0 then int (b.Low + d.High)
        elif left % 2 = 0 then homeward (left - 1, a, b, c, d, e)
        else outward (left - 1, a, b, c, d, e)

    let near, far = Interval(start, start + 5.0), Interval(start + 20.0, start + 70.0)
    outward (laps, near, far, near, far, near)

let cases = [ case "InnerRecursion.structs" (fun turn -> int64 (patrol 1000 (float turn))) ]
