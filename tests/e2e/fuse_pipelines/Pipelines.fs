/// Pipelines as everyday programs have them, and near misses. The generator covers the functions one by one.
module Pipelines

open System
open Checks

type Order = { Name: string; Total: int; IsPaid: bool }

let numbers = [| 3; 1; 4; 1; 5; 9; 2; 6 |]
let numberList = List.ofArray numbers
let orders = [ for n in numbers -> { Name = string n; Total = n * 10; IsPaid = n % 2 = 1 } ]

thrifty "seq" (fun n -> numbers |> Seq.filter (fun x -> x > n) |> Seq.map (fun x -> x * n) |> Seq.sum)
thrifty "list" (fun n -> numberList |> List.filter (fun x -> x > n) |> List.map (fun x -> x * n) |> List.sum)
thrifty "array" (fun n -> numbers |> Array.filter (fun x -> x > n) |> Array.map (fun x -> x * n) |> Array.sum)
thrifty "records" (fun n -> orders |> List.filter (fun it -> it.IsPaid) |> List.sumBy (fun it -> it.Total + n))
thrifty "list range" (fun n -> [ 1..n ] |> List.map (fun x -> x * x) |> List.fold (+) 0)
thrifty "array range" (fun n -> [| 1..n |] |> Array.filter (fun x -> x <> 2) |> Array.length)
thrifty "nested" (fun n -> seq { 1..n } |> Seq.collect (fun x -> seq { x..n }) |> Seq.length)
thrifty "search" (fun n -> Seq.initInfinite (fun x -> x * x) |> Seq.find (fun x -> x > n))
thrifty "written" (fun n -> seq { for x in numbers do if x > n then yield x } |> Seq.sum)
thrifty "written out" (fun n -> numbers |> Seq.collect (fun x -> [ x; n - x; x * n ]) |> Seq.filter (fun x -> x > 2) |> Seq.sum)
thrifty "neighbours" (fun n -> [ n - 1; n + 1; n * 2 ] |> List.filter (fun x -> x > 2) |> List.length)
thrifty "around" (fun n ->
    let mutable total = 0
    for across in [ -1; 0; 1 ] do
        for down in [ -n; 0; n ] do
            total <- total * 3 + across * down + down
    total)
thrifty "ends" (fun n -> (numbers |> Seq.map (fun x -> x + n) |> Seq.last) + (numbers |> Seq.findIndex (fun x -> x + n > n)))
thrifty "pairs" (fun n -> numbers |> Seq.pairwise |> Seq.indexed |> Seq.sumBy (fun (i, (a, b)) -> i * a + b + n))
thrifty "letters" (fun n -> "pipeline" |> Seq.filter (fun letter -> int letter > 105 + n) |> Seq.length)

let hasSum n (items: int list) = items |> List.map (fun x -> x + n) |> List.contains 7

thrifty "contains" (fun n -> if hasSum n numberList then 1 else 0)
thrifty "least" (fun n -> numbers |> Array.filter (fun x -> x > n) |> Array.min)
thrifty "best" (fun n -> numbers |> Array.filter (fun x -> x > n) |> Array.maxBy (fun x -> x % 4))
thrifty "mean" (fun n -> numbers |> Array.filter (fun x -> x > n) |> Array.averageBy float |> int)
thrifty "long list range" (fun n -> [ 1L .. int64 n ] |> List.filter (fun x -> x <> 2L) |> List.sum |> int)
thrifty "long range" (fun n -> seq { Int64.MaxValue - int64 n .. Int64.MaxValue } |> Seq.length)

let divisors n = [ 1..n ] |> Seq.filter (fun x -> n % x = 0)
let squares n = seq { for x in divisors n do yield x * x }
let announced n = Console.Write 'a'; divisors n |> Seq.map (fun x -> Console.Write 'm'; x)

thrifty "range with nothing before it" (fun n -> [ 1..n ] |> Seq.sum)
thrifty "inline stages alone" (fun n -> numbers |> Array.map (fun x -> x * n) |> Array.sum)
thrifty "array range with nothing before it" (fun n -> [| 1..n |] |> Array.sum)
thrifty "another function's sequence" (fun n -> divisors n |> Seq.map (fun x -> x + 1) |> Seq.sum)
show "a function's own effects come when it is called" (fun () ->
    let items = announced 6
    Console.Write 'b'
    Seq.sum items, squares 6 |> Seq.max)

