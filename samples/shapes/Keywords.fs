/// A `match` on many strings, which F# compiles to one test after another.
module Keywords

let kind (word: string) =
    match word with
    | "abstract" | "class" | "delegate" | "exception" | "inherit" | "interface" -> 1
    | "and" | "fun" | "function" | "in" | "inline" | "lazy" | "let" -> 2
    | "begin" | "do" | "done" | "end" | "finally" | "for" | "while" -> 3
    | "elif" | "else" | "if" | "match" | "then" | "when" | "with" -> 4
    | _ -> 0

let words =
    "let rec total items = match items with first :: rest when first > 0 -> if done then first else total rest".Split ' '

let cases = [ case "Keywords.kinds" (fun _ -> int64 (Array.sumBy kind words)) ]
