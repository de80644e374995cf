/// Looks keys up in a `Map` and a `Set`, and in the framework's sorted collections with a comparer written by hand.
/// They gain only where FSharp.Core is woven too.
module Maps

open System.Collections.Generic

[<Struct>]
type Cell = { Row: int; Column: int }

type Shade =
    | Black = 0
    | White = 255

let numbers = scattered 200
let pairs = numbers |> Array.map (fun n -> n % 20, n % 13)
let cells = numbers |> Array.map (fun n -> { Row = n % 20; Column = n % 13 })
let shades = numbers |> Array.map (fun n -> enum<Shade> (n % 256))

let inline byTwo (a: int) (b: int) (c: int) (d: int) = if a <> b then compare a b else compare c d
let pairOrder = { new IComparer<int * int> with member _.Compare((a, c), (b, d)) = byTwo a b c d }
let cellOrder = { new IComparer<Cell> with member _.Compare(a, b) = byTwo a.Row b.Row a.Column b.Column }
let shadeOrder = { new IComparer<Shade> with member _.Compare(a, b) = compare (int a) (int b) }

let pairMap = Map.ofArray (Array.zip pairs numbers)
let pairDictionary = SortedDictionary<int * int, int>(pairMap :> IDictionary<_, _>, pairOrder)
let cellSet, cellSorted = Set.ofArray cells, SortedSet(cells, cellOrder)
let shadeSet, shadeSorted = Set.ofArray shades, SortedSet(shades, shadeOrder)

let inline found ([<InlineIfLambda>] has) (keys: 'T[]) =
    let mutable count = 0L
    for key in keys do
        if has key then count <- count + 1L
    count

let cases =
    [ case "Maps.tuple" (fun _ -> found (fun key -> pairMap.ContainsKey key) pairs)
      case "Maps.tupleByHand" (fun _ -> found (fun key -> pairDictionary.ContainsKey key) pairs)
      case "Maps.struct" (fun _ -> found (fun key -> cellSet.Contains key) cells)
      case "Maps.structByHand" (fun _ -> found (fun key -> cellSorted.Contains key) cells)
      case "Maps.enum" (fun _ -> found (fun key -> shadeSet.Contains key) shades)
      case "Maps.enumByHand" (fun _ -> found (fun key -> shadeSorted.Contains key) shades) ]
