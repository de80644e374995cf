/// Ordinary programs that a careless weave breaks. `Cases NAME` runs one.
module Cases

open System
open System.Threading

[<Struct>]
type Wide = { First: int64; Second: int64; Third: int64; Fourth: int64 }

let onStack (kilobytes: int) (work: unit -> unit) =
    let thread = Thread(work, kilobytes * 1024)
    thread.Start()
    thread.Join()

/// Long enough for the JIT to optimise what `work` calls.
let warm (work: unit -> unit) =
    for _ in 1 .. 4 do
        for _ in 1 .. 100 do work ()
        Thread.Sleep 200

module Fold =
    let checksum (items: ResizeArray<int>) = Toolkit.foldOver (fun sum (item: int) -> sum * 7 + item) 1 (items.GetEnumerator())

    let run () = Console.WriteLine(checksum (ResizeArray [ 3; 1; 4; 1; 5 ]))

/// Without its prefix, `digits` would be inlined into the recursion, with all its decimals.
module KnownRecursion =
    let digits (count: int) (fee: decimal) =
        let gross = decimal count * fee + fee
        let due = gross - gross * 0.15m + Decimal.Round(gross / 7m, 3)
        String.length (due.ToString())

    let rec allDigits (fee: decimal) (counts: int list) =
        match counts with
        | count :: later -> digits count fee + allDigits fee later
        | [] -> 0

    let run () =
        warm (fun () -> allDigits 2.5m [ 1 .. 40 ] |> ignore)
        onStack 1024 (fun () -> Console.WriteLine(allDigits 2.5m [ 1 .. 11_000 ]))

/// Fused with `combine`, `reduce` would wait in the recursion with the frame of both.
module Interpreter =
    type Term = Amount of decimal | Apply of string * Term list | Later of Term
    type Outcome = Money of decimal | Label of string | Pending of Term

    let rec reduce (term: Term) : Outcome =
        match term with
        | Amount amount -> Money amount
        | Later term -> Pending term
        | Apply(operator, operands) -> combine operator (List.map reduce operands)

    and combine (operator: string) (operands: Outcome list) : Outcome =
        match operator, operands with
        | "add", [ Money left; Money right ] -> Money(left + right)
        | "scale", [ Money left; Money right ] -> Money(left * right / 1000m)
        | "share", [ Money left; Money right ] -> Money(Decimal.Round(left / right, 2))
        | "less", [ Money left; Money right ] -> Money(left - right * 0.5m)
        | "due", [ Money days ] -> Label(DateTimeOffset(DateTime(2020, 1, 1)).AddDays(float days).ToString "u")
        | "force", [ Pending term ] -> reduce term
        | _ -> failwith operator

    let run () =
        let term = Seq.fold (fun inner _ -> Apply("add", [ inner; Amount 2m ])) (Amount 0m) (Seq.init 4_800 id)
        onStack 1024 (fun () -> match reduce term with Money sum -> Console.WriteLine sum | _ -> ())

/// F# puts no `tail.` on a call with a byref, so this cycle lives on the jumps that the JIT makes unasked.
module ByrefCycle =
    let rec up (tally: byref<int>) (left: int) : string =
        if left = 0 then sprintf "up %d" tally
        else
            tally <- tally + Toolkit.sizeOf "2"
            down &tally (left - 1)

    and down (tally: byref<int>) (left: int) : string = if left = 0 then sprintf "down %d" tally else up &tally (left - 1)

    let run () =
        let mutable tally = 0
        Console.WriteLine(up &tally 4_000_001)

module LazySequence =
    type Chain = Link of int * Lazy<Chain> | Last

    let rec countTo limit at = if at = limit then Last else Link(at, lazy (countTo limit (at + 1)))
    [<NoCompilerInlining>]
    let items chain = chain |> Seq.unfold (function Link(item, next) -> Some(item, next.Value) | Last -> None)
    let mixed limit = countTo limit 0 |> items |> Seq.fold (fun mix item -> mix * 3L + int64 item) 1L

    /// Small enough to be taken for a wrapper.
    [<NoCompilerInlining>]
    let summed limit = Seq.fold (fun sum item -> sum + int64 item) 0L (items (countTo limit 0))

    let run () = Console.WriteLine(mixed 3_000_000 + summed 3_000_000)

module Worklist =
    type Maze = Room of int * Lazy<Maze list>

    let rec dig depth = Room(depth, lazy (if depth = 0 then [] else [ dig (depth - 1); dig (depth - 1) ]))

    let rec explore (unseen: Maze list) (steps: int64) =
        match unseen with
        | room :: others -> enter room others steps
        | [] -> steps

    and enter (Room(depth, doors)) others steps = explore (doors.Value @ others) (steps + int64 depth)

    let walk depth =
        printfn "%d deep" depth
        explore [ dig depth ] 0L

    let run () = Console.WriteLine(walk 20)

module CallingAssembly =
    let run () =
        let suffix = String('!', Environment.ProcessorCount * 0 + 1)
        Toolkit.eachWithSender [| "hello" |] (fun name -> Console.WriteLine(name + suffix))

/// Some compilers write IL for `seldom` that the JIT refuses (dotnet/fsharp 20203). Nothing calls it.
module InvalidMember =
    let rec usually (left: int) (sum: int64) =
        if left = 0 then sum
        elif left < 0 then seldom left { First = sum; Second = 0L; Third = 0L; Fourth = 0L }
        else usually (left - 1) (sum + 2L)

    and seldom (left: int) (wide: Wide) =
        let parts = [ Collections.Immutable.ImmutableArray.Create(left, 1) ] |> Seq.collect id |> List.ofSeq
        usually parts.Length wide.First

    let run () = Console.WriteLine(usually (Environment.ProcessorCount * 0 + 9) 0L)

module OptionalDependency =
    let rec usually (left: int) (sum: int64) =
        if left = 0 then sum
        elif left < 0 then seldom left { First = sum; Second = 0L; Third = 0L; Fourth = 0L }
        else usually (left - 1) (sum + 2L)

    and seldom (left: int) (wide: Wide) = usually (Extras.mend left) wide.First

    let run () = Console.WriteLine(usually (Environment.ProcessorCount * 0 + 9) 0L)

[<EntryPoint>]
let main arguments =
    match arguments[0] with
    | "fold" -> Fold.run ()
    | "known-recursion" -> KnownRecursion.run ()
    | "interpreter" -> Interpreter.run ()
    | "byref-cycle" -> ByrefCycle.run ()
    | "lazy-sequence" -> LazySequence.run ()
    | "worklist" -> Worklist.run ()
    | "calling-assembly" -> CallingAssembly.run ()
    | "invalid-member" -> InvalidMember.run ()
    | "optional-dependency" -> OptionalDependency.run ()
    | other -> failwith other
    0
