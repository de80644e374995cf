// Compiled into both the library and the program, so that the two folds differ only in where they live.
#if LIBRARY
module Away
#else
module Home
#endif

open System.Collections.Generic

let fold<'State, 'Item, 'Items when 'Items: struct and 'Items :> IEnumerator<'Item>>
    (initial: 'State)
    (step: 'State -> 'Item -> 'State)
    (items: 'Items)
    =
    let step = OptimizedClosures.FSharpFunc<_, _, _>.Adapt step
    let mutable items = items
    let mutable state = initial
    while items.MoveNext() do
        state <- step.Invoke(state, items.Current)
    state
