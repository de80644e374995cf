/// Formats where they are written in everyday programs, and near misses. The generator covers the specifiers.
module Formats

open System
open System.IO
open Checks

type Point = { X: int; Y: int }

let plain (name: string) (count: int) = sprintf "%s: %d" name count
let many (n: int) = (sprintf "%d %d %d %d %d %d %d" n (n + 1) (n + 2) (n + 3) (n + 4) (n + 5) (n + 6)).Trim()
let branching (n: int) = $"""{n} is {if n % 2 = 0 then "even" else "odd"}, {try 10 / n with _ -> -1}"""
let generic (value: 'T) (other: 'T) = $"{value} and %A{other}"
let mapped (numbers: int list) = numbers |> List.map (sprintf "%s%03d" "#")
let printed (numbers: int list) = List.iter (printfn "%d") numbers
let mixed (point: Point) = sprintf "%d: %A" point.X point
let onlyStructured (point: Point) = sprintf "at %A" point
let passedOn (format: Printf.StringFormat<int -> string>) = sprintf format 1
let continuedLater (next: string -> int) = opaque (Printf.ksprintf next "%d")

let sharedFormat (n: int) =
    let format = Printf.StringFormat<int -> string> "<%d>"
    sprintf format n + passedOn format

let rec countDown (n: int) (next: int -> string) : string =
    if n = 0 then next 0 else Printf.ksprintf (fun text -> countDown (int text) next) "%d" (n - 1)

show "plain" (fun () -> plain null -1, many 1, branching 0, branching 3)
show "generic" (fun () -> generic 1.5 2.5, generic None (Some 1), generic "a" null)
show "partly applied" (fun () -> printed [ 1; 2 ]; mapped [ 1; -2 ])
show "structured" (fun () -> mixed { X = 1; Y = 2 }, onlyStructured { X = 3; Y = 4 })
show "not constant" (fun () -> passedOn "(%x)", sharedFormat 7, continuedLater String.length 100)
show "a continuation is tail-called" (fun () -> onSmallStack (fun () -> countDown 300_000 string))
show "a null writer" (fun () -> fprintf (opaque null) "%d" 1)

show "the writer is fetched before the arguments" (fun () ->
    let console, other = Console.Out, new StringWriter()
    printfn "%d" (Console.SetOut other; 1)
    printfn $"{(Console.SetOut console; 2)}"
    other.ToString())

show "a partial application is used again" (fun () ->
    let mutable step = 0
    let first = sprintf "%d %d" (step <- step + 1; step)
    step <- 10
    let early = first step
    step <- 20
    early, first step)

show "a struct is printed as it was" (fun () ->
    let mutable date = DateTime(2000, 1, 1)
    $"{date:yyyy} {(date <- date.AddYears 1; date):yyyy}")

// At the top level, the compiler keeps formats and their functions in static fields.
let count = opaque 3
let kept = sprintf "[%5.1f]"
printfn "top"
printfn "%d %s" (count + 1) (kept 2.25)
eprintfn "%b" (count > 2)
printfn $"{count,4}"
List.iter (printfn "%d of %d" count) [ 1; 2 ]
