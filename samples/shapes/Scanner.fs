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

let lines = [| "let rec loop n acc = if n = 0 then acc else loop (n - 1) (acc + n)"; "  a  stitch in time saves nine " |]

let cases = [ case "Scanner.words" (fun turn -> int64 (countWords ' ' lines[turn &&& 1])) ]
