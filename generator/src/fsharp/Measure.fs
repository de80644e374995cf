// Runs each case, and prints its result and what it took. With an argument, it first has the JIT optimise them all.

open System
open Gauges

let private isMono = not (isNull (Type.GetType "Mono.Runtime"))

let private find (name: string) =
    let host = Reflection.Assembly.GetExecutingAssembly().GetType("App+" + name)
    let walks = host.GetMethod "walk"
    let entry = if isNull walks then host.GetMethod "descend" else walks
    name, isNull walks, Delegate.CreateDelegate(typeof<Func<int, int>>, entry) :?> Func<int, int>

let private measure (name: string, descends: bool, run: Func<int, int>) =
    Console.WriteLine(name + " " + string (run.Invoke 24))
    if descends then
        let shallow = Gauge.Deepest
        run.Invoke 144 |> ignore
        Console.WriteLine(name + " stack " + string (max 0L (shallow - Gauge.Deepest) / 120L))
    // Mono takes any word on the stack for a reference.
    elif not isMono then
        Console.WriteLine(name + " held " + (if Gauge.IsHeld then "1" else "0"))

[<EntryPoint>]
let main arguments =
    let cases = Array.map find (names.Split ' ')
    let mutable busyRounds = 4 * arguments.Length
    while busyRounds > 0 do
        for _, _, run in cases do
            for _ in 1 .. 40 do run.Invoke 6 |> ignore
        // The JIT works on another thread, and is done when the process is idle.
        let mutable used = TimeSpan.MinValue
        while Diagnostics.Process.GetCurrentProcess().TotalProcessorTime > used do
            used <- Diagnostics.Process.GetCurrentProcess().TotalProcessorTime + TimeSpan.FromMilliseconds 15.0
            Threading.Thread.Sleep 150
        busyRounds <- busyRounds - 1
    Gauge.IsOn <- true
    Array.iter measure cases
    0
