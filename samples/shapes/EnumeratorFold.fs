/// One generic fold over a struct enumerator, at home and in another assembly. The compiler puts `tail.` only on the
/// call to the other assembly, and the enumerator is large enough to send that call through the runtime's helper.
module EnumeratorFold

open System.Collections.Generic

/// The F# compiler does not inline virtual members, so each keeps its last call in tail position.
type Basket(count: int) =
    let items = List<int>(scattered count)
    abstract AtHome: unit -> int
    abstract Away: unit -> int
    default _.AtHome() = Home.fold 0 (fun sum item -> sum + item) (items.GetEnumerator())
    default _.Away() = Away.fold 0 (fun sum item -> sum + item) (items.GetEnumerator())
    member _.Items = items

let four, hundred = Basket 4, Basket 100

let cases =
    [ case "EnumeratorFold.home4" (fun _ -> int64 (four.AtHome()))
      case "EnumeratorFold.away4" (fun _ -> int64 (four.Away()))
      case "EnumeratorFold.away100" (fun _ -> int64 (hundred.Away()))
      case "EnumeratorFold.csharp100" (fun _ -> int64 (Loops.Sum hundred.Items)) ]
