/// Generic `=` and `<`, which F# leaves to FSharp.Core. `largest` gains only where FSharp.Core is woven too.
module Comparisons

open System.Runtime.CompilerServices

[<AllowNullLiteral>]
type Link(weight: int, next: Link) =
    member _.Weight = weight
    member _.Next = next

let total (first: Link) =
    let mutable link = first
    let mutable sum = 0L
    while link <> null do
        sum <- sum + int64 link.Weight
        link <- link.Next
    sum

[<MethodImpl(MethodImplOptions.NoInlining)>]
let width<'T> (count: int) =
    if typeof<'T> = typeof<int> then 4 * count
    elif typeof<'T> = typeof<int64> then 8 * count
    else count

[<MethodImpl(MethodImplOptions.NoInlining)>]
let largest (items: 'T[]) =
    let mutable found = items.[0]
    for item in items do
        if item > found then found <- item
    found

let numbers = scattered 100
let chain = Array.fold (fun next weight -> Link(weight, next)) null numbers

let cases =
    [ case "Comparisons.nulls" (fun _ -> total chain)
      case "Comparisons.types" (fun turn -> int64 (width<int64> turn + width<string> turn))
      case "Comparisons.largest" (fun _ -> int64 (largest numbers)) ]
