module Billing

type LoggedAttribute() =
    inherit System.Attribute()

/// `Aspects.cs` makes each method that is marked `Logged` call this first.
let log (name: string) = System.Console.WriteLine("entered " + name)

[<Logged>]
let charge (tariff: int -> int) (readings: int[]) =
    let mutable due = 0
    for reading in readings do
        due <- due + tariff reading
    due

let refund (tariff: int -> int) (readings: int[]) =
    let mutable due = 0
    for reading in readings do
        due <- due - tariff reading
    due

[<EntryPoint>]
let main arguments =
    let (rate, readings) = (arguments.Length + 3, [| 1; 2; 3 |])
    System.Console.WriteLine(charge (fun reading -> reading * rate) readings)
    System.Console.WriteLine(refund (fun reading -> reading + rate) readings)
    0
