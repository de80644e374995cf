/// Keys that `Map` and `Set` box, until FSharp.Core is woven too.
module Maps

open Checks

[<Struct>]
type Cell = { Row: int; Column: int }

type Shade =
    | Black = 0
    | White = 3

let bit (holds: bool) = if holds then 1 else 0

[<EntryPoint>]
let main _ =
    let pairs = Array.init 6 (fun n -> n % 2, n)
    let byPair = pairs |> Seq.map (fun pair -> pair, snd pair) |> Map.ofSeq
    let byStructPair = Map [ for n in 0..4 -> struct (n, "a"), n ]
    let cells = set [ for n in 0..4 -> { Row = n % 2; Column = n } ]
    let shades = Set.empty.Add(Shade.White).Add(Shade.Black)
    thrifty "tuple" (fun n -> byPair.[pairs.[n]])
    thrifty "struct tuple" (fun n -> bit (byStructPair.ContainsKey(struct (n, "a"))))
    thrifty "struct" (fun n -> bit (cells.Contains { Row = 1; Column = n }))
    thrifty "enum" (fun n -> bit (shades.Contains(enum n)))
    show "order" (fun () -> byPair, cells, shades)
    0
