/// `Array.fold` with several functions, which leaves the runtime's profile no single one to bet on, and the same
/// work as loops.
module ArrayFold

let withFolds (numbers: int[]) (seed: int) =
    let sum = Array.fold (fun sum number -> sum + number) 0 numbers
    let squares = Array.fold (fun sum number -> sum + number * number) 0 numbers
    let bits = Array.fold (fun bits number -> bits ^^^ (number + seed)) 0 numbers
    let odd = Array.fold (fun count number -> count + (number &&& 1)) 0 numbers
    sum + squares + bits + odd

let withLoops (numbers: int[]) (seed: int) =
    let mutable sum = 0
    for number in numbers do
        sum <- sum + number
    let mutable squares = 0
    for number in numbers do
        squares <- squares + number * number
    let mutable bits = 0
    for number in numbers do
        bits <- bits ^^^ (number + seed)
    let mutable odd = 0
    for number in numbers do
        odd <- odd + (number &&& 1)
    sum + squares + bits + odd

let numbers = scattered 1000

let cases =
    [ case "ArrayFold.folds" (fun turn -> int64 (withFolds numbers turn))
      case "ArrayFold.foldsByHand" (fun turn -> int64 (withLoops numbers turn)) ]
