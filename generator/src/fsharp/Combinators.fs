// Higher-order functions, compiled twice: as `Home` in the program and as `Away` in its library.

open Runtime

let bounce (f: 'a -> 'b) (x: 'a) =
    note 1
    note 2
    note 3
    f x

let twice (f: 'a -> 'a) (x: 'a) =
    note 4
    let once = f x
    note 5
    f once

let rec fold (f: 's -> 'a -> 's) (state: 's) (items: 'a list) =
    match items with
    | [] -> state
    | item :: rest -> fold f (f state item) rest

let rec foldTree (f: 's -> 'a -> 's) (state: 's) (tree: Tree<'a>) =
    match tree with
    | Tip -> state
    | Fork(left, item, right) -> foldTree f (f (foldTree f state left) item) right

let foldAdapted (f: 's -> 'a -> 's) (state: 's) (items: 'a list) =
    let adapted = OptimizedClosures.FSharpFunc<_, _, _>.Adapt f
    let mutable state = state
    for item in items do
        state <- adapted.Invoke(state, item)
    state

/// Applies its function one argument at a time, with an effect between.
let stepwise (f: 'a -> 'b -> 'c) (a: 'a) (b: 'b) =
    let partial = f a
    note 6
    partial b |> ignore
    partial b

let forward (f: 's -> 'a -> 's) (state: 's) (items: 'a list) =
    note 7
    List.fold f (fold f state items) items

/// Its functions change places on each turn.
let rec alternate (f: 'a -> 'a) (g: 'a -> 'a) (x: 'a) (turns: int) =
    if turns &&& 3 = 0 then x else alternate g f (f x) (turns - 1)

/// Hands itself a new function on each turn.
let rec wrap (f: 'a -> 'a) (x: 'a) (turns: int) =
    if turns &&& 3 = 0 then f x else wrap (fun y -> f (tap turns y)) x (turns - 1)

let rec even (f: 'a -> bool) (items: 'a list) =
    match items with
    | [] -> true
    | item :: rest -> if f item then odd f rest else even f rest

and odd (f: 'a -> bool) (items: 'a list) =
    match items with
    | [] -> false
    | item :: rest -> if f item then even f rest else odd f rest

/// Polymorphic recursion: each level is a new instantiation.
let rec nest<'a> (f: int -> int) (x: 'a) (turns: int) : int =
    if turns &&& 3 = 0 then f (weigh x) else f (nest<'a list> f [ x ] (turns - 1))

let store (f: 'a -> 'b) (x: 'a) =
    keep f
    keep f
    f x

let choose (f: 'a -> 'b) (g: 'a -> 'b) (first: bool) (x: 'a) =
    let mutable chosen = f
    note 8
    if not first then chosen <- g
    chosen x

let attempt (f: unit -> 'a) (recover: int -> 'a) =
    try
        try f () finally note 9
    with Boom code -> recover code

let compose (f: 'a -> 'b) (g: 'b -> 'c) =
    note 10
    fun x -> g (f x)

let spread (f: 'a -> int -> Big -> 'a -> Pair -> int -> 'b) (x: 'a) =
    note 11
    f x 1 (Big(2, 3)) x (Pair(4, 5)) 6

type Relay() =
    abstract Pass: (int -> 'a) -> 'a
    default _.Pass f = f 0
