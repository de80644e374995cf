// Closures and tail calls, some to change and some to keep. The tests find their lines by their text.
module Parity

let total (a: int, b: int, c: int, d: int, e: int) =
    let rec up n sum = if n = 0 then sum + a + b + c else down (n - 1) (sum + d)
    and down n sum = if n = 0 then sum + e else up (n - 1) (sum + 1)
    up 10 0

let mutable stored: int -> int = id

let store (limit: int) =
    let rec countdown n =
        if n <= limit then 0
        else
            stored <- countdown
            1 + countdown (n - 1)
    countdown 5

let reverse (items: 'T list) = List.rev items

let ``odd name`` (text: string) (next: string -> int) : int = next text

let rec isEven (n: int) : bool =
    if n = 0 then true
    elif n = 1 then false
    elif n < 0 then isEven (-n)
    else isOdd (n - 1)

and isOdd (n: int) : bool =
    if n = 0 then false
    elif n = 1 then true
    elif n < 0 then isOdd (-n)
    else isEven (n - 1)
