/// The types and patterns of the `values` kind.
module Prelude

open System.Runtime.CompilerServices
open Traced

type Point = { X: int; Y: byte; Rest: int option }
type Counter = { mutable Count: int; Step: int }

type Shape =
    | Dot
    | Line of int
    | Box of int * int

let private kept = ResizeArray<obj>()

/// Lets the object escape, and writes down whether it has been seen before.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let keep (value: 'T) =
    say (kept.FindIndex(fun other -> obj.ReferenceEquals(other, value)) >= 0 |> string)
    if kept.Count > 8 then kept.RemoveAt 0
    kept.Add value
    value

/// Changes the counters that have escaped.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let disturb (by: int) =
    for value in kept do
        match value with
        | :? Counter as counter -> counter.Count <- counter.Count + by
        | :? Ref<int> as cell -> cell.Value <- cell.Value + by
        | _ -> ()

    by

let (|Third|_|) number = if number % 3 = 0 then Some(number / 3) else None

let (|Low|High|Negative|) number =
    if number < 0 then Negative
    elif number < 5 then Low(number + 1)
    else High(number, number - 5)

type OptionBuilder() =
    member _.Bind(value, rest) =
        match value with
        | Some inside -> rest inside
        | None -> None

    member _.Return value = Some value
    member _.ReturnFrom(value: 'T option) = value

type ResultBuilder() =
    member _.Bind(value, rest) = Result.bind rest value
    member _.Return value = Ok value
    member _.Delay(body: unit -> Result<'T, int>) = body
    member _.Run(body: unit -> Result<'T, int>) = body ()

let option = OptionBuilder()
let result = ResultBuilder()
let table = Map [ 0, 5; 2, -1; 3, 9; 7, 0 ]

[<NoCompilerInlining>]
let twice (f: int -> int) x = f (f x)
