module App

open System.Runtime.CompilerServices

[<assembly: System.Reflection.AssemblyKeyFile("../my key.snk")>]
do ()

let mutable again: int -> int = id

[<MethodImpl(MethodImplOptions.NoInlining)>]
let countDown (n: int) : int = if n = 0 then 0 else Lib.step again (n - 1)

[<EntryPoint>]
let main _ =
    again <- countDown
    System.Console.WriteLine(countDown 5_000_000 + Lib.size [ 1; 2 ])
    0
