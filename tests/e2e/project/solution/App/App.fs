module App

[<EntryPoint>]
let main arguments =
    let grid = Map [ for row in 0..9 -> (row, row % 3), row ]
    grid.ContainsKey((4, 1)) |> ignore
    let key, before = (5, 2), System.GC.GetAllocatedBytesForCurrentThread()
    let isThere = grid.ContainsKey key
    let bytes = System.GC.GetAllocatedBytesForCurrentThread() - before

    match arguments with
    | [| "bytes" |] -> printfn "%b %d" isThere bytes
    | _ -> printfn "%s of %d" (Orders.describe "%d cents" 4) arguments.Length

    0
