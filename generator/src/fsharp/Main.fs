// Runs the generated functions in order and prints a line for each. It finds them by reflection, so that
// it holds no closure of its own for each, which would count as work done by the passes.

open Runtime

let private outcome (run: System.Func<int, int>) input =
    try string (run.Invoke input)
    with
    | Exhausted -> "exhausted"
    | error ->
        try if expected error then "threw" else "FAULT:" + error.GetType().Name
        with Exhausted -> "exhausted"

let private check (name: string) =
    let host = System.Reflection.Assembly.GetExecutingAssembly().GetType("App+" + name)
    let deep = host.GetMethod "runDeep"
    let entry = if isNull deep then host.GetMethod "run" else deep
    let run = entry.CreateDelegate<System.Func<int, int>>()
    let print (inputs: int[]) =
        State.Reset()
        let results = System.String.Join(",", Array.map (outcome run) inputs)
        System.Console.WriteLine(name + " " + results + " " + State.Trace.ToString "x16")
    if isNull deep then
        print [| 0; 1; 6; -77 |]
    else
        let thread = System.Threading.Thread((fun () -> print [| 3 |]), 256 * 1024)
        thread.Start()
        thread.Join()

[<EntryPoint>]
let main _ =
    State.Depth <- depth
    Array.iter check (names.Split ' ')
    0
