/// Runs the safety suite on a 256 KB stack, and prints a line for each case.
///
///     Safety deep|walks [CASE]     all cases of a group, or one
///     Safety traps                 fails if a case gives the wrong answer
///     Safety large-capture DEPTH
module Suite

open System
open System.Threading

let onSmallStack (name: string) (work: unit -> 'Result) =
    // The name goes out first, to show which case it was that overflowed.
    Console.Write(name + " ")
    let thread = Thread((fun () -> Console.WriteLine(box (work ()))), 256 * 1024)
    thread.Start()
    thread.Join()

let runGroup (cases: (string * (unit -> 'Result)) list) (only: string list) =
    for name, work in cases do
        if only.IsEmpty || List.contains name only then onSmallStack name work

[<EntryPoint>]
let main arguments =
    match List.ofArray arguments with
    | "deep" :: only -> runGroup Deep.cases only
    | "walks" :: only -> runGroup Walks.cases only
    | [ "traps" ] ->
        for name, expected, work in Traps.cases do
            onSmallStack name (fun () ->
                let found = work ()
                if found = expected then found else failwith ("expected `" + expected + "`, found `" + found + "`"))
    | [ "large-capture"; depth ] -> onSmallStack "large-capture" (fun () -> Traps.largeCapture (int depth))
    | _ -> failwith "usage: Safety deep|walks [CASE] | traps | large-capture DEPTH"
    0
