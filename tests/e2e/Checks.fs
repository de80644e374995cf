/// Runs the cases of a test program. With the argument `bytes`, it prints what the thrifty ones allocate.
module Checks

open System
open System.Runtime.CompilerServices

let private wantsBytes = Environment.GetCommandLineArgs() |> Array.contains "bytes"

/// Hides a value from the compiler and from ilweave.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let opaque (value: 'T) = value

[<MethodImpl(MethodImplOptions.NoInlining)>]
let show (name: string) (case: unit -> 'T) =
    if not wantsBytes then
        let outcome =
            try
                sprintf "%A" (case ())
            with error ->
                error.GetType().Name + " " + error.Message

        Console.WriteLine(name + " " + outcome)

/// A case that allocates as the compiler wrote it, and must not once woven.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let thrifty (name: string) (case: int -> int) =
    show name (fun () -> [ for input in 0..5 -> case input ])

    if wantsBytes then
        case 3 |> ignore
        let before = GC.GetAllocatedBytesForCurrentThread()
        case 3 |> ignore
        let bytes = GC.GetAllocatedBytesForCurrentThread() - before
        Console.WriteLine(name + " " + bytes.ToString())

/// Runs on a stack that a recursion of a million levels would overflow.
let onSmallStack (case: unit -> 'T) =
    let result = ref None
    let thread = Threading.Thread((fun () -> result.Value <- Some(case ())), 256 * 1024)
    thread.Start()
    thread.Join()
    result.Value.Value
