module Values

open System
open System.Runtime.CompilerServices
open Checks

type Tally = { Total: int; Odd: int }
type Counter = { mutable Count: int }

type Shape =
    | Dot
    | Line of int
    | Box of int * int

let numbers = [| 3; 1; 4; 1; 5 |]
let table = Map [ 1, 10; 3, 30 ]
let remembered = ResizeArray<int * int>()

[<MethodImpl(MethodImplOptions.NoInlining)>]
let remember n =
    let pair = (n, n + 1)
    remembered.Add pair
    remembered.Count

[<NoCompilerInlining>]
let half n = if n % 2 = 1 then Some(n / 2) else None

[<NoCompilerInlining>]
let shapeOf n = if n = 0 then Dot elif n < 3 then Line n else Box(n, 2)

[<NoCompilerInlining>]
let describe n = {| Twice = 2 * n; IsOdd = n % 2 = 1 |}

let rec fibonacci n =
    if n = 0 then (0, 1) else let a, b = fibonacci (n - 1) in (b, a + b)

let rec count (tally: Tally) n =
    if n = 0 then tally.Total + tally.Odd else count { Total = tally.Total + n; Odd = tally.Odd + n % 2 } (n - 1)

let (|Third|_|) n = if n % 3 = 0 then Some(n / 3) else None
let (|Low|High|) n = if n < 3 then Low n else High(n, n - 3)

type OptionBuilder() =
    member _.Bind(value, rest) = Option.bind rest value
    member _.Return value = Some value

type ResultBuilder() =
    member _.Bind(value, rest) =
        match value with
        | Ok inside -> rest inside
        | Error(code: int) -> Error code

    member _.Return value = Ok value

let option = OptionBuilder()
let result = ResultBuilder()

[<NoCompilerInlining>]
let positive n = if n > 0 then Ok n else Error n

thrifty "branches" (fun n ->
    let pair = if n > 2 then (n, 1) else (opaque n, 2)
    fst pair * snd pair)

thrifty "loop" (fun n ->
    let mutable best = None
    for item in numbers do
        if item >= n then best <- Some item
    defaultArg best -1)

thrifty "fold" (fun n ->
    let step tally item = { Total = tally.Total + item; Odd = tally.Odd + item % 2 }
    (Array.fold step { Total = n; Odd = 0 } numbers).Total)

let numberList = List.ofArray numbers

thrifty "list fold" (fun n ->
    let sum, odd = numberList |> List.fold (fun (sum, odd) item -> (sum + item, odd + item % 2)) (n, 0)
    sum * odd)

for list in [ []; [ 1; 2 ]; Unchecked.defaultof<int list> ] do
    show "a list fold gives its very seed, or throws as before" (fun () ->
        let seed = (opaque 1, 2)
        obj.ReferenceEquals(seed, List.fold (fun (a, b) item -> (b, a + item)) seed list))

let below limit value = if value < limit then Some value else None
let atMost limit value = if value <= limit then Some value else None
let above limit value = if value > limit then Some value else None
let noLess limit value = if value >= limit then Some value else None
let same limit value = if value = limit then Some value else None

thrifty "generic test" (fun n -> half n |> Option.bind (below 2) |> Option.defaultValue -1)

