/// A second library, which stands between the program and the first.
module Depot

open Relay

let forward (next: int -> int -> int) (left: int) (total: int) =
    if total < 0 then failwith ("overflow: " + string total + " with " + string left + " left")
    else bounce next left total

let stages (next: (int64 -> int64) ref) =
    let inner = Relay.stages next
    let gather = ref (fun (quad: Quad) -> inner.Value quad.Left)
    ref (fun left -> gather.Value(spread left))
