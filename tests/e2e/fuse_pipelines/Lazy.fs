/// Walks 400 MB of a lazy list, which nothing may hold the start of.
module Lazy

open System.Collections
open System.Collections.Generic
open System.Runtime.CompilerServices

type Cell(index: int) =
    let payload = Array.zeroCreate<byte> 10_000
    let next = lazy (Cell(index + 1))
    member _.Index = index + int payload.[0]
    member _.Next = next.Value

    interface IEnumerable<int> with
        member this.GetEnumerator() : IEnumerator<int> = new Cursor(this)
        member this.GetEnumerator() : IEnumerator = new Cursor(this)

and Cursor(first: Cell) =
    let mutable cell = first

    interface IEnumerator<int> with
        member _.Current: int = cell.Index
        member _.Current: obj = box cell.Index
        member _.MoveNext() = cell <- cell.Next; cell.Index < 40_000
        member _.Reset() = ()
        member _.Dispose() = ()

[<MethodImpl(MethodImplOptions.NoInlining)>]
let start () = Cell 0 :> seq<int>

[<MethodImpl(MethodImplOptions.NoInlining)>]
let count (step: int) = Seq.length (Seq.filter (fun x -> x % step = 0) (start ()))

System.Console.WriteLine(count 4)
