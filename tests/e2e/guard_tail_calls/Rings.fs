/// Each nested module holds a ring of tail calls, one of which passes a struct that its caller did not receive.
///
///     Rings          goes round each a million times on a 256 KB stack
///     Rings stack    prints how many bytes of stack a ring holds when it ends
module Rings

#nowarn "9" "51"

open System
open System.Runtime.CompilerServices
open System.Runtime.Loader
open System.Threading

let depth = 1_000_000L

[<Struct>]
type Quad = { A: int64; B: int64; C: int64; D: int64 }

let inline spread left = { A = left; B = left * 2L; C = 3L; D = left >>> 1 }

[<MethodImpl(MethodImplOptions.NoInlining)>]
let here () =
    let mutable marker = 0
    int64 (NativeInterop.NativePtr.toNativeInt &&marker)

module Stored =
    /// Goes round, and then tail-calls `finish`.
    let ring (laps: int64) (finish: Func<int64>) =
        let gather = ref (fun (_: Quad) -> 0L)
        let start = ref (fun left -> gather.Value(spread left))
        gather.Value <- fun quad -> if quad.A = 0L then finish.Invoke() else start.Value(quad.A - 1L)
        start.Value laps

module NoResult =
    let mutable total = 0L
    let gather = ref (Action<Quad> ignore)
    let start = ref (Action<int64>(fun left -> gather.Value.Invoke(spread left)))
    let run () =
        gather.Value <- Action<Quad>(fun quad -> if quad.A = 0L then total <- quad.C else start.Value.Invoke(quad.A - 1L))
        start.Value.Invoke depth
        total

module StructResult =
    let gather = ref (fun (quad: Quad) -> quad)
    let start = ref (fun left -> gather.Value(spread left))
    let run () =
        gather.Value <- fun quad -> if quad.A = 5L then quad else start.Value(quad.A - 1L)
        let last = start.Value depth
        last.B + last.D

module Generic =
    type IStage<'Item> =
        abstract Start: IStage<'Item> * int64 * 'Item -> 'Item
        abstract Gather: IStage<'Item> * Quad * 'Item -> 'Item

    [<Sealed>]
    type Stage<'Item>() =
        interface IStage<'Item> with
            member stage.Start(next, left, item) = next.Gather(stage, spread left, item)
            member stage.Gather(next, quad, item) = if quad.A = 0L then item else next.Start(stage, quad.A - 1L, item)

    let run (item: 'Item) = (Stage<'Item>() :> IStage<'Item>).Start(Stage<'Item>(), depth, item)

/// The arguments branch, and there are two calls.
module Branches =
    let gather = ref (fun (_: int64) (_: Quad) -> 0L)
    let start =
        ref (fun left ->
            if left % 3L = 0L then gather.Value 1L (spread left)
            else gather.Value (if left % 2L = 0L then 1L else 2L) (if left > 99L then spread left else spread (left - 1L)))
    let run () =
        gather.Value <- fun step quad -> if quad.A <= 0L then quad.B else start.Value(quad.A - step)
        start.Value depth

/// A frame that waits must not hold the head of the list.
module Walk =
    type Stream = Cell of byte[] * Lazy<Stream>
    let rec endless () = Cell(Array.zeroCreate 100_000, lazy (endless ()))

    type Walker() =
        abstract Start: Walker * int64 * Stream -> int
        abstract Gather: Walker * Quad * Stream -> int
        default walker.Start(next, left, stream) = next.Gather(walker, spread left, stream)
        default walker.Gather(next, quad, Cell(payload, rest)) =
            if quad.A = 0L then payload.Length else next.Start(walker, quad.A - 1L, rest.Value)

    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let run () = Walker().Start(Walker(), 1000L, endless ())

/// The cycle is known, but may not be fused.
module Known =
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let rec start (left: int64) = if left < 0L then 0L else gather (spread left)
    and gather (quad: Quad) = if quad.A = 0L then quad.C else start (quad.A - 1L)

module NearMisses =
    let registers (next: int64 -> int64) (left: int64) = next (left - 1L)
    let passesOn (next: Quad -> int64) (quad: Quad) = next { quad with A = 1L }
    let excluded (next: Quad -> int64) (left: int64) = next (spread left)
    let opaque (next: bigint -> int64) (left: int64) = next (bigint left)
    let holds (next: Quad -> int64) (pair: struct (seq<int> * int64)) = let struct (_, left) = pair in next (spread left)

    type IByAddress =
        abstract Take: byref<int64> -> int64
    let unprefixed (next: Quad -> int64) (other: IByAddress) (cell: byref<int64>) =
        if cell = 0L then other.Take &cell else next (spread cell)

let onSmallStack (name: string) (work: unit -> obj) =
    Console.Write(name + " ")
    let thread = Thread((fun () -> Console.WriteLine(work ())), 256 * 1024)
    thread.Start()
    thread.Join()

let held (run: Func<int64> -> int64) = here () - run (Func<int64> here)

/// Each load of this assembly has static fields of its own, as another woven assembly would.
let ringOfAnotherAssembly () =
    let own = Reflection.Assembly.GetExecutingAssembly()
    let ring = AssemblyLoadContext("copy").LoadFromAssemblyPath(own.Location).GetType("Rings+Stored").GetMethod "ring"
    ring.CreateDelegate<Func<int64, Func<int64>, int64>>()

let measure () =
    onSmallStack "one" (fun () -> held (Stored.ring 10_000L))
    onSmallStack "new-thread" (fun () -> held (Stored.ring 10_000L))
    onSmallStack "after-exceptions" (fun () ->
        for laps in 1L .. 50L .. 1000L do
            try Stored.ring laps (Func<int64>(fun () -> raise (TimeoutException()))) |> ignore
            with :? TimeoutException -> ()
        held (Stored.ring 10_000L))
    // One after another, so that a budget for each would add up.
    let rings = List.init 12 (fun _ -> ringOfAnotherAssembly ())
    let inTurn = List.foldBack (fun (ring: Func<_, _, _>) next -> Func<int64>(fun () -> ring.Invoke(10_000L, next))) rings
    onSmallStack "twelve-assemblies" (fun () -> held (fun finish -> (inTurn finish).Invoke()))

[<EntryPoint>]
let main arguments =
    if arguments.Length > 0 then
        measure ()
    else
        onSmallStack "stored" (fun () -> Stored.ring depth (Func<int64>(fun () -> 7L)))
        onSmallStack "no-result" (fun () -> NoResult.run ())
        onSmallStack "struct-result" (fun () -> StructResult.run ())
        onSmallStack "generic" (fun () -> Generic.run "shared", Generic.run 5)
        onSmallStack "branches" (fun () -> Branches.run ())
        onSmallStack "walk" (fun () -> Walk.run ())
        onSmallStack "known" (fun () -> Known.start depth)
    0
