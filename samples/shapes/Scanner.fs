/// A scanner whose two states are inner functions that capture the text.
module Scanner

let countWords (separator: char) (text: string) =
    let rec between index words =
        if index = text.Length then words
        elif text[index] = separator then between (index + 1) words
        else within (index + 1) (words + 1)

    and within index words =
        if index = text.Length then words
        elif text[index] = separator then between (index + 1) words
        else within (index + 1) words

    between 0 0

let lines = [| "let rec loop n sum = if n = 0 then sum else loop (n - 1) (sum + n)"; "  nine  to five " |]

let cases = [ case "Scanner.words" (fun turn -> int64 (countWords ' ' lines[turn &&& 1])) ]
