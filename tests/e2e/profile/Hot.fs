/// One line takes the time, another the memory, and a third only waits.
module Hot

open System
open System.Runtime.CompilerServices

[<MethodImpl(MethodImplOptions.NoInlining)>]
let early (items: int list) = items |> List.map (fun x -> x + 1) |> List.length

[<MethodImpl(MethodImplOptions.NoInlining)>]
let busy (items: int list) = 1 + (items |> Seq.skip 1 |> Seq.length) // time

[<MethodImpl(MethodImplOptions.NoInlining)>]
let greedy (size: int) = (Array.zeroCreate<byte> size).Length // memory

[<MethodImpl(MethodImplOptions.NoInlining)>]
let idle () = Threading.Thread.Sleep 3000 // waits

[<EntryPoint>]
let main _ =
    let items = [ 1..100_000 ]
    let waiter = Threading.Thread(fun () -> idle ())
    waiter.IsBackground <- true
    waiter.Start()
    let mutable total = early items

    for _ in 1..600 do
        total <- total + busy items + greedy 50_000

    Console.WriteLine total
    0
