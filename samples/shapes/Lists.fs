/// `List.fold`, `List.exists` and `List.forall`, each with several functions.
module Lists

let folds (numbers: int list) (seed: int) =
    List.fold (fun sum number -> sum + number) 0 numbers
    + List.fold (fun sum number -> sum + number * number) 0 numbers
    + List.fold (fun bits number -> bits ^^^ (number + seed)) 0 numbers
    + List.fold (fun count number -> count + (number &&& 1)) 0 numbers

let inline flag bit isSet = if isSet then bit else 0

let searches (numbers: int list) (seed: int) =
    flag 1 (List.exists (fun number -> number < 0) numbers)
    + flag 2 (List.exists (fun number -> number = 1000 + seed) numbers)
    + flag 4 (List.exists (fun number -> number * number > 1000000) numbers)
    + flag 8 (List.exists (fun number -> number = 894) numbers)

let checks (numbers: int list) (seed: int) =
    flag 1 (List.forall (fun number -> number >= 0) numbers)
    + flag 2 (List.forall (fun number -> number < 1000 + seed) numbers)
    + flag 4 (List.forall (fun number -> number &&& 1024 = 0) numbers)
    + flag 8 (List.forall (fun number -> number <> 894) numbers)

let numbers = List.ofArray (scattered 200)

let cases =
    [ case "Lists.fold" (fun turn -> int64 (folds numbers turn))
      case "Lists.exists" (fun turn -> int64 (searches numbers turn))
      case "Lists.forall" (fun turn -> int64 (checks numbers turn)) ]
