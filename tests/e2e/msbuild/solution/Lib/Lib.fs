module Lib

open System.Runtime.CompilerServices

[<MethodImpl(MethodImplOptions.NoInlining)>]
let step (next: int -> int) (n: int) : int = n

[<MethodImpl(MethodImplOptions.NoInlining)>]
let size (items: int list) = List.length items