let inline relations (values: 'T list) =
    [ for a in values do
          for b in values do
              let inline digit (found: 'T option) = if found.IsSome then '1' else '0'
              String [| digit (below a b); digit (atMost a b); digit (above a b); digit (noLess a b); digit (same a b) |] ]
    |> String.concat " "

// Generic code that is inlined for a number compares as before.
show "int" (fun () -> relations [ Int32.MinValue; -1; 0; Int32.MaxValue ])
show "int64" (fun () -> relations [ Int64.MinValue; 0L; Int64.MaxValue ])
show "uint32" (fun () -> relations [ 0u; 1u; UInt32.MaxValue ])
show "uint64" (fun () -> relations [ 0UL; 1UL; UInt64.MaxValue ])
show "float" (fun () -> relations [ nan; -infinity; -0.0; 0.0; 1.0 ])
show "float32" (fun () -> relations [ nanf; -0.0f; 0.0f; infinityf ])
show "char" (fun () -> relations [ 'a'; '\uffff' ])
show "byte" (fun () -> relations [ 0uy; 255uy ])

thrifty "cell" (fun n ->
    let cell = ref n
    for item in numbers do
        cell.Value <- cell.Value + item
    cell.Value)

thrifty "union" (fun n ->
    match shapeOf n with
    | Dot -> 0
    | Line length -> length
    | Box(width, height) -> width * height)

thrifty "anonymous" (fun n -> let it = describe n in if it.IsOdd then it.Twice else 0)
thrifty "returned" (fun n -> fst (fibonacci n) + 1)
thrifty "taken" (fun n -> count { Total = 0; Odd = 0 } n + 1)
thrifty "chain" (fun n -> half n |> Option.bind half |> Option.map (fun it -> it + n) |> Option.defaultValue -1)
thrifty "lookup" (fun n -> match Map.tryFind n table with Some found -> found | None -> 0)
thrifty "patterns" (fun n -> match n + 1 with Third part -> part | Low low -> low | High(a, b) -> a * b)

thrifty "option builder" (fun n ->
    let found =
        option {
            let! a = half n
            let! b = half (a + 4)
            let! c = half (b + 3)
            return a + b + c
        }

    1 + defaultArg found 0)

thrifty "result builder" (fun n ->
    let found =
        result {
            let! a = positive n
            let! b = positive (a - 1)
            return a * b
        }

    match found with
    | Ok product -> product
    | Error code -> code)

[<NoCompilerInlining>]
let atLeast least (pair: int * int) = if fst pair >= least then pair else (least, snd pair)

show "what passes through is the same object" (fun () ->
    let pair = opaque (5, 6)
    let made = (opaque 7, 8)
    obj.ReferenceEquals(atLeast 1 pair, pair), obj.ReferenceEquals(atLeast 9 pair, pair), obj.ReferenceEquals(atLeast 1 made, made))

show "a fold of nothing gives its very seed" (fun () ->
    let seed = opaque { Total = 1; Odd = 2 }
    obj.ReferenceEquals(seed, Array.fold (fun tally item -> { tally with Total = item }) seed (opaque [||])))

show "None is null" (fun () -> isNull (box (half (opaque 2))), isNull (box (half (opaque 1))))

show "a null tuple throws where it is read" (fun () ->
    let pair = if opaque true then Unchecked.defaultof<int * int> else (1, 2)
    Console.WriteLine "before the read"
    fst pair)

let mutable shared = { Count = 0 }

[<NoCompilerInlining>]
let readAfterBump (counter: Counter) =
    shared.Count <- shared.Count + 1
    counter.Count

let rec bumpDeep (counter: Counter) n =
    if n = 0 then 0 else (counter.Count <- counter.Count + 1; 1 + bumpDeep counter (n - 1))

show "a write through an alias is seen" (fun () ->
    let counter = { Count = opaque 1 }
    shared <- counter
    readAfterBump counter)

show "a callee's write is seen" (fun () ->
    let counter = { Count = opaque 1 }
    bumpDeep counter 3 + counter.Count)

show "each lap has a cell of its own" (fun () ->
    let mutable previous = ref 0
    let mutable sum = 0
    for item in numbers do
        let cell = ref item
        previous.Value <- previous.Value + 1
        sum <- sum + cell.Value * previous.Value
        previous <- cell
    sum)

type Wide = { A: int64; B: int64; C: int64; D: int64; E: int64; F: int64; G: int64 }

let rec ping (wide: Wide) n = if n = 0 then (wide.A, wide.G) else pong { wide with A = wide.A + 1L } (n - 1)
and pong (wide: Wide) n = if n = 0 then (wide.B, wide.F) else ping { wide with G = wide.G + 2L } (n - 1)

show "a cycle of jumps stays one" (fun () ->
    onSmallStack (fun () ->
        let a, g = ping { A = 0L; B = 0L; C = 0L; D = 0L; E = 0L; F = 0L; G = 0L } 1_000_000
        a + g))

show "escapes" (fun () -> remember 1)
