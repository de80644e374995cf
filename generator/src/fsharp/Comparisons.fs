/// Types that compare by code of their own, and the questions that every case asks.
module Prelude

#nowarn "1204"

open System
open System.Collections.Generic
open Traced

type Colour =
    | Red = -1
    | Green = 5

type Small =
    | Low = 1uy
    | High = 200uy

type Wide =
    | Least = 1UL
    | Most = 18446744073709551615UL

[<CustomEquality; CustomComparison; Struct>]
type Loud =
    { Weight: int }

    override this.Equals(other: obj) = note 1 this.Weight % 2 = (other :?> Loud).Weight % 2
    override this.GetHashCode() = note 2 this.Weight % 2

    interface IComparable with
        member this.CompareTo(other: obj) = risky 1 (note 3 this.Weight) - (other :?> Loud).Weight

type Base(rank: int) =
    member _.Rank = rank
    override _.Equals(other: obj) = rank = (other :?> Base).Rank
    override _.GetHashCode() = rank

    interface IComparable with
        member _.CompareTo(other: obj) = compare rank (other :?> Base).Rank

type Derived() =
    inherit Base(1)
    override _.Equals(_: obj) = note 4 0 = 0
    override _.GetHashCode() = 1

[<Struct>]
type Held<'T> = { Held: 'T; Mark: int }

type Tree<'T> =
    | Leaf
    | Node of 'T * Tree<'T> option

let bit (holds: bool) = if holds then "1" else "0"

[<Runtime.CompilerServices.MethodImpl(Runtime.CompilerServices.MethodImplOptions.NoInlining)>]
let generic (x: 'T) (y: 'T) = bit (x = y) + bit (x < y) + bit (x >= y) + (compare x y).ToString()

[<Runtime.CompilerServices.MethodImpl(Runtime.CompilerServices.MethodImplOptions.NoInlining)>]
let below (x: 'T) (y: 'T) = x < y

let attempt (ask: unit -> string) =
    try
        ask ()
    with error ->
        error.GetType().Name

let inline pairs (values: 'T[]) =
    let text = Text.StringBuilder()

    for x in values do
        for y in values do
            let all () =
                bit (x = y) + bit (x < y) + bit (x > y) + bit (x <= y) + bit (x >= y) + bit (below x y)
                + bit (LanguagePrimitives.GenericEqualityER x y) + " " + (compare x y).ToString() + " " + generic x y

            text.Append(attempt all).Append(',') |> ignore

    text.ToString()

/// The hash of a string or a struct tuple differs from process to process, so it is checked within this one.
let inline hashes (isSteady: bool) (values: 'T[]) =
    let general (x: obj) = LanguagePrimitives.GenericEqualityComparer.GetHashCode x
    let one (x: 'T) = if isSteady then (hash x).ToString() else bit (LanguagePrimitives.HashCompare.GenericHashIntrinsic x = general x)
    String.Join(",", Array.map one values)

let listed (numbers: seq<int>) = String.Join(",", numbers)

/// The positions 0, 1, 2 and so on, with each step written down.
let loud (count: int) =
    seq {
        try
            for index in 0 .. count - 1 -> note 5 index
        finally
            say "disposed"
    }

let looked (table: IDictionary<'K, int>) (keys: 'K[]) =
    let one (key: 'K) = attempt (fun () -> table.[key].ToString()) + bit (table.ContainsKey key) + (snd (table.TryGetValue key)).ToString()
    let changes = attempt (fun () -> table.Clear(); "") + bit table.IsReadOnly
    String.Join(",", Array.map one keys) + listed table.Values + listed [ for entry in table -> entry.Value ] + changes
