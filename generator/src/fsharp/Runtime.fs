/// What every generated function builds on: the effect trace, the data types, and places to escape to.
module Runtime

open System
open System.Runtime.CompilerServices

exception Boom of int

/// Ends a function that has had too many effects. Generated handlers let it through.
exception Exhausted

type IShape =
    abstract Weight: int

[<Struct>]
type Small(a: int, b: int) =
    member _.Weight = a * 3 + b
    interface IShape with
        member this.Weight = this.Weight

/// 16 bytes: two floating-point registers on System V, a hidden pointer on Windows.
[<Struct>]
type Pair =
    val private x: float
    val private y: float
    new(x: int, y: int) = { x = float x; y = float y }
    member this.Weight = int (int64 this.x + 5L * int64 this.y)
    interface IShape with
        member this.Weight = this.Weight

/// 40 bytes, with a reference for the collector to track.
[<Struct>]
type Big(a: int64, b: int64, c: int64, d: int64, tag: string) =
    new(a: int, b: int) = Big(int64 a, int64 b, int64 ~~~a, 7L * int64 b, "big")
    member _.Weight = int (a + 3L * b + 5L * c + 7L * d) + (if isNull tag then 0 else tag.Length)
    interface IShape with
        member this.Weight = this.Weight

/// A mutable struct, which shows whether a copy or the original was changed.
[<Struct>]
type Counter =
    val mutable Count: int
    val mutable Last: int64
    new(count: int) = { Count = count; Last = 1L }
    member this.Weight = this.Count + int this.Last
    member this.Bump(by: int) =
        this.Last <- int64 this.Count
        this.Count <- this.Count + by + 1
        this.Count
    interface IShape with
        member this.Weight = this.Bump 0

[<Sealed>]
type Node(weight: int) =
    member _.Weight = weight
    interface IShape with
        member _.Weight = weight + 1

[<AbstractClass; Sealed>]
type State =
    [<DefaultValue>] static val mutable private trace: int64
    [<DefaultValue>] static val mutable private effects: int
    [<DefaultValue>] static val mutable private loads: int
    [<DefaultValue>] static val mutable private depth: int
    [<DefaultValue>] static val mutable private kept: ResizeArray<obj>
    [<DefaultValue>] static val mutable private narrow: int -> int
    [<DefaultValue>] static val mutable private wide: Big -> int -> int

    static member Trace = State.trace
    /// How many turns a deep cycle makes.
    static member Depth with get () = State.depth and set value = State.depth <- value
    static member Kept = State.kept
    static member Narrow with get () = State.narrow and set value = State.narrow <- value
    static member Wide with get () = State.wide and set value = State.wide <- value

    /// A stored function may call itself through its slot, so calls to the slots are rationed.
    static member MayLoad() =
        State.loads <- State.loads + 1
        State.loads <= 20

    [<MethodImpl(MethodImplOptions.NoInlining)>]
    static member Note(value: int) =
        State.trace <- (State.trace ^^^ int64 value) * 1099511628211L + (State.trace >>> 29)
        State.effects <- State.effects + 1
        if State.effects > 500_000 then raise Exhausted

    static member Reset() =
        State.trace <- 1L
        State.effects <- 0
        State.loads <- 0
        State.kept <- ResizeArray()
        State.narrow <- fun x -> x + 1
        State.wide <- fun big x -> big.Weight - x

let note (value: int) = State.Note value

[<MethodImpl(MethodImplOptions.NoInlining)>]
let tap (mark: int) (value: 'T) =
    note mark
    value

/// Hides where a value came from.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let launder (value: 'T) = value

[<MethodImpl(MethodImplOptions.NoInlining)>]
let label (value: int) = String('x', value &&& 7)

[<MethodImpl(MethodImplOptions.NoInlining)>]
let advance (place: byref<int>) (by: int) = place <- place * 3 + by

let rec private weighObject (value: obj) =
    match value with
    | null -> 0
    | :? int as number -> number
    | :? int64 as number -> int (number ^^^ (number >>> 32))
    | :? bool as flag -> if flag then 2 else 1
    | :? string as text -> text.Length + 1
    | :? IShape as shape -> shape.Weight
    | :? ITuple as tuple -> weighObject (Array.init tuple.Length (fun index -> tuple.[index]))
    | :? Collections.IEnumerable as items ->
        let mutable sum = 1
        for item in items do
            sum <- sum * 31 + weighObject item
        sum
    | _ ->
        match value.GetType().GetProperty "Value" with
        | null -> 3
        | content -> 5 + weighObject (content.GetValue value)

/// Any value as a number. The static type counts too, so that a wrong instantiation shows.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let weigh (value: 'T) = weighObject (box value) + typeof<'T>.Name.Length

/// Stores a closure, and traces its identity and its fields, as a serialiser would see them.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let keep (closure: obj) =
    note (State.Kept.FindIndex(fun earlier -> obj.ReferenceEquals(earlier, closure)))
    note (closure.GetType().GetFields().Length)
    if State.Kept.Count < 16 then State.Kept.Add closure

/// Whether generated code can throw this on purpose. If so, what was thrown is traced.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let expected (error: exn) =
    match error with
    | Boom code -> note code; true
    | :? ArgumentException as error -> note (weigh error.ParamName + error.GetType().Name.Length); true
    | :? ArithmeticException | :? NullReferenceException -> note (error.GetType().Name.Length); true
    | _ -> false

[<NoEquality; NoComparison>]
type Tree<'T> =
    | Tip
    | Fork of Tree<'T> * 'T * Tree<'T>
    interface IShape with
        member this.Weight =
            match this with
            | Tip -> 1
            | Fork(left, item, right) -> (left :> IShape).Weight * 3 + weigh item + (right :> IShape).Weight * 5

module Tree =
    let rec ofList (items: 'T list) =
        match List.splitAt (items.Length / 2) items with
        | left, item :: right -> Fork(ofList left, item, ofList right)
        | _ -> Tip

    let rec map (change: 'T -> 'U) tree =
        match tree with
        | Tip -> Tip
        | Fork(left, item, right) -> Fork(map change left, change item, map change right)

/// The usual operators on `int` alone. They give the same IL, and the compiler is much quicker over them.
module IntOperators =
    let inline (+) (a: int) (b: int) = a + b
    let inline (-) (a: int) (b: int) = a - b
    let inline (*) (a: int) (b: int) = a * b
    let inline (^^^) (a: int) (b: int) = a ^^^ b
    let inline (&&&) (a: int) (b: int) = a &&& b
    let inline (=) (a: int) (b: int) = a = b
    let inline (<>) (a: int) (b: int) = a <> b
    let inline (<) (a: int) (b: int) = a < b
    let inline (<=) (a: int) (b: int) = a <= b
    let inline (>=) (a: int) (b: int) = a >= b
    let inline scale (a: int) (by: int64) = Operators.(*) (int64 a) by
