/// An inner generic function, used at two types. As a closure it is an `FSharpTypeFunc`, or has a `DirectInvoke` when
/// its type parameter is constrained.
module GenericSearch

open System

let firstMatches (limit: int) (numbers: int[]) (weights: float[]) =
    let rec search (accept: 'Item -> bool) (items: 'Item[]) (index: int) : int =
        if index >= limit || index >= items.Length then -1
        elif accept items[index] then index
        else search accept items (index + 1)
    search (fun number -> number > 700) numbers 1 + 100 * search (fun weight -> weight < 60.0) weights 1

let positions (limit: int) (numbers: int[]) (weights: float[]) =
    let rec search (wanted: 'Item when 'Item :> IEquatable<'Item>) (items: 'Item[]) (index: int) : int =
        if index >= limit || index >= items.Length then -1
        elif wanted.Equals items[index] then index
        else search wanted items (index + 1)
    search numbers[5] numbers 0 + 100 * search weights[9] weights 0

let numbers = scattered 16
let weights = Array.map float numbers

let cases =
    [ case "GenericSearch.plain" (fun turn -> int64 (firstMatches (12 + turn % 4) numbers weights))
      case "GenericSearch.constrained" (fun turn -> int64 (positions (8 + turn % 4) numbers weights)) ]
