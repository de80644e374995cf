/// `Printfn.fs` by hand.
module Tool

open System
open System.Globalization

[<EntryPoint>]
let main arguments =
    Console.WriteLine "Report"
    Console.WriteLine(arguments.Length.ToString() + " arguments")
    Console.WriteLine("total: " + (arguments.Length + 41).ToString().PadLeft 5)
    Console.WriteLine((float arguments.Length + 0.5).ToString("f2", CultureInfo.InvariantCulture) + " seconds")
    0
