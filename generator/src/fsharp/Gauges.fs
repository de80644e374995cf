/// What the cases about stack and memory are measured with, and the data that they walk.
module Gauges

#nowarn "9" "51"

open System
open System.Runtime.CompilerServices

[<Struct>]
type Wide = { A: int64; B: int64; C: int64; D: int64 }

type Chain =
    | Link of int * Lazy<Chain>
    | Last

type Maze = Room of int * Lazy<Maze list>

type IStep<'Input> =
    abstract Take: 'Input -> int

[<AbstractClass; Sealed>]
type Gauge =
    [<DefaultValue>] static val mutable private deepest: int64
    [<DefaultValue>] static val mutable private early: WeakReference
    [<DefaultValue>] static val mutable private isHeld: bool
    [<DefaultValue>] static val mutable private isOn: bool

    static member Deepest with get () = Gauge.deepest and set value = Gauge.deepest <- value
    static member Early with get () = Gauge.early and set value = Gauge.early <- value
    static member IsHeld with get () = Gauge.isHeld and set value = Gauge.isHeld <- value
    /// Off while the cases are only being warmed.
    static member IsOn with get () = Gauge.isOn and set value = Gauge.isOn <- value

/// The end of every recursion.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let bottom () =
    let mutable marker = 1
    Gauge.Deepest <- int64 (NativeInterop.NativePtr.toNativeInt &&marker)
    marker

/// Late in a walk, notes whether something still holds what was made early in it.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let watched (position: int) (made: 'T) =
    if position = 4 then Gauge.Early <- WeakReference made
    if position = 40 && Gauge.IsOn then
        GC.Collect()
        Gauge.IsHeld <- Gauge.Early.IsAlive
    made

let rec chainFrom (position: int) =
    if position = 50 then Last else watched position (Link(position, lazy (chainFrom (position + 1))))

let rec mazeFrom (position: int) =
    watched position (Room(position, lazy (if position = 50 then [] else [ mazeFrom (position + 1) ])))

let items (chain: Chain) = Seq.unfold (function Link(item, rest) -> Some(item, rest.Value) | Last -> None) chain

[<MethodImpl(MethodImplOptions.NoInlining)>]
let opaque (value: 'T) = value

[<NoCompilerInlining>]
let apply (next: 'T -> int) (value: 'T) = next value

let repeat (times: int) (next: int -> int) =
    let mutable sum = 0
    for turn in 1 .. times do
        sum <- sum + next turn
    sum

type Maybe() =
    member _.Bind(found: 'T option, next: 'T -> 'U option) = Option.bind next found
    member _.Return(value: 'T) = Some value

let maybe = Maybe()
