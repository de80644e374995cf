/// Equalities that identity decides, and near misses where it does not.
module Identity

open System
open System.Reflection
open System.Runtime.CompilerServices

/// Equal to everything that it is asked about.
[<AllowNullLiteral>]
type Agreeable() =
    override _.Equals _ = true
    override _.GetHashCode() = 0

/// FSharp.Core compares a sealed class by another route.
[<AllowNullLiteral; Sealed>]
type Sealed() =
    inherit Agreeable()
    interface IEquatable<Sealed> with
        member _.Equals _ = true
    override _.Equals _ = true
    override _.GetHashCode() = 0

[<MethodImpl(MethodImplOptions.NoInlining)>]
let show (answer: bool) = stdout.Write(if answer then 'T' else 'F')

let nulls (plain: Agreeable) (final: Sealed) (boxed: obj) (items: int[]) (maybe: float option) =
    show (plain = null)
    show (final <> null)
    show (null = boxed)
    show (items = null)
    show (maybe = None)

let types<'T> () =
    show (typeof<'T> = typeof<int>)
    show (typeof<'T list> <> typeof<string list>)

[<MethodImpl(MethodImplOptions.NoInlining)>]
let onlyCall (value: Agreeable) = value = null

[<MethodImpl(MethodImplOptions.NoInlining)>]
let afterOtherCall (value: Agreeable) =
    show true
    value = null

[<MethodImpl(MethodImplOptions.NoInlining)>]
let withAddress (pair: struct (obj * obj)) =
    let mutable pair = pair
    let address = &pair
    address <- Unchecked.defaultof<_>
    let struct (first, _) = address
    first = null

let twoObjects (one: Agreeable) (other: Agreeable) = show (one = other)

let sometimesNull (one: Agreeable) (other: Agreeable) =
    let mutable chosen = null
    if not (isNull other) then chosen <- other
    show (one = chosen)

/// A `TypeDelegator` equals the type that it wraps.
let oneType (other: Type) = show (other = typeof<int>)

let emptyStruct (value: Nullable<int>) = show (value = Nullable())

let excluded (value: Agreeable) = show (value = null)

let run () =
    nulls null null null null None
    nulls (Agreeable()) (Sealed()) (Agreeable()) [||] (Some nan)
    types<int> ()
    types<string> ()
    for value in [ null; Agreeable() ] do
        show (onlyCall value)
        show (afterOtherCall value)
        twoObjects value (Agreeable())
        sometimesNull (Agreeable()) value
        excluded value
    show (withAddress (struct (obj (), null)))
    oneType (TypeDelegator typeof<int>)
    emptyStruct (Nullable())
    stdout.WriteLine()
