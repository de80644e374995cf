/// The library of `Cases.fs`. It is woven first, and knows nothing of its users.
module Toolkit

open System.Collections.Generic
open System.Runtime.CompilerServices

let foldOver<'Item, 'State, 'Cursor when 'Cursor: struct and 'Cursor :> IEnumerator<'Item>>
    (step: 'State -> 'Item -> 'State) (seed: 'State) (cursor: 'Cursor) =
    let mutable moving = cursor
    let mutable state = seed
    while moving.MoveNext() do
        state <- step state moving.Current
    state

let rec private oddRun (text: string) (at: int) : int = if at >= text.Length then at else evenRun text (at + 1)
and private evenRun (text: string) (at: int) : int = if at >= text.Length then -at else oddRun text (at + 1)

/// It takes the address of a local. Inlined into a caller, that would stop the JIT making jumps there.
let sizeOf (text: string) =
    match System.Int64.TryParse text with
    | true, size -> int size
    | false, _ -> oddRun text 0

[<MethodImpl(MethodImplOptions.NoInlining)>]
let whoCalls () = System.Reflection.Assembly.GetCallingAssembly().GetName().Name

let eachWithSender (names: string[]) (send: string -> unit) =
    for name in names do
        System.Console.Write(whoCalls () + ":")
        send name
