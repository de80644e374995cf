/// What every sample is made of.
[<AutoOpen>]
module Case

/// A workload, named `Sample.variant`. `Run` does it so many times, and returns a checksum.
type Case = { Name: string; Run: int -> int64 }

/// The loop is written out for each case, so that the driver adds nothing to what is timed.
let inline case name ([<InlineIfLambda>] operation: int -> int64) =
    let run count =
        let mutable checksum = 0L
        for turn in 1 .. count do
            checksum <- checksum * 3L + operation turn
        checksum
    { Name = name; Run = run }

/// 32 bytes: too large for registers in every calling convention.
[<Struct>]
type Quad = { A: int64; B: int64; C: int64; D: int64 }

/// Numbers below 1000 that are scattered, and the same on every run.
let scattered count = Array.init count (fun index -> (index * 7919 + 13) % 1000)
