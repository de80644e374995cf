/// Each nested module holds one cycle. All run on a 256 KB stack.
module Cycles

open System
open System.Runtime.CompilerServices
open System.Threading

let depth = 1_000_000

[<Struct>]
type Quad = { A: int64; B: int64; C: int64; D: int64 }

type Stream = Cell of byte[] * Lazy<Stream>

/// A call that passes one, from a caller that was given none, goes through the helper on every target.
let ballast = { A = 0L; B = 0L; C = 0L; D = 0L }

let rec endless () = Cell(Array.zeroCreate 50_000, lazy (endless ()))

module Signatures =
    let rec narrow (left: int) (total: int64) =
        if left = 0 then total else wide { A = total; B = int64 left; C = 3L; D = total >>> 4 } "wide" 0.5f (left - 1)
    and wide (quad: Quad) (label: string) (scale: float32) (left: int) =
        if left = 0 then quad.A else small (byte quad.B) (left - 1) (quad.A + int64 label.Length + int64 (scale * 4f))
    and small (part: byte) (left: int) (total: int64) = if left = 0 then -total else narrow (left - 1) (total + int64 part)

module Swapped =
    let rec there left (a: int) (b: int) (c: int) = if left = 0 then a * 100 + b * 10 + c else back (left - 1) b a c
    and back left (a: int) (b: int) (c: int) = if left = 0 then c * 100 + b * 10 + a else there (left - 1) c c ((a + b) % 7)

module Generic =
    let rec first<'A, 'B when 'A :> IComparable> (left: int) (a: 'A) (b: 'B) : string =
        if left = 0 then typeof<'A>.Name + string (a.CompareTo a) + string (box b) else second<'B, 'A> (left - 1) b a ballast
    and second<'B, 'A when 'A :> IComparable> (left: int) (b: 'B) (a: 'A) (_: Quad) : string =
        if left = 0 then typeof<'B>.Name + string (box a) else first<'A, 'B> (left - 1) a b

module Instances =
    type Counter<'Item>(item: 'Item, step: int) =
        member counter.Up(left: int) : 'Item = if left <= 0 then item else counter.Down(left - step, 1, ballast)
        member counter.Down(left: int, more: int, _: Quad) : 'Item = if left < -9 then item else counter.Up(left - more)

    [<AllowNullLiteral>]
    type Node() =
        member val Next: Node = null with get, set
        member node.Step(left: int) : string = if left = 0 then "end" else node.Next.Skip(left - 1, node, ballast)
        /// It never reads its own `this`, so only the call's null check can fail.
        member _.Skip(left: int, from: Node, _: Quad) : string = if left = 0 then "odd" else from.Step(left - 1)

    let run (linked: bool) =
        let node = Node()
        if linked then node.Next <- node
        node.Step depth

module Handlers =
    let mutable log = 0L
    let rec risky left : unit =
        try
            if left % 250_000 = 1 then raise (TimeoutException())
        with :? TimeoutException -> log <- log + 1000L
        if left > 0 then (if left % 3 = 0 then risky (left - 1) else tidy (left - 1) ballast)
    and tidy left (_: Quad) : unit =
        try log <- log + 1L finally log <- log ^^^ 5L
        if left > 0 then risky (left - 1)

/// The JIT of .NET 9.0.4 dies of this cycle if it becomes a loop on a state variable.
module States =
    let rec off left (total: int) = if left = 0 then total elif left % 2 = 0 then on (left - 1) (total + 1) else off (left - 1) total
    and on left (total: int) = if left = 0 then -total elif left % 3 = 0 then off (left - 1) total else on (left - 1) (total + 2)

module Walk =
    let rec even (count: int) (Cell(payload, rest)) = if count = 0 then payload.Length else odd (count - 1) rest.Value ballast
    and odd (count: int) (Cell(payload, rest)) (_: Quad) = if count = 0 then -payload.Length else even (count - 1) rest.Value
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let run () = even 4000 (endless ())

/// The head of the walk passes through a struct, which the JIT would keep in a slot of its own.
module HeadInStruct =
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let opened () = struct (endless (), 1L, 2L, 3L)
    let rec start rounds = if rounds = 0 then 0 else (let struct (head, _, _, _) = opened () in step rounds 4000 head)
    and step rounds (count: int) (Cell(_, rest)) = if count = 0 then start (rounds - 1) else skip rounds (count - 1) rest.Value ballast
    and skip rounds (count: int) (Cell(_, rest)) (_: Quad) = if count = 0 then start (rounds - 1) else step rounds (count - 1) rest.Value

/// On 64 bits the JIT reduces the lap between `left` and `right` to nothing.
module Folded =
    let rec choose k = if k = 0 then 0 elif k = 1 then left k else right k
    and left n = if IntPtr.Size = 4 then choose (n - 1) else right n
    and right n = if IntPtr.Size = 4 then choose (n - 1) else left n

/// The cycle is left by a call that comes back into it.
module Reentered =
    let again: (int -> int) ref = ref id
    let rec enter left = if left = 0 then 7 elif left % 3 = 0 then again.Value(left - 1) else leave (left - 1) ballast
    and leave left (_: Quad) = if left = 0 then 8 else enter (left - 1)

