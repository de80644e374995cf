/// Several paths that end in the same statements and then return.
module Returns

type Tally = { mutable Rejected: int; mutable Last: int; mutable Trail: int }

let inline reject (tally: Tally) (code: int) =
    tally.Rejected <- tally.Rejected + 1
    tally.Last <- code
    tally.Trail <- tally.Trail * 31 + code
    false

let admit (tally: Tally) (code: int) =
    if code < 20 then reject tally code
    elif code > 980 then reject tally code
    elif code &&& 63 = 0 then reject tally code
    elif code % 100 = 99 then reject tally code
    elif code >= 500 && code < 510 then reject tally code
    else true

let screen (codes: int[]) (seed: int) =
    let tally = { Rejected = 0; Last = 0; Trail = seed }
    let mutable admitted = 0
    for code in codes do
        if admit tally code then admitted <- admitted + 1
    admitted + tally.Rejected * 1000 + tally.Last + tally.Trail

let codes = scattered 200

let cases = [ case "Returns.screen" (fun turn -> int64 (screen codes turn)) ]
