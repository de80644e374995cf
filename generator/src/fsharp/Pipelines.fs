/// The sources that pipelines are tried on. A negative size gives null.
module Prelude

open System.Collections
open System.Collections.Generic
open Traced

let add (first: int) (second: int) = first + second
let digits (number: int) = number.ToString()
let keep (value: 'T) = opaque value

type Cell = { Value: int }

/// Null for a few numbers.
let cell (number: int) = if number = 5 then Unchecked.defaultof<Cell> else { Value = number + 1 }

let list (size: int) = if size < 0 then Unchecked.defaultof<int list> else List.init size (fun index -> index * 7 % 5 + 1)
let array (size: int) = if size < 0 then null else Array.ofList (list size)
let text (size: int) = if size < 0 then null else "pipeline".Substring(0, size % 8)

let private growingNow = ref (ResizeArray<int>())

let growing (size: int) =
    growingNow.Value <- ResizeArray<int>(array (abs size))
    growingNow.Value

/// Says each thing that is done to it, and throws at the step of that name.
type Loud(name: string, size: int, failing: string) =
    let step (what: string) =
        say (name + what)
        if what = failing then invalidOp what

    member _.Start() =
        step "open"
        let index = ref -1

        { new IEnumerator<int> with
            member _.Current = step "current"; index.Value * 3 % 7
          interface IEnumerator with
            member _.Current = failwith "the boxed item was read"
            member _.Reset() = failwith "it was reset"
            member _.MoveNext() =
                index.Value <- index.Value + 1
                step (if index.Value = 2 then "third" else "next")
                // A list that is being walked at the same time changes.
                if index.Value = 1 then growingNow.Value.Add 9
                index.Value < size
          interface System.IDisposable with
            member _.Dispose() = step "dispose" }

    interface IEnumerable<int> with
        member this.GetEnumerator() : IEnumerator<int> = this.Start()
        member this.GetEnumerator() : IEnumerator = this.Start()

let loud (name: int) (size: int) : seq<int> =
    if size < -2 then null
    elif size < 0 then Seq.empty
    else Loud(name.ToString(), size, "")

let brittle (size: int) : seq<int> = Loud("b", size, [| "current"; "dispose"; "open"; "third" |].[size &&& 3])

let outcome (result: int -> int[] -> int ref -> 'T) (input: int) =
    let shared, counter = [| 2; 0; 3; 1; 4; 1 |], ref 0

    try
        try
            match box (result input shared counter) with
            | :? seq<int> as items -> String.concat " " (Seq.map digits items)
            | other -> sprintf "%A" other
        // Mono's reflection would not hand this one on as it does the others.
        with :? System.OverflowException as error -> "OverflowException " + error.Message
    finally
        say (String.concat "," (Array.map digits shared) + " " + digits counter.Value)
