/// Effects that are written down, and the running of a case.
module Traced

open System
open System.Reflection
open System.Runtime.CompilerServices

let private effects = Text.StringBuilder()

[<MethodImpl(MethodImplOptions.NoInlining)>]
let say (text: string) = effects.Append(text).Append(' ') |> ignore

[<MethodImpl(MethodImplOptions.NoInlining)>]
let note (mark: int) (value: int) =
    say (mark.ToString() + ":" + value.ToString())
    value

/// Throws for about one value in five.
let risky (mark: int) (value: int) =
    if (value + mark) % 5 = 0 then raise (InvalidOperationException("risky")) else value

/// Hides a value from the compiler and from ilweave.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let opaque (value: 'T) = value

let report (name: string) (anchor: Type) =
    let run = anchor.DeclaringType.GetNestedType(name).GetMethod("run")

    for input in [ 0; 1; 2; 3; 7; -4 ] do
        let outcome =
            try
                run.Invoke(null, [| box input |]) :?> string
            with :? TargetInvocationException as error ->
                match error.InnerException with
                | :? InvalidProgramException
                | :? MemberAccessException
                | :? TypeLoadException
                | :? BadImageFormatException -> "FAULT " + error.InnerException.Message
                | inner -> inner.GetType().Name + " " + inner.Message

        Console.WriteLine((name + " " + outcome + " | " + effects.ToString()).Replace("\n", "\\n"))
        effects.Clear() |> ignore
