/// The JIT refuses `neverCalled` as the compiler wrote it (dotnet/fsharp 19224), and so any copy made for it.
module Refused

let neverCalled (step: int) = List.fold (fun count _ -> count + step) 0 ([]: voidptr list)

[<EntryPoint>]
let main _ =
    System.Console.WriteLine "ran"
    0
