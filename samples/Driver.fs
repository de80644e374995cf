/// Runs the samples.
///
///     App               prints a checksum for each case
///     App bytes CASE    prints the bytes that one operation allocates, before the JIT has optimised anything
///     App time CASE     prints the nanoseconds and bytes of one operation, once it has
///     App code CASE     prints the bytes of machine code that a first run needs
module Driver

open System
open System.Diagnostics
open System.Threading

/// The test kit writes `Shapes`, from the names of the files in `shapes`.
let cases = Shapes.cases

let bytesPerOperation case count =
    let before = GC.GetAllocatedBytesForCurrentThread()
    case.Run count |> ignore
    float (GC.GetAllocatedBytesForCurrentThread() - before) / float count

let nanoseconds case count =
    let start = Stopwatch.GetTimestamp()
    case.Run count |> ignore
    float (Stopwatch.GetTimestamp() - start) * 1e9 / float Stopwatch.Frequency

/// Runs batches of about a quarter of a millisecond until the JIT has been idle for longer than the 100 ms that it
/// waits before each tier. Returns the size of such a batch.
let warmUp case =
    let idle = Stopwatch.StartNew()
    let mutable compiled = 0L
    let mutable count = 1
    while idle.ElapsedMilliseconds < 250L do
        if nanoseconds case count < 250e3 then count <- count * 2
        let now = Runtime.JitInfo.GetCompiledMethodCount()
        if now <> compiled then
            compiled <- now
            idle.Restart()
    count

/// The best batch is the one least disturbed. It seldom holds a collection, so allocating looks cheaper than it is.
let time case =
    let count = warmUp case * 2
    let mutable best = infinity
    for _ in 1 .. 250 do
        best <- min best (nanoseconds case count)
    Console.WriteLine("{0} {1}", best / float count, bytesPerOperation case count)

let run arguments =
    let named name = cases |> List.find (fun case -> case.Name = name)
    match arguments with
    | [||] -> for case in cases do Console.WriteLine("{0} {1}", case.Name, case.Run 3)
    | [| "bytes"; name |] ->
        (named name).Run 1 |> ignore
        Console.WriteLine(bytesPerOperation (named name) 10)
    | [| "time"; name |] -> time (named name)
    | [| "code"; name |] -> Console.WriteLine(CodeSize.ofFirstRun (named name))
    | _ -> failwith "usage: App [bytes CASE | time CASE | code CASE]"

[<EntryPoint>]
let main arguments =
    // A Debug build makes no tail calls, so its cycles need a deep stack.
    let thread = Thread((fun () -> run arguments), 64 * 1024 * 1024)
    thread.Start()
    thread.Join()
    0
