/// A small tool, whose time is nearly all start-up. `WriteLine.fs` prints the same by hand.
module Tool

[<EntryPoint>]
let main arguments =
    printfn "Report"
    printfn "%d arguments" arguments.Length
    printfn "%s: %5d" "total" (arguments.Length + 41)
    printfn "%.2f seconds" (float arguments.Length + 0.5)
    0
