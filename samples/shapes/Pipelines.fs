/// Pipelines of `Seq`, `List` and `Array` functions, each beside the same work as a loop.
module Pipelines

let numbers = scattered 200
let numberList = List.ofArray numbers

let ofSeq (least: int) = numbers |> Seq.filter (fun x -> x > least) |> Seq.map (fun x -> x * 3) |> Seq.sum
let ofArray (least: int) = numbers |> Array.filter (fun x -> x > least) |> Array.map (fun x -> x * 3) |> Array.sum
let ofList (least: int) = numberList |> List.filter (fun x -> x > least) |> List.map (fun x -> x * 3) |> List.sum

let ofArrayByHand (least: int) =
    let mutable sum = 0
    for x in numbers do
        if x > least then sum <- Checked.(+) sum (x * 3)
    sum

let ofListByHand (least: int) =
    let mutable sum = 0
    for x in numberList do
        if x > least then sum <- Checked.(+) sum (x * 3)
    sum

let range (last: int) = [ 1..last ] |> List.filter (fun x -> x % 3 = 0) |> List.sumBy (fun x -> x * x)

let rangeByHand (last: int) =
    let mutable sum = 0
    for x in 1..last do
        if x % 3 = 0 then sum <- Checked.(+) sum (x * x)
    sum

let nested (last: int) =
    seq { 1..last } |> Seq.collect (fun row -> seq { 1..row } |> Seq.map (fun column -> row * column)) |> Seq.sum

let nestedByHand (last: int) =
    let mutable sum = 0
    for row in 1..last do
        for column in 1..row do
            sum <- Checked.(+) sum (row * column)
    sum

let search (least: int) = Seq.initInfinite (fun index -> index * index) |> Seq.find (fun square -> square > least)

let searchByHand (least: int) =
    let mutable index = 0
    while index * index <= least do
        index <- index + 1
    index * index

let written (least: int) =
    seq {
        for x in numbers do
            if x > least then yield x * 3
    }
    |> Seq.sum

let toList (least: int) = numberList |> List.filter (fun x -> x > least) |> List.map (fun x -> x * 3)

let toListByHand (least: int) =
    [ for x in numberList do
          if x > least then x * 3 ]

let cases =
    [ case "Pipelines.seq" (fun turn -> int64 (ofSeq (turn &&& 7)))
      case "Pipelines.seqByHand" (fun turn -> int64 (ofArrayByHand (turn &&& 7)))
      case "Pipelines.array" (fun turn -> int64 (ofArray (turn &&& 7)))
      case "Pipelines.arrayByHand" (fun turn -> int64 (ofArrayByHand (turn &&& 7)))
      case "Pipelines.list" (fun turn -> int64 (ofList (turn &&& 7)))
      case "Pipelines.listByHand" (fun turn -> int64 (ofListByHand (turn &&& 7)))
      case "Pipelines.range" (fun turn -> int64 (range (200 + (turn &&& 7))))
      case "Pipelines.rangeByHand" (fun turn -> int64 (rangeByHand (200 + (turn &&& 7))))
      case "Pipelines.nested" (fun turn -> int64 (nested (20 + (turn &&& 3))))
      case "Pipelines.nestedByHand" (fun turn -> int64 (nestedByHand (20 + (turn &&& 3))))
      case "Pipelines.search" (fun turn -> int64 (search (40000 + (turn &&& 7))))
      case "Pipelines.searchByHand" (fun turn -> int64 (searchByHand (40000 + (turn &&& 7))))
      case "Pipelines.written" (fun turn -> int64 (written (turn &&& 7)))
      case "Pipelines.writtenByHand" (fun turn -> int64 (ofArrayByHand (turn &&& 7)))
      case "Pipelines.toList" (fun turn -> int64 (toList (turn &&& 7)).Head)
      case "Pipelines.toListByHand" (fun turn -> int64 (toListByHand (turn &&& 7)).Head) ]
