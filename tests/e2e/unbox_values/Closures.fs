module Closures

open Checks

let numbers = [| 3; 1; 4; 1; 5 |]

[<NoCompilerInlining>]
let twice (f: int -> int) x = f (f x)

[<NoCompilerInlining>]
let scale (by: int) (offset: int) (x: int) = by * x + offset

[<NoCompilerInlining>]
let doubled (f: int -> int) = opaque (); fun x -> 2 * f x

thrifty "fold" (fun k -> 1 + Array.fold (fun sum x -> sum + x * k) 0 numbers)

thrifty "chosen, then called" (fun k ->
    let f = if k > 2 then (fun x -> x + k) else (fun x -> x * k)
    f 3 + f 4)

thrifty "chosen, then handed on" (fun k ->
    let f =
        match k with
        | 0 -> fun x -> x - k
        | 1 -> fun x -> x + k
        | _ -> fun x -> x * k

    1 + twice f 5)

thrifty "passed to an inner function" (fun k ->
    let rec repeat (f: int -> int) n x = if n = 0 then x else repeat f (n - 1) (f x)
    1 + repeat (fun x -> x + k) 3 0)

thrifty "partly applied" (fun k -> 1 + twice (scale k 1) 5)
thrifty "composed" (fun k -> 1 + twice (scale k 1 >> scale 2 k >> (+) k) 5)
thrifty "wrapped" (fun k -> 1 + twice (doubled (fun x -> x + k)) 5)
