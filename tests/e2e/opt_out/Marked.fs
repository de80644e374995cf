/// Each function has a `tail.` that could go, in its own code or in what the compiler splits off from it.
module Marked

open System
open Library

type DoNotWeaveAttribute() =
    inherit Attribute()

[<NoCompilerInlining>]
let keep (next: int -> int) = next

[<NoCompilerInlining>]
let plain (value: int) = leaf value

[<NoCompilerInlining>]
let plainClosure (offset: int) = keep (fun value -> leaf (value + offset))

[<DoNotWeave; NoCompilerInlining>]
let markedFunction (value: int) = leaf value

[<DoNotWeave; NoCompilerInlining>]
let markedClosures (offset: int) = keep (fun first -> if first > 9 then leaf first else keep (fun second -> leaf (first + second)) offset + 1)

[<DoNotWeave; NoCompilerInlining>]
let markedInner (start: int) =
    let rec count left = if left = 0 then leaf left else count (left - 1)
    count start + 1

[<DoNotWeave>]
let markedValue = keep (fun value -> leaf (value * 2))

[<DoNotWeave>]
type MarkedType() =
    [<NoCompilerInlining>]
    member _.Member(value: int) = leaf value

    member _.Closure(offset: int) = keep (fun value -> leaf (value - offset))

[<DoNotWeave>]
module MarkedModule =
    module Nested =
        [<NoCompilerInlining>]
        let deep (value: int) = leaf value

type Box(value: int) =
    [<DoNotWeave>]
    member _.MarkedProperty = leaf value

    member _.Property = leaf value

[<NoCompilerInlining>]
let callsWrapper (next: int -> int) = apply next 1 + 1

[<EntryPoint>]
let main _ = 0
