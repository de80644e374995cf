module Orders

open System.Runtime.CompilerServices
open Money

let prices (count: int) = [ for cents in 1..count -> { Cents = cents * 100; Currency = "EUR" } ]

[<MethodImpl(MethodImplOptions.NoInlining)>]
let isCheaper (one: Price) (other: Price) = one < other

[<MethodImpl(MethodImplOptions.NoInlining)>]
let describe (format: Printf.StringFormat<int -> string>) (count: int) = sprintf format (total (prices count))