let atTopLevel = seq { 1..9 } |> Seq.filter (fun x -> x % 2 = 1) |> Seq.sum
show "top level" (fun () -> atTopLevel)

let kept (least: int) (items: int list) = List.filter (fun x -> x >= least) items

show "List.filter hands on the last cell if only that passes" (fun () ->
    let items = opaque [ 1; 2; 3 ]
    [ for least in 1..4 -> kept least items, obj.ReferenceEquals(kept least items, items.Tail.Tail) ])

let generic (keep: 'T -> bool) (change: 'T -> 'U) (items: seq<'T>) = items |> Seq.filter keep |> Seq.map change |> Seq.toList
let alone (prefix: string) (names: string list) = List.map (fun name -> prefix + name) names
let sorted (items: int list) = items |> List.map (fun x -> -x) |> List.sortBy abs |> List.map (fun x -> x + 1)
let loud (items: int list) = items |> List.filter (fun x -> Console.Write 'f'; x > 1) |> List.iter (fun x -> Console.Write x)

let twice (items: int list) =
    let doubled = items |> Seq.map (fun x -> Console.Write 'm'; 2 * x)
    Seq.length doubled + Seq.fold (fun sum x -> sum + x) 0 doubled

show "generic" (fun () -> generic (fun x -> x > 2) float numbers, generic (isNull >> not) String.length [ "ab"; null ])
show "alone" (fun () -> alone "#" [ "a"; "b" ], sorted numberList)
show "effects" (fun () -> loud numberList, twice [ 1; 2 ])

show "the first exception stays the first" (fun () ->
    opaque [ 2; 1; 0 ] |> List.map (fun x -> 2 / x) |> List.map (fun x -> numbers.[x * 100]) |> List.length)

show "an overflow does not hide an earlier stage's exception" (fun () ->
    opaque [| 1; 1; 0 |] |> Array.map (fun x -> Int32.MaxValue / x) |> Array.sum)

show "a sink that stops early does not hide one" (fun () ->
    opaque [ 1; 0 ] |> List.map (fun x -> 2 / x) |> List.exists (fun x -> x > 0))

let rec firstSmall (items: int list) (limit: int) =
    match List.map (fun x -> 12 / x) items with
    | first :: _ when first > limit -> firstSmall items (limit + 1)
    | _ -> limit

show "nor does a loop that starts over" (fun () -> firstSmall [ 4; 0 ] 1)

show "a loop that writes to the source sees the items of before" (fun () ->
    let items = opaque [| 1; 2; 3 |]
    for x in Array.filter (fun x -> x > 0) items do
        items.[2] <- items.[2] + x
    items)

type Tree = Node of int * Tree list

let rec mirror (Node(label, children)) = Node(-label, children |> List.map (fun child -> mirror child))
let rec labels (Node(label, children)) = label :: (children |> List.collect (fun child -> labels child |> List.map abs))

show "a recursion through List.map and collect" (fun () ->
    onSmallStack (fun () -> [ 1..300 ] |> List.fold (fun tree n -> Node(n, [ tree ])) (Node(0, [])) |> mirror |> labels |> List.sum))

// Loops that look like those of `Array.min` and `List.contains`, and are not.

let skipsFirst (items: int[]) =
    let large = items |> Array.filter (fun x -> x > 2)

    if large.Length = 0 then
        -1
    else
        let mutable sum = 0

        for i in 1 .. large.Length - 1 do
            sum <- sum * 10 + large.[i] + i

        sum * 100 + large.Length

let readsOutOfTurn (items: int[]) =
    let large = items |> Array.filter (fun x -> x > 2)
    let mutable sum = 0

    for i in 0 .. large.Length - 1 do
        sum <- sum + large.[i] * large.Length + large.[0]

    sum

let looksTwice (items: int[]) =
    let rec go n (rest: int list) =
        match rest with
        | [] -> n
        | x :: tail -> if n % 2 = 0 then go (n + 1) rest else go (n + x) tail

    go 0 (List.ofArray items |> List.map (fun x -> x * 2 + 1))

for items in [ [||]; [| 1 |]; [| 3; 9; 1; 8 |] ] do
    show "near misses" (fun () -> skipsFirst items, readsOutOfTurn items, looksTwice items)
