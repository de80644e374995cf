/// A generic fold of the program's own, used with several functions.
module TreeFold

type Tree<'Item> =
    | Leaf
    | Node of Tree<'Item> * 'Item * Tree<'Item>

let rec fold (step: 'State -> 'Item -> 'State) (state: 'State) (tree: Tree<'Item>) =
    match tree with
    | Leaf -> state
    | Node(left, item, right) -> fold step (step (fold step state left) item) right

let rec balanced (items: 'Item[]) low high =
    if low >= high then
        Leaf
    else
        let middle = (low + high) / 2
        Node(balanced items low middle, items[middle], balanced items (middle + 1) high)

let summarise (tree: Tree<int>) (seed: int) =
    let sum = fold (fun sum number -> sum + number) 0 tree
    let hash = fold (fun hash number -> hash * 31 + number) seed tree
    let bits = fold (fun bits number -> bits ^^^ (number + seed)) 0 tree
    let size = fold (fun size _ -> size + 1) 0 tree
    sum + hash + bits + size

let tree = balanced (scattered 255) 0 255

let cases = [ case "TreeFold.folds" (fun turn -> int64 (summarise tree turn)) ]
