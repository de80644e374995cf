module Money

open System.Runtime.CompilerServices

[<Struct>]
type Price = { Cents: int; Currency: string }

[<MethodImpl(MethodImplOptions.NoInlining)>]
let total (prices: Price list) = prices |> List.filter (fun price -> price.Cents < 1234567) |> List.sumBy (fun price -> price.Cents)
