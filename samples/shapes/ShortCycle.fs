/// A cycle whose calls are jumps already, and which usually ends at once. Its rare states need a large frame.
module ShortCycle

open System.Text

let rec skipBlank (text: string) (index: int) : int =
    if index < text.Length && text[index] = ' ' then skipBlank text (index + 1)
    elif index < text.Length && text[index] = '#' then comment text (index + 1) index 0
    else index

and comment (text: string) (index: int) (start: int) (depth: int) : int =
    if index >= text.Length then failwithf "unclosed comment at %d (%d)" start depth
    elif text[index] = '\n' then skipBlank text (index + 1)
    elif text[index] = '"' then quoted text (index + 1) start depth (StringBuilder())
    else comment text (index + 1) start depth

and quoted (text: string) (index: int) (start: int) (depth: int) (letters: StringBuilder) : int =
    if text[index] = '"' then comment text (index + 1) start depth
    else quoted text (index + 1) start depth (letters.Append text[index])

let source = System.String('a', 1000)

let skipFromEveryLetter () =
    let mutable sum = 0
    for index in 0 .. 999 do
        sum <- sum + skipBlank source index
    sum

let cases = [ case "ShortCycle.blanks" (fun _ -> int64 (skipFromEveryLetter ())) ]
