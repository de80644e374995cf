/// Stored functions that end by calling the next one, which no analysis can name. A stage that receives a number and
/// passes on a 32-byte struct needs the runtime's helper on every platform.
module Pipeline

/// Stages that spread a number into a struct and gather it up again, in turn.
let alternating (pairs: int) (last: int64 -> int64) =
    let mutable first = last
    for pair in 1 .. pairs do
        let next = first
        let gather = ref (fun (quad: Quad) -> next ((quad.A + quad.B) ^^^ (quad.C + quad.D)))
        first <- fun value -> gather.Value { A = value; B = int64 pair; C = 3L; D = value >>> 4 }
    first

/// Stages that all receive the struct. System V reuses its stack slot, and makes these calls jumps.
let uniform (stages: int) =
    let mutable first = fun (quad: Quad) -> quad.A + quad.B + quad.C + quad.D
    for stage in 1 .. stages do
        let next = first
        first <- fun quad -> next { A = quad.B + int64 stage; B = quad.C; C = quad.D; D = quad.A }
    first

/// The alternating stages in a ring, which is gone round for far longer than a stack could hold.
type Ring() =
    let mutable left = 0
    let mutable first = id
    do
        first <-
            alternating 4 (fun value ->
                left <- left - 1
                if left = 0 then value else first value)
    member _.Run(laps: int, value: int64) =
        left <- laps
        first value

let line = alternating 4 (fun value -> value + 1L)
let uniformLine = uniform 8
let ring = Ring()

let cases =
    [ case "Pipeline.line" (fun turn -> line (int64 turn))
      case "Pipeline.uniform" (fun turn -> uniformLine { A = int64 turn; B = 1L; C = 2L; D = 3L })
      case "Pipeline.cycle" (fun turn -> ring.Run(5000, int64 turn)) ]
