/// `=`, `<`, sorting and counting where F# boxes, each beside what one writes by hand to avoid that.
module TypedKeys

open System
open System.Collections.Generic
open System.Runtime.CompilerServices

[<Struct>]
type Point = { X: float; Y: float }

let numbers = scattered 200
let points = numbers |> Array.map (fun n -> { X = float (n % 5); Y = float (n % 3) })
let options = numbers |> Array.map (fun n -> if n % 7 = 0 then None else Some(n % 5))
let spans = numbers |> Array.map (fun n -> TimeSpan(int64 (n % 5)))
let numberList = List.ofArray numbers

/// Counts the items that equal the next, and twice those that are less.
let inline rises ([<InlineIfLambda>] same) ([<InlineIfLambda>] less) (items: 'T[]) =
    let mutable count = 0L
    for i in 1 .. items.Length - 1 do
        if same items.[i - 1] items.[i] then count <- count + 1L
        if less items.[i - 1] items.[i] then count <- count + 2L
    count

let ofStruct () = rises (fun (a: Point) b -> a = b) (fun a b -> a < b) points
let ofStructByHand () = rises (fun (a: Point) (b: Point) -> a.X = b.X && a.Y = b.Y) (fun a b -> a.X < b.X || (a.X = b.X && a.Y < b.Y)) points
let ofOption () = rises (fun (a: int option) b -> a = b) (fun a b -> a < b) options

let ofOptionByHand () =
    let inline same a b = match a, b with Some(a: int), Some b -> a = b | None, None -> true | _ -> false
    let inline less a b = match a, b with Some(a: int), Some b -> a < b | None, Some _ -> true | _ -> false
    rises same less options

let ofSpan () = rises (fun (a: TimeSpan) b -> a = b) (fun a b -> a < b) spans
let ofSpanByHand () = rises (fun (a: TimeSpan) (b: TimeSpan) -> a.Ticks = b.Ticks) (fun a b -> a.Ticks < b.Ticks) spans

[<MethodImpl(MethodImplOptions.NoInlining)>]
let ofAny (items: 'T[]) = rises (fun a b -> a = b) (fun a b -> a < b) items

[<MethodImpl(MethodImplOptions.NoInlining)>]
let ofAnyByHand (items: int[]) = rises (fun (a: int) b -> a = b) (fun a b -> a < b) items

let sorted () = numberList |> List.sortBy (fun n -> n % 10, n % 7)

let sortedByHand () =
    numberList |> List.sortWith (fun a b -> if a % 10 <> b % 10 then compare (a % 10) (b % 10) else compare (a % 7) (b % 7))

let counted () = numberList |> List.countBy (fun n -> n % 10, n % 7)

let countedByHand () =
    let counts = Dictionary<struct (int * int), int>()
    for n in numberList do
        let key = struct (n % 10, n % 7)
        let _, count = counts.TryGetValue key
        counts.[key] <- count + 1
    [ for entry in counts do let struct (a, b) = entry.Key in (a, b), entry.Value ]

let cases =
    [ case "TypedKeys.struct" (fun _ -> ofStruct ())
      case "TypedKeys.structByHand" (fun _ -> ofStructByHand ())
      case "TypedKeys.option" (fun _ -> ofOption ())
      case "TypedKeys.optionByHand" (fun _ -> ofOptionByHand ())
      case "TypedKeys.timeSpan" (fun _ -> ofSpan ())
      case "TypedKeys.timeSpanByHand" (fun _ -> ofSpanByHand ())
      case "TypedKeys.generic" (fun _ -> ofAny numbers)
      case "TypedKeys.genericByHand" (fun _ -> ofAnyByHand numbers)
      case "TypedKeys.sortBy" (fun _ -> int64 (sorted ()).Head)
      case "TypedKeys.sortByByHand" (fun _ -> int64 (sortedByHand ()).Head)
      case "TypedKeys.countBy" (fun _ -> int64 (snd (counted ()).Head))
      case "TypedKeys.countByByHand" (fun _ -> int64 (snd (countedByHand ()).Head)) ]
