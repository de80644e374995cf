/// Tail cycles between known functions, where one takes more stack arguments than the other, so that every other
/// call goes through the runtime's helper.
module KnownCycle

let rec spread (left: int) (total: int64) =
    if left = 0 then total
    else gather (left - 1) { A = total; B = int64 left; C = 3L; D = total >>> 4 }

and gather (left: int) (quad: Quad) =
    if left = 0 then quad.A
    else spread (left - 1) ((quad.A + quad.B) ^^^ (quad.C + quad.D))

/// The compiler passes what these inner functions capture as further arguments.
let mix (steps: int) (a: int64) (b: int64) (c: int64) (d: int64) (e: int64) (f: int64) =
    let rec stir left (total: int64) =
        if left = 0 then total
        else settle (left - 1) (total + a) (total ^^^ b) (int64 left + c)

    and settle left (x: int64) (y: int64) (z: int64) =
        if left = 0 then x
        else stir (left - 1) ((x ^^^ d) + (y &&& e) + (z ||| f))

    stir steps 1L

let cases =
    [ case "KnownCycle.struct" (fun turn -> spread 1000 (int64 turn))
      case "KnownCycle.captures" (fun turn -> mix 1000 (int64 turn) 5L 7L 11L 255L 17L) ]