module Lines =
    let rec fine left = if left < 0 then 0 else faulty (left - 1) ballast
    and faulty left (_: Quad) =
        if left = 1 then raise (FormatException __LINE__)
        elif left < 0 then 1
        else fine (left - 1)

    let isRight () =
        try
            fine 10 < 0
        with :? FormatException as error ->
            string (Diagnostics.StackTrace(error, true).GetFrame(0).GetFileLineNumber()) = error.Message

module Inner =
    let run (step: 'Item -> 'Item) (seed: 'Item) (every: int) =
        let rec up left (item: 'Item) = if left = 0 then item else down (left - 1) (step item) every ballast
        and down left (item: 'Item) spare (_: Quad) = if left = 0 then seed elif spare = 0 then item else up (left - 1) item
        up depth seed

/// The entry of `light` fills a slot of 2 KB, which must not land in each frame of `descend`.
module Filler =
    [<Struct; NoComparison; NoEquality>]
    type Eight<'Part> = { P0: 'Part; P1: 'Part; P2: 'Part; P3: 'Part; P4: 'Part; P5: 'Part; P6: 'Part; P7: 'Part }

    let rec light left = if left = 0 then 1L else heavy (left - 1) Unchecked.defaultof<_>
    and heavy left (slab: Eight<Eight<Quad>>) = if left = 0 then slab.P7.P7.D else light (left - 1)

    /// Its tail call has it optimised at once, which is when the JIT inlines.
    let rec descend level (last: int -> int64) = if level = 0 then last 0 else light level + descend (level - 1) last

module Excluded =
    let rec one left = if left = 0 then 1 else other (left - 1)
    and other left = if left = 0 then 2 else one (left - 1)

module Waits =
    let rec one left = if left = 0 then 1 else other (left - 1) ballast
    and other left (_: Quad) = if left = 0 then 2 elif left = 9 then 1 + one 4 else one (left - 1)

/// The compiler gives no prefix to a call that passes an address.
module Unprefixed =
    let mutable total = 0
    let rec one left = if left = 0 then total else other (left - 1) ballast
    and other left (_: Quad) = if left = 0 then 2 elif left = 9 then byAddress &total (left - 1) else one (left - 1)
    and byAddress (cell: byref<int>) left =
        cell <- cell + left
        if left = 0 then 3 else one (left - 1)

module Pinned =
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let rec one left = if left = 0 then 1 else other (left - 1)
    and other left = if left = 0 then 2 else one (left - 1)

module Reinstantiated =
    let rec one<'A, 'B> (left: int) : string = if left = 0 then typeof<'A>.Name else other<'B, 'A> (left - 1)
    and other<'A, 'B> (left: int) : string = if left = 0 then typeof<'B>.Name else one<'A, 'B> (left - 1)

/// Its calls are jumps already, and it has work of its own that would make the loop's frame larger.
module FourArguments =
    let rec one count a b (Cell(_, rest)) = if count = 0 then a - b else other (count - 1) b a rest.Value
    and other count a b (Cell(_, rest)) = if count = 0 then a + b else one (count - 1) a (b + 1) rest.Value
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let run () = one 4000 1 2 (endless ())

module Opaque =
    let rec one count (sum: bigint) (Cell(_, rest)) = if count = 0 then sum else other (count - 1) (sum + 1I) rest.Value
    and other count (sum: bigint) (Cell(_, rest)) = if count = 0 then -sum else one (count - 1) sum rest.Value
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    let run () = one 4000 0I (endless ())

let cases: (string * (unit -> obj)) list =
    [ "signatures", (fun () -> Signatures.narrow depth 1L, Signatures.small 9uy 4 2L)
      "swapped", (fun () -> Swapped.there depth 1 2 3, Swapped.back 3 4 5 6)
      "generic", (fun () -> Generic.first depth 1.5 "x", Generic.second depth 2uy "y" ballast, Generic.second 1 "z" 3 ballast)
      "instances", (fun () -> Instances.run true, Instances.Counter("item", 1).Up depth, Instances.Counter(2.5, 2).Up 7)
      "null", (fun () -> try Instances.run false with :? NullReferenceException -> "checked")
      "handlers", (fun () -> Handlers.risky depth; Handlers.log)
      "states", (fun () -> States.off depth 0, States.on 11 0)
      "walk", (fun () -> Walk.run ())
      "head-in-struct", (fun () -> HeadInStruct.start 1)
      "folded", (fun () -> Folded.choose (depth - depth))
      "reentered", (fun () -> Reentered.again.Value <- Reentered.enter; Reentered.enter depth)
      "lines", (fun () -> Lines.isRight ())
      "inner", (fun () -> Inner.run ((+) 3L) 1L 2, Inner.run (fun (text: string) -> text.ToUpper()) "a" 2)
      "filler", (fun () -> Filler.descend 1000 int64)
      "kept", (fun () -> Excluded.one depth, Waits.one depth, Unprefixed.one depth, Pinned.one depth)
      "reinstantiated", (fun () -> Reinstantiated.one<int, string> (depth + 2))
      "four-arguments", (fun () -> FourArguments.run ())
      "opaque", (fun () -> Opaque.run ()) ]

[<EntryPoint>]
let main _ =
    for name, work in cases do
        Console.Write(name + " ")
        let thread = Thread((fun () -> Console.WriteLine(work ())), 256 * 1024)
        thread.Start()
        thread.Join()
    0
