/// A state machine over stored functions that ends with an exception, which must unwind every frame that is left.
module ThrowingMachine

[<Struct>]
type Token = { Position: int64; Line: int64; Column: int64 }

let mutable onToken: Token -> int = fun _ -> 0
let mutable onGap: int -> int = fun _ -> 0

onGap <-
    fun left ->
        if left = 0 then failwith "unexpected end"
        else onToken { Position = int64 left; Line = 0L; Column = 0L }

onToken <- fun token -> onGap (int token.Position - 1)

let runToFailure steps =
    try onGap steps with Failure message -> message.Length

let cases = [ case "ThrowingMachine.failure" (fun _ -> int64 (runToFailure 300)) ]
