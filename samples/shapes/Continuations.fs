/// Continuation-passing style, where every tail call is needed and every closure escapes. There is little to win
/// here: the sample is to show that nothing is lost.
module Continuations

type Expression =
    | Number of int64
    | Negate of Expression
    | Add of Expression * Expression

let rec evaluate expression (finish: int64 -> int64) =
    match expression with
    | Number value -> finish value
    | Negate inner -> evaluate inner (fun value -> finish -value)
    | Add(left, right) -> evaluate left (fun first -> evaluate right (fun second -> finish (first + second)))

let rec foldBack (step: 'Item -> 'State -> 'State) (items: 'Item list) (last: 'State) (finish: 'State -> 'Result) =
    match items with
    | [] -> finish last
    | item :: rest -> foldBack step rest last (fun state -> finish (step item state))

let rec build depth seed =
    if depth = 0 then Number seed
    elif seed % 5L = 0L then Negate(build (depth - 1) (seed + 1L))
    else Add(build (depth - 1) (seed * 2L), build (depth - 1) (seed + 3L))

let expression = build 9 1L
let numbers = List.ofArray (scattered 1000)

let cases =
    [ case "Continuations.tree" (fun turn -> evaluate expression (fun value -> value + int64 turn))
      case "Continuations.list" (fun turn -> foldBack (fun item sum -> int64 item - sum) numbers (int64 turn) id) ]
