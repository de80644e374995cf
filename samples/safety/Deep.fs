/// Recursion a million deep, which fits a small stack only while its tail calls stay tail calls.
module Deep

open System
open System.Runtime.CompilerServices
open Relay

let depth = 1_000_000

let rec isEven n = if n = 0 then true else isOdd (n - 1)
and isOdd n = if n = 0 then false else isEven (n - 1)

let innerMutual (step: int) =
    let rec up left total = if left = 0 then total else down (left - 1) (total + step)
    and down left total = if left = 0 then total else up (left - 1) (total - 1)
    up depth 0

let rec swap<'A, 'B> (left: int) (a: 'A) (b: 'B) : string =
    if left = 0 then String.Concat(box a, box b) else swapBack<'B, 'A> (left - 1) b a
and swapBack<'A, 'B> (left: int) (a: 'A) (b: 'B) : string =
    if left = 0 then String.Concat(box b, box a) else swap<'B, 'A> (left - 1) b a

let rec narrow (left: int64) = if left = 0L then 0L else wide (spread left)
and wide (quad: Quad) = if quad.Left = 1L then quad.Total else narrow (quad.Left - 1L)

/// As arguments, these captures no longer fit in registers.
let manyCaptures (a: int64) (b: int64) (c: int64) (d: int64) (e: int64) (f: int64) (g: int64) =
    let rec first left (total: int64) = if left = 0 then total else second (left - 1) (total + a + b) c d
    and second left (x: int64) (y: int64) (z: int64) = if left = 0 then x else first (left - 1) (x + y + z + e + f + g)
    first depth 0L

/// Past five arguments a closure is called in two steps.
let sevenArguments (step: int) =
    let rec first left a b c d e f = if left = 0 then a + b + c + d + e + f else second (left - 1) b c d e f (a + step)
    and second left a b c d e f = if left = 0 then a - b + c - d + e - f else first (left - 1) f a b c d e
    first depth 1 2 3 4 5 6

let rec countUp left (finish: int -> int) = if left = 0 then finish 0 else countUp (left - 1) (fun n -> finish (n + 1))

[<AbstractClass>]
type Player() =
    abstract Hit: Player * int -> int

type Server() =
    inherit Player()
    override server.Hit(other, left) = if left = 0 then 1 else other.Hit(server, left - 1)

type Receiver() =
    inherit Player()
    override receiver.Hit(other, left) = if left = 0 then 2 else other.Hit(receiver, left - 1)

type private IHop =
    abstract Hop: IHop * int -> int

let private hopper mark =
    { new IHop with
        member this.Hop(other, left) = if left = 0 then mark else other.Hop(this, left - 1) }

let throughDelegate () =
    let slot = ref (null: Func<int, int, int>)
    slot.Value <- Func<_, _, _>(fun left total -> if left = 0 then total else slot.Value.Invoke(left - 1, total + 2))
    slot.Value.Invoke(depth, 0)

let stored () =
    let cell = ref id
    cell.Value <- fun left -> if left = 0 then 7 else cell.Value(left - 1)
    cell.Value depth

let storedCurried () =
    let table = Array.create 2 (fun (_: int) (total: int) -> total)
    table[0] <- fun left total -> if left = 0 then total else table[1] (left - 1) (total + 1)
    table[1] <- fun left total -> if left = 0 then total else table[0] (left - 1) (total + 2)
    table[0] depth 0

let rec viaLibrary left total = bounce viaLibrary left total
let rec viaTwoLibraries left total = Depot.forward viaTwoLibraries left total

type Strider() =
    inherit Walker()
    override strider.Step(left, total) = strider.Continue(left, total + 1)

let composed () =
    let cell = ref id
    let again = ref (fun left -> if left = 0 then 9 else cell.Value left)
    cell.Value <- List.reduce (>>) [ (fun left -> left - 1); again.Value ]
    cell.Value depth

let rec viaFoldBack left = if left = 0 then 3 else List.foldBack (fun step rest -> viaFoldBack (rest - step)) [ 1 ] left

let one = Set.singleton 1
let rec viaSetFold left = if left = 0 then 4 else Set.fold (fun rest step -> viaSetFold (rest - step)) left one

/// A ring of stages, which `link` makes from the cell that holds the first.
let ring (link: (int64 -> int64) ref -> (int64 -> int64) ref) =
    let first = ref id
    first.Value <- (link first).Value
    first.Value(int64 depth)

let ownStages (next: (int64 -> int64) ref) =
    let gather = ref (fun (quad: Quad) -> if quad.Left <= 0L then quad.Other else next.Value(quad.Left - 1L))
    ref (fun left -> gather.Value(spread left))

[<Struct; NoComparison; NoEquality>]
type Eight<'Part> = { P0: 'Part; P1: 'Part; P2: 'Part; P3: 'Part; P4: 'Part; P5: 'Part; P6: 'Part; P7: 'Part }

/// 16 KB.
type Slab = Eight<Eight<Eight<Quad>>>

[<MethodImpl(MethodImplOptions.NoInlining)>]
let blankSlab () = Unchecked.defaultof<Slab>

[<MethodImpl(MethodImplOptions.NoInlining)>]
let weigh (slab: Slab) = slab.P7.P7.P7.Total

/// A budget that counted frames, and not bytes, would overflow on these.
let largeStages (next: (int64 -> int64) ref) =
    let gather = ref (fun (quad: Quad) -> if quad.Left <= 0L then quad.Other else next.Value(quad.Left - 1L))
    ref (fun left ->
        let extra = if left % 1024L = 0L then weigh (blankSlab ()) else 0L
        gather.Value(spread (left + extra)))

/// An exception unwinds many guarded frames at once, and the next run must start with a whole budget.
let afterExceptions () =
    let failing (next: (int64 -> int64) ref) =
        ownStages (ref (fun left -> if left = int64 depth - 40L then raise (TimeoutException()) else next.Value left))
    let mutable caught = 0L
    for _ in 1 .. 50 do
        try
            ring failing |> ignore
        with :? TimeoutException ->
            caught <- caught + 1L
    caught + ring ownStages

let cases: (string * (unit -> obj)) list =
    [ "mutual", (fun () -> isEven depth)
      "inner-mutual", (fun () -> innerMutual 3)
      "generic-mutual", (fun () -> swap depth 1.5 "x")
      "struct-mutual", (fun () -> narrow (int64 depth))
      "many-captures", (fun () -> manyCaptures 1L 2L 3L 4L 5L 6L (int64 depth))
      "seven-arguments", (fun () -> sevenArguments (depth / 500_000))
      "continuations", (fun () -> countUp depth id)
      "virtual", (fun () -> Server().Hit(Receiver(), depth))
      "private-interface", (fun () -> (hopper 1).Hop(hopper 2, depth))
      "delegate", (fun () -> throughDelegate ())
      "stored", (fun () -> stored ())
      "stored-curried", (fun () -> storedCurried ())
      "library", (fun () -> viaLibrary depth 0)
      "two-libraries", (fun () -> viaTwoLibraries depth 0)
      "library-virtual", (fun () -> Strider().Continue(depth, 0))
      "core-compose", (fun () -> composed ())
      "core-fold-back", (fun () -> viaFoldBack depth)
      "core-set-fold", (fun () -> viaSetFold depth)
      "pipeline", (fun () -> ring ownStages)
      "pipeline-large-frames", (fun () -> ring largeStages)
      "pipeline-assemblies", (fun () -> ring (fun first -> ownStages (Depot.stages first)))
      "pipeline-after-exceptions", (fun () -> afterExceptions ()) ]
