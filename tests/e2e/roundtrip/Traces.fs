module Traces

open System.Diagnostics
open System.IO

let nested (limit: int) (offset: int) =
    let rec even n total =
        if n = 0 then total
        else
            let checked' = Steps.check (n + offset)
            odd (n - 1) (total + checked')
    and odd n total =
        if n = 0 then total + limit
        else even (n - 1) (total + 1)
    let result = even limit 0
    result + 1

let rec descend (depth: int) (scale: int) =
    let rec inner n =
        if n = 0 then
            Steps.check (13 * scale) + 1
        else
            inner (n - 1) + scale
    let result = inner depth
    result * 2

let folded (bias: int) =
    let total =
        Steps.fold (fun total item ->
            let value = Steps.check (item + bias)
            total + value) 0 [| 1; 2; 12 |]
    total + 1

let sequence (bias: int) =
    seq {
        yield 1
        let rec count n = if n = 0 then Steps.check bias + 1 else count (n - 1) + 1
        yield count 2
    }

let awaited (bias: int) =
    task {
        let! first = System.Threading.Tasks.Task.FromResult bias
        let value = Steps.check first
        return value + 1
    }

[<System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)>]
let forward (items: int list) (bias: int) =
    if bias < 0 then
        List.length items
    else
        let value = Steps.check bias
        List.length (value + value :: items)

let show name (action: unit -> int) =
    try
        action () |> ignore
    with error ->
        let lines =
            [ for frame in StackTrace(error, true).GetFrames() do
                  if frame.GetFileLineNumber() > 0 then
                      $"{Path.GetFileName(frame.GetFileName())}:{frame.GetFileLineNumber()}" ]
        printfn "%s %s" name (String.concat " " lines)

[<EntryPoint>]
let main arguments =
    let one = arguments.Length + 1
    show "nested" (fun () -> nested (12 * one) one + nested 0 0)
    show "descend" (fun () -> descend 2 one + descend 0 0)
    show "folded" (fun () -> folded one + folded 0)
    show "sequence" (fun () -> forward (List.ofSeq (sequence (13 * one))) 0 + 1)
    show "forward" (fun () -> forward [] (13 * one) + 1)
    show "awaited" (fun () -> (awaited (13 * one)).GetAwaiter().GetResult() + 1)
    0
