/// Virtual calls and function values whose callee can be told, each beside one whose callee cannot.
module Dispatch

open Library

[<AbstractClass>]
type Open() =
    abstract Step: int -> int

[<Sealed>]
type Last() =
    inherit Open()
    override _.Step value = value + 1

type Middle() =
    inherit Open()
    override _.Step value = value + 2

[<NoCompilerInlining>]
let sealedClass (last: Last) = last.Step 1

[<NoCompilerInlining>]
let unsealedClass (middle: Middle) = middle.Step 1

[<NoCompilerInlining>]
let newObject () = (Middle() :> Open).Step 1

[<AbstractClass>]
type internal Hidden() =
    abstract Step: int -> int

type internal IHidden =
    abstract Step: int -> int

type internal IExposed =
    abstract Step: int -> int

type internal ILooping =
    abstract Step: int -> int

type internal Both() =
    inherit Hidden()
    override _.Step value = value + 3
    interface IHidden with
        member _.Step value = value + 4

/// Another assembly could derive from it.
type Exposed() =
    interface IExposed with
        member _.Step value = value + 5

let internal both = Both()
let mutable internal exposed = Exposed() :> IExposed
let mutable internal hiddenObject = both :> Hidden
let mutable internal implementer = both :> IHidden
let mutable internal looping = { new ILooping with member _.Step value = value }

[<NoCompilerInlining>]
let internalClass (value: int) = hiddenObject.Step value

[<NoCompilerInlining>]
let internalInterface (value: int) = implementer.Step value

[<NoCompilerInlining>]
let openImplementer (value: int) = exposed.Step value

[<NoCompilerInlining>]
let implementerLoops (left: int) = if left = 0 then 0 else looping.Step(left - 1)

[<NoCompilerInlining>]
let makeScaler (factor: int) =
    let scale = leaf factor
    fun (value: int) -> value * scale

[<NoCompilerInlining>]
let makeAdder () =
    leaf 0 |> ignore
    fun (first: int) (second: int) -> first + second

[<NoCompilerInlining>]
let makeEither (factor: int) = if leaf factor > 2 then (fun value -> value * factor) else (fun value -> value + factor)

let triple = makeScaler 2
let mutable replaceable = makeScaler 3

[<NoCompilerInlining>]
let singleton (value: int) = (makeAdder ()) value 1

[<NoCompilerInlining>]
let adapted (value: int) = OptimizedClosures.FSharpFunc<_, _, _>.Adapt(makeAdder ()).Invoke(value, 1)

[<NoCompilerInlining>]
let fromFactory (value: int) = (makeScaler 4) value

[<NoCompilerInlining>]
let fromEither (value: int) = (makeEither 4) value

[<NoCompilerInlining>]
let fromValue (value: int) = triple value

[<NoCompilerInlining>]
let fromMutable (left: int) = if left = 0 then 0 else replaceable (left - 1)

type IStatic =
    static abstract Step: int -> int

[<NoCompilerInlining>]
let throughStatic<'T when 'T :> IStatic> (left: int) = if left = 0 then stdout.GetHashCode() &&& 0 else 'T.Step(left - 1)

/// Its implementation is neither public nor virtual, yet unknown code leads to it.
type private Static() =
    interface IStatic with
        static member Step left = Rules.hasWayIn left

let cases: (string * (unit -> int)) list =
    [ "classes", (fun () -> sealedClass (Last()) + unsealedClass (Middle()) + newObject () + internalClass 1)
      "interfaces", (fun () -> internalInterface 1 + openImplementer 2 + throughStatic<Static> 1)
      "functions", (fun () -> singleton 1 + adapted 2 + fromFactory 3 + fromEither 4 + fromValue 5)
      "implementer",
      (fun () ->
          looping <- { new ILooping with member _.Step left = implementerLoops left }
          implementerLoops 1_000_000)
      "mutable",
      (fun () ->
          replaceable <- fromMutable
          fromMutable 1_000_000) ]
