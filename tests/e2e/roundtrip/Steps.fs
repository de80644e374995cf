module Steps

open System.Runtime.CompilerServices

[<MethodImpl(MethodImplOptions.NoInlining)>]
let check (value: int) =
    if value = 13 then
        invalidOp "unlucky"
    value

let fold (step: int -> int -> int) (state: int) (items: int[]) =
    let mutable total = state
    for item in items do
        total <- step total item
    total
