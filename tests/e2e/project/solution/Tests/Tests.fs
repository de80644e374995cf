/// Two tests, and the adapter that the SDK's test platform runs them through.
module Tests

open System
open Microsoft.VisualStudio.TestPlatform.ObjectModel
open Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter

let tests =
    [ "adds up", fun () -> Money.total (Orders.prices 4) = 1000
      "is cheaper", fun () -> Orders.isCheaper (Orders.prices 1).[0] (Orders.prices 2).[1] ]

[<Literal>]
let Executor = "executor://tests"

let casesIn (sources: seq<string>) =
    [ for source in sources do
          for name, _ in tests -> TestCase(name, Uri Executor, source) ]

let run (cases: seq<TestCase>) (handle: IFrameworkHandle) =
    for case in cases do
        let passes = (dict tests).[case.FullyQualifiedName] ()
        handle.RecordResult(TestResult(case, Outcome = if passes then TestOutcome.Passed else TestOutcome.Failed))

[<FileExtension(".dll"); DefaultExecutorUri(Executor); ExtensionUri(Executor)>]
type Adapter() =
    interface ITestDiscoverer with
        member _.DiscoverTests(sources, _, _, sink) = casesIn sources |> List.iter sink.SendTestCase

    interface ITestExecutor with
        member _.RunTests(cases: seq<TestCase>, _: IRunContext, handle: IFrameworkHandle) = run cases handle
        member _.RunTests(sources: seq<string>, _: IRunContext, handle: IFrameworkHandle) = run (casesIn sources) handle
        member _.Cancel() = ()

[<EntryPoint>]
let main _ = 0
