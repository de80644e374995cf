/// A fold over a stored function of two arguments. Each step goes through FSharp.Core's `InvokeFast`, which the
/// runtime neither inlines nor profiles.
module StoredFold

type Reducer = { Step: int64 -> int -> int64 }

let reduce (reducer: Reducer) (initial: int64) (numbers: int[]) =
    let mutable state = initial
    for number in numbers do
        state <- reducer.Step state number
    state

let numbers = scattered 1000
let adder = { Step = fun sum number -> sum + int64 number }

let cases = [ case "StoredFold.sum" (fun turn -> reduce adder (int64 turn) numbers) ]
