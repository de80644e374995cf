/// Runs each case, or those named, on a 256 KB stack.
module Main

open System
open System.Threading

[<EntryPoint>]
let main names =
    for name, work in Rules.cases @ Dispatch.cases @ Wrappers.cases do
        if Array.isEmpty names || Array.contains name names then
            let thread = Thread((fun () -> Console.WriteLine("{0} {1}", name, work ())), 256 * 1024)
            thread.Start()
            thread.Join()
    0
