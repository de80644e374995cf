/// Tuples, records, options and choices that live for a moment, each beside the same work by hand.
module ShortLived

let numbers = scattered 200
let numberList = List.ofArray numbers

let tupleFold (seed: int) =
    let sum, count = numberList |> List.fold (fun (sum, count) item -> (sum + item, count + (item &&& 1))) (seed, 0)
    sum + count

let tupleFoldByHand (seed: int) =
    let mutable sum = seed
    let mutable count = 0
    for item in numberList do
        sum <- sum + item
        count <- count + (item &&& 1)
    sum + count

type Tally = { Total: int; Odd: int; Bits: int }

let recordFold (seed: int) =
    let step tally item =
        { Total = tally.Total + item
          Odd = tally.Odd + (item &&& 1)
          Bits = tally.Bits ^^^ item }

    let tally = Array.fold step { Total = seed; Odd = 0; Bits = 0 } numbers
    tally.Total + tally.Odd + tally.Bits

let recordFoldByHand (seed: int) =
    let mutable total = seed
    let mutable odd = 0
    let mutable bits = 0
    for item in numbers do
        total <- total + item
        odd <- odd + (item &&& 1)
        bits <- bits ^^^ item
    total + odd + bits

let words = [| "12:30"; "7"; "x1:00"; "23:59"; "99:99"; "08:15" |]

let digit (text: string) index =
    if index < text.Length && text.[index] >= '0' && text.[index] <= '9' then Some(int text.[index] - 48) else None

let twoDigits text index =
    digit text index |> Option.bind (fun high -> digit text (index + 1) |> Option.map (fun low -> high * 10 + low))

let below limit value = if value < limit then Some value else None

let minutes text =
    twoDigits text 0
    |> Option.bind (below 24)
    |> Option.bind (fun hours -> twoDigits text 3 |> Option.bind (below 60) |> Option.map (fun rest -> hours * 60 + rest))
    |> Option.defaultValue -1

let digitByHand (text: string) index =
    if index < text.Length && text.[index] >= '0' && text.[index] <= '9' then int text.[index] - 48 else -1

let twoDigitsByHand text index =
    let high = digitByHand text index
    let low = if high < 0 then -1 else digitByHand text (index + 1)
    if low < 0 then -1 else high * 10 + low

let minutesByHand text =
    let hours = twoDigitsByHand text 0
    let rest = if hours < 0 || hours >= 24 then -1 else twoDigitsByHand text 3
    if rest < 0 || rest >= 60 then -1 else hours * 60 + rest

let rec bezout a b =
    if b = 0 then
        (a, 1, 0)
    else
        let divisor, x, y = bezout b (a % b)
        (divisor, y, x - a / b * y)

let rec bezoutByHand a b =
    if b = 0 then
        struct (a, 1, 0)
    else
        let struct (divisor, x, y) = bezoutByHand b (a % b)
        struct (divisor, y, x - a / b * y)

let (|MultipleOf|_|) divisor number =
    if number % divisor = 0 then Some(number / divisor) else None

let (|Small|Even|Odd|) number =
    if number < 100 then Small
    elif number &&& 1 = 0 then Even(number >>> 1)
    else Odd(3 * number + 1)

let classify number =
    match number with
    | MultipleOf 7 part -> part
    | Small -> 1
    | Even half -> half
    | Odd next -> next

let classifyByHand number =
    if number % 7 = 0 then number / 7
    elif number < 100 then 1
    elif number &&& 1 = 0 then number >>> 1
    else 3 * number + 1

type OptionBuilder() =
    member _.Bind(value, rest) =
        match value with
        | Some inside -> rest inside
        | None -> None

    member _.Return value = Some value

let option = OptionBuilder()

let code text =
    let found =
        option {
            let! first = digit text 0
            let! second = digit text 1
            let! third = digit text 3
            return first * 100 + second * 10 + third
        }

    defaultArg found -1

let codeByHand text =
    let first = digitByHand text 0
    let second = if first < 0 then -1 else digitByHand text 1
    let third = if second < 0 then -1 else digitByHand text 3
    if third < 0 then -1 else first * 100 + second * 10 + third

let inline total (items: 'T[]) ([<InlineIfLambda>] weigh: 'T -> int) =
    let mutable sum = 0
    for item in items do
        sum <- sum + weigh item
    int64 sum

let cases =
    [ case "ShortLived.tupleFold" (fun turn -> int64 (tupleFold turn))
      case "ShortLived.tupleFoldByHand" (fun turn -> int64 (tupleFoldByHand turn))
      case "ShortLived.recordFold" (fun turn -> int64 (recordFold turn))
      case "ShortLived.recordFoldByHand" (fun turn -> int64 (recordFoldByHand turn))
      case "ShortLived.parsers" (fun _ -> total words (fun word -> minutes word))
      case "ShortLived.parsersByHand" (fun _ -> total words (fun word -> minutesByHand word))
      case "ShortLived.recursion" (fun turn ->
          let divisor, x, y = bezout 832040 (514229 + (turn &&& 1))
          int64 (divisor + x + y))
      case "ShortLived.recursionByHand" (fun turn ->
          let struct (divisor, x, y) = bezoutByHand 832040 (514229 + (turn &&& 1))
          int64 (divisor + x + y))
      case "ShortLived.patterns" (fun _ -> total numbers (fun number -> classify number))
      case "ShortLived.patternsByHand" (fun _ -> total numbers (fun number -> classifyByHand number))
      case "ShortLived.builder" (fun _ -> total words (fun word -> code word))
      case "ShortLived.builderByHand" (fun _ -> total words (fun word -> codeByHand word)) ]
