/// Measures machine code through the runtime's own events, which .NET 6 has too.
module CodeSize

open System.Collections.Concurrent
open System.Diagnostics.Tracing
open System.Runtime.CompilerServices

let jitKeyword: EventKeywords = LanguagePrimitives.EnumOfValue 0x10L

/// Events arrive late, so these two are compiled just before and after the work, to mark it among them.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let workStarts () = ()

[<MethodImpl(MethodImplOptions.NoInlining)>]
let workEnds () = ()

/// The bytes that the JIT emits on this thread for the first run of a case.
let ofFirstRun case =
    let compiled = new BlockingCollection<EventWrittenEventArgs>()
    use listener =
        { new EventListener() with
            override _.OnEventWritten event =
                if event.EventName.StartsWith "MethodLoadVerbose" then compiled.Add event }
    for source in EventSource.GetSources() do
        if source.Name = "Microsoft-Windows-DotNETRuntime" then
            listener.EnableEvents(source, EventLevel.Verbose, jitKeyword)
    workStarts ()
    case.Run 3 |> ignore
    workEnds ()

    let field name (event: EventWrittenEventArgs) = event.Payload.[event.PayloadNames.IndexOf name]
    let mutable event = compiled.Take()
    while string (field "MethodName" event) <> nameof workStarts do
        event <- compiled.Take()
    let thread = event.OSThreadId
    let mutable bytes = 0u
    event <- compiled.Take()
    while string (field "MethodName" event) <> nameof workEnds do
        if event.OSThreadId = thread then bytes <- bytes + unbox (field "MethodSize" event)
        event <- compiled.Take()
    bytes
