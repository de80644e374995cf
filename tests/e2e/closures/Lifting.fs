/// Built with `--realsig+` by a compiler that then leaves every inner function a closure.
module Lifting

open System
open System.Collections.Generic
open System.Runtime.CompilerServices

[<MethodImpl(MethodImplOptions.NoInlining)>]
let opaque (value: 'T) = value

type DoNotWeaveAttribute() =
    inherit Attribute()

[<Struct>]
type Wide = { A: int64; B: int64; C: int64; D: int64 } with
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    member wide.Sum() = wide.A + wide.B + wide.C + wide.D

[<Struct>]
type Counter =
    val mutable Count: int
    [<MethodImpl(MethodImplOptions.NoInlining)>]
    member counter.Peek() = counter.Count

let selfRecursion (step: int) =
    let rec liftedSelf n = if n <= 0 then 0 else step + liftedSelf (n - 1)
    liftedSelf 10

let mutualRecursion (low: int) (name: string) =
    let rec liftedPing n = if n <= low then name else liftedPong (n - 1)
    and liftedPong n = if n <= low then name.ToUpper() else liftedPeng (n - 2)
    and liftedPeng n = if n <= low then "" else liftedPing (n - 1)
    liftedPing 1_000_001 + liftedPong 7

let manyArguments (limit: int) =
    let rec liftedEleven a b c d e f g h i j (k: string) =
        let mutable fresh = Unchecked.defaultof<Counter>
        if a % 2 = 0 then fresh.Count <- fresh.Count + 1
        if a >= limit then k + string (b + c + d + e + f + g + h + i + j + fresh.Peek())
        else liftedEleven (a + 1) c d e f g h i j (b + fresh.Peek()) k
    liftedEleven 0 1 2 3 4 5 6 7 8 9 "sum"

/// The shape of loop that crashes the JIT of .NET 9.0.4, if it starts a method.
let flagLoop (limit: int) =
    let rec liftedFlag flag n a b c (d: int) =
        if flag then (if n = 0 then a + b else liftedFlag false (n - 1) a b c d)
        else (if n = 0 then c + d + limit else liftedFlag true (n - 1) a b c d)
    liftedFlag true limit 1 2 3 4

/// Without the closure's creation, this method too would start with that loop.
[<MethodImpl(MethodImplOptions.AggressiveOptimization)>]
let rec flagLoopAround (flag: bool) (n: int) (step: int) =
    let rec liftedInLoop k = if k = 0 then 0 else step + liftedInLoop (k - 1)
    if flag then (if n = 0 then liftedInLoop 1 + 1 else flagLoopAround false (n - 1) step)
    else (if n = 0 then liftedInLoop 2 + 2 else flagLoopAround true (n - 1) step)

/// `left` changes on each turn, after the closure has captured it and before the closure is called.
let rec changingArgument (left: int) (total: int) =
    let mutable current = left
    let seen = current
    let rec liftedSnapshot k = if k = 0 then seen + left else liftedSnapshot (k - 1)
    current <- current * 100
    if left = 0 then total else changingArgument (left - 1) (total + liftedSnapshot 2 + current)

let nested (rows: int) (scale: int) =
    let rec liftedOuter row total =
        let offset = opaque row * scale
        let rec liftedInner column sum =
            if column > row then (if row < rows then liftedOuter (row + 1) sum else sum)
            else liftedInner (column + 1) (sum + offset + column)
        liftedInner 0 total
    liftedOuter 0 0

/// `liftedTwice` does not mention `'Item`, but must pass on what `liftedCount` captures.
let hiddenTypeVariable (items: 'Item[] when 'Item: struct and 'Item :> IComparable<'Item>) =
    let rec liftedCount n = if n + 1 >= items.Length then 0 else items[n].CompareTo items[n + 1] + liftedCount (n + 1)
    let rec liftedTwice n = if n = 0 then 0 else liftedCount 0 + liftedTwice (n - 1)
    liftedTwice 2

let innerGeneric (times: int) =
    let rec liftedRepeat (item: 'Item) (n: int) : 'Item list = if n = times then [] else item :: liftedRepeat item (n + 1)
    String.Join("", liftedRepeat 7 0) + String.Join("", liftedRepeat "ab" 1)

let siblingsInGeneric (limit: int) =
    let rec liftedHost (item: 'Item) (n: int) : 'Item list =
        let rec liftedTick k = if k >= limit then [ item ] else liftedTock (k + 1)
        and liftedTock k = if k >= limit then [ item; item ] else liftedTick (k + n)
        if n > 2 then [] else liftedTick 0 @ liftedHost item (n + 1)
    (liftedHost 1 1).Length + (liftedHost "a" 2).Length

let readsLibraryStructs (big: bigint) (maybe: Nullable<int>) =
    let rec liftedLibrary n = if n = 0 then big.ToString() + string (maybe.GetValueOrDefault()) else liftedLibrary (n - 1)
    liftedLibrary 2 + "."

let readsInPlace (wide: Wide) =
    let rec liftedReader n (total: int64) = if n = 0 then total else liftedReader (n - 1) (total + wide.Sum() + wide.A)
    liftedReader 3 0L + 1L

/// The call to `liftedExit` leaves a recursion, with more arguments than a jump has room for.
let rec leavesRecursion (n: int) (wide: Wide) : int64 =
    let extra = opaque wide
    let rec liftedExit k = if k = 0 then wide.A + extra.B else liftedExit (k - 1)
    let liftedTest (k: int64) =
        let first = if wide.A > k then wide.A * wide.B - k else wide.C * wide.D + k
        let second = if extra.A > k then extra.A * extra.B - first else extra.C * extra.D + first
        first * second > wide.D * k
    if n = 0 then liftedExit 2 else (if liftedTest (int64 n) then 1L else 2L) + leavesRecursion (n - 1) wide

let escaping (offset: int) =
    let rec keptHeld a b = if a = 0 then b + offset else keptHeld (a - 1) (b + 1)
    let rec keptStored n = if n = 0 then keptHeld 2 0 else 1 + keptStored (n - 1)
    let stored = List<int -> int>([ keptStored ])
    stored[0] 3 + keptHeld 1 1

let chosen (flag: bool) (offset: int) =
    let rec keptEither n = if n = 0 then offset else 1 + keptEither (n - 1)
    let either = if flag then keptEither else opaque id
    either 3 + either 4

let partial (offset: int) =
    let rec keptPartial a b = if a = 0 then b + offset else 1 + keptPartial (a - 1) b
    (opaque (keptPartial 2)) 5

let changesInPlace (start: int) =
    let point = opaque (Drawing.Point(start, 0))
    let rec keptPoint n = if n = 0 then point.X else (point.Offset(1, 0); 1 + keptPoint (n - 1))
    keptPoint 2 + keptPoint 1

let deepWithStruct (wide: Wide) =
    let rec keptDeep n = if n = 0 then wide.A + wide.D else 1L + keptDeep (n - 1)
    keptDeep 10

/// The continuation may lead back here, so each tail call may be on a cycle.
let onOpenCycle (finish: int64 -> int64) =
    let wide = opaque { A = 1L; B = 2L; C = 3L; D = 4L }
    let rec keptOpen n = if n = 0 then finish (wide.A + wide.D) else keptOpen (n - 1)
    keptOpen 3

/// A cycle with a byref argument has no prefix. It is made of jumps only while no local's address is taken.
let rec jumpsHere (total: byref<int>) (left: int) =
    let rec liftedBesideJump n = if n = 0 then left % 3 else 1 + liftedBesideJump (n - 1)
    total <- total + liftedBesideJump 1
    if left = 0 then opaque total else jumpsThere &total (left - 1)

and jumpsThere (total: byref<int>) (left: int) = if left = 0 then opaque -total else jumpsHere &total (left - 1)

[<DoNotWeave>]
let optedOut (step: int) =
    let rec keptByRequest n = if n <= 0 then 0 else step + keptByRequest (n - 1)
    keptByRequest 10

type private Doubler() =
    inherit FSharpFunc<int, int>()
    let mutable calls = 0
    override _.Invoke n =
        calls <- calls + 1
        n * 2 + calls

let run () =
    let wide = opaque { A = 1L; B = 2L; C = 3L; D = 4L }
    let show (value: obj) = Console.WriteLine value
    show (selfRecursion (opaque 3))
    show (mutualRecursion (opaque 0) "ping")
    show (manyArguments (opaque 1_000_000))
    show (flagLoop (opaque 1_000_000))
    show (flagLoopAround true (opaque 11) 3)
    show (changingArgument (opaque 4) 0)
    show (nested (opaque 6) 2)
    show (hiddenTypeVariable [| 3.0; 2.0; 1.0 |])
    show (innerGeneric (opaque 3))
    show (siblingsInGeneric (opaque 5))
    show (readsLibraryStructs (opaque 12I) (Nullable 3))
    show (readsInPlace wide)
    show (leavesRecursion (opaque 100) wide)
    show (escaping (opaque 5))
    show (chosen (opaque true) 2)
    show (partial (opaque 1))
    show (changesInPlace 10)
    show (deepWithStruct wide)
    show (onOpenCycle (opaque (fun total -> total * 2L)))
    let mutable total = 0
    show (jumpsHere &total (opaque 100))
    show (optedOut (opaque 3))
    show (Doubler().Invoke 4)

[<EntryPoint>]
let main arguments =
    if arguments = [| "hints" |] then
        let everything = Reflection.BindingFlags.Static ||| Reflection.BindingFlags.Public ||| Reflection.BindingFlags.DeclaredOnly
        for holder in typeof<Wide>.Assembly.GetTypes() do
            for method in holder.GetMethods everything do
                Console.WriteLine(holder.Name + "." + method.Name + " " + method.MethodImplementationFlags.ToString())
    else
        let thread = Threading.Thread(run, 256 * 1024)
        thread.Start()
        thread.Join()
    0
