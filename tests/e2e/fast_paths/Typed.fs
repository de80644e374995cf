/// Comparisons that box as the compiler wrote them, and near misses.
module Typed

open System
open System.Runtime.CompilerServices
open Checks

[<Struct>]
type Point = { X: float; Y: float }

type Booking = { Start: Point; Length: TimeSpan; Seat: int option }
type Chain = { Weight: int; Next: Chain option }

[<CustomEquality; NoComparison>]
type Odd =
    { Number: int }

    override this.Equals(other: obj) = this.Number % 2 = (other :?> Odd).Number % 2
    override this.GetHashCode() = this.Number % 2

[<MethodImpl(MethodImplOptions.NoInlining)>]
let spans (a: TimeSpan) (b: TimeSpan) = a < b

[<MethodImpl(MethodImplOptions.NoInlining)>]
let generic (a: 'T) (b: 'T) = if a >= b then 1 else 2

[<MethodImpl(MethodImplOptions.NoInlining)>]
let sorted (numbers: int list) = List.sortBy (fun n -> n % 2, n % 3) numbers

[<MethodImpl(MethodImplOptions.NoInlining)>]
let ownCode (a: Odd option) (b: Odd option) = a = b

[<MethodImpl(MethodImplOptions.NoInlining)>]
let nanKeys (points: Point list) = List.distinct points

let bit (holds: bool) = if holds then 1 else 0
let point (n: int) = { X = 1.0; Y = float n / float (n - 1) * 0.0 + float n }

[<EntryPoint>]
let main _ =
    let options = Array.init 6 (fun n -> if n = 0 then None else Some(n % 3))
    let bookings = Array.init 6 (fun n -> { Start = point 2; Length = TimeSpan(int64 (n / 2)); Seat = options.[n] })
    let lists = Array.init 6 (fun n -> [ 1; 2; n ])
    let keys = Array.init 6 (fun n -> n, "a")
    let table = dict [ for key in keys -> key, fst key ]
    thrifty "struct" (fun n -> bit (point n < point 3) + bit (point n = point 3))
    thrifty "option" (fun n -> bit (options.[n] < options.[2]) + bit (options.[n] = options.[2]))
    thrifty "span" (fun n -> bit (spans (TimeSpan(int64 n)) (TimeSpan 3L)))
    thrifty "generic" (fun n -> generic n 3 + generic (point n) (point 2))
    thrifty "members" (fun n -> compare bookings.[n] bookings.[2] + hash bookings.[n] + bit (bookings.[n] = bookings.[2]))
    thrifty "list" (fun n -> compare lists.[n] lists.[2])
    thrifty "dict" (fun n -> table.[keys.[n]])
    show "sorted" (fun () -> sorted [ 1..12 ])
    show "own code" (fun () -> ownCode (Some { Number = 1 }) (Some { Number = 3 }))
    show "nan" (fun () -> nanKeys [ point 1; point 1; point 2; point 2 ])

    show "long chain" (fun () ->
        let chain () = List.fold (fun next weight -> Some { Weight = weight; Next = next }) None [ 1..200000 ]
        onSmallStack (fun () -> compare (chain ()) (chain ())))

    0
