module Main

open System.Threading

[<EntryPoint>]
let main _ =
    for run in [ Invokes.run; Natives.run; Endings.run ] do
        let thread = Thread(run, 256 * 1024)
        thread.Start()
        thread.Join()
    0
