module Greeting

let count = System.Environment.GetCommandLineArgs().Length
printfn "Hello"
printfn "%d arguments, %s" count "all told"
printfn $"{count} of them"
printfn "%6.2f" 1.5

for assembly in System.AppDomain.CurrentDomain.GetAssemblies() do
    if assembly.GetName().Name = "FSharp.Core" then System.Console.WriteLine "FSharp.Core was loaded"
