/// The values that formats are tried on, and writers that note each piece that they are given.
module Prelude

open System
open System.Globalization
open System.IO
open System.Text
open Traced

[<Measure>]
type m

type Point = { X: int; Label: string }

/// Its text is an effect, and may be null or an exception.
type Talker(text: string) =
    override _.ToString() =
        say "ToString"
        if text = "throw" then invalidOp "no text" else text

type Money(amount: int) =
    override _.ToString() = "plain " + amount.ToString()

    interface IFormattable with
        member _.ToString(format, provider) =
            say "IFormattable"
            (if isNull format then "null" else format) + (if isNull provider then "" else " provided")

let sbytes = [| 0y; 7y; -7y; SByte.MinValue; SByte.MaxValue |]
let bytes = [| 0uy; 9uy; Byte.MaxValue |]
let int16s = [| 0s; 300s; -1s; Int16.MinValue; Int16.MaxValue |]
let uint16s = [| 0us; 300us; UInt16.MaxValue |]
let ints = [| 0; 1; -1; 42; -12345; Int32.MinValue; Int32.MaxValue |]
let uint32s = [| 0u; 77u; UInt32.MaxValue |]
let int64s = [| 0L; -5L; 1234567890123L; Int64.MinValue; Int64.MaxValue |]
let uint64s = [| 0UL; 8UL; UInt64.MaxValue |]
let natives = [| 0n; -3n; nativeint Int64.MinValue; nativeint Int64.MaxValue |]
let unatives = [| 0un; 5un; unativeint UInt64.MaxValue |]
let counts = [| 0<m>; -8<m>; 1000<m> |]

let floats =
    [| 0.0; -0.0; 5.0; -2.5; 0.125; -1e-9; 123456.789; 1e21; nan; infinity; -infinity; Double.Epsilon; Double.MinValue; Double.MaxValue |]

let singles = [| 0.0f; -0.0f; 3.0f; -0.1f; nanf; infinityf; -infinityf; Single.MinValue; Single.MaxValue |]
let decimals = [| 0M; -0.0M; 5.00M; -1.005M; -0.0000000001M; 1234.5M; Decimal.MinValue; Decimal.MaxValue |]
let metres = [| 1.5<m>; -0.25<m> |]
let strings = [| null; ""; "text"; "two\nlines \"quoted\""; "%d {0}"; String('w', 90) |]
let bools = [| true; false |]
let chars = [| 'a'; '\n'; '\''; '\u4e16' |]
let days = [| DayOfWeek.Monday; enum<DayOfWeek> -9 |]
let dates = [| DateTime(2001, 2, 3, 4, 5, 6); DateTime.MinValue |]
let spans = [| TimeSpan(1, 2, 3, 4, 500); TimeSpan.FromSeconds -1.5 |]
let guids = [| Guid.Empty; Guid "01234567-89ab-cdef-0123-456789abcdef" |]
let points = [| { X = -1; Label = "p" }; Unchecked.defaultof<Point> |]
let options = [| None; Some -1.5 |]
let lists = [| []; [ -1 .. 40 ] |]
let objects = [| null; box -1.5; box "s"; box (1, 'c'); box DayOfWeek.Friday |]
let talkers = [| Talker "said"; Talker null; Talker "throw" |]
let nullables = [| Nullable(); Nullable -2.5 |]
let moneys = [| Money -3 |]
let widths = [| 0; 1; 6; 25; -1; -4; 12 |]
let precisions = [| 0; 2; 9; -1; 150 |]

let item (values: 'T[]) (turn: int) = values.[turn % values.Length]

let loud (value: 'T) =
    say "argument"
    value

let shout (text: string) =
    say "continued"
    text + "!"

type Recorder(name: string) =
    inherit TextWriter()
    override _.Encoding = Encoding.UTF8
    override _.Write(text: string) = say (name + (if isNull text then " null" else "[" + text + "]"))
    override _.Write(letter: char) = say (name + " char")
    override _.WriteLine() = say (name + " line")

let private built = StringBuilder()
let builder () = loud built
let writer () = loud (new Recorder "writer" :> TextWriter)

let showText () (value: 'T) = loud (if isNull (box value) then null else "shown")
let tickText () = loud "tick"
let showBuilder (builder: StringBuilder) (_: 'T) = builder.Append builder.Length |> ignore
let tickBuilder (builder: StringBuilder) = builder.Append "tick" |> ignore
let showWriter (writer: TextWriter) (_: 'T) = writer.Write "shown"
let tickWriter (writer: TextWriter) = writer.Write "tick"

/// Made by hand, so that they need no culture data.
let private cultures =
    let culture (point: string) (minus: string) (date: string) =
        let made = CultureInfo.InvariantCulture.Clone() :?> CultureInfo
        made.NumberFormat.NumberDecimalSeparator <- point
        made.NumberFormat.NumberGroupSeparator <- " "
        made.NumberFormat.NegativeSign <- minus
        made.NumberFormat.NaNSymbol <- "no number"
        made.DateTimeFormat.ShortDatePattern <- date
        made

    [ CultureInfo.InvariantCulture; culture "," "\u2212" "dd.MM.yyyy"; culture "\u066b" "\u200e-" "yyyy/M/d" ]

/// Three values for each input.
let inEachCulture (input: int) (text: int -> string) =
    let out, error, own = Console.Out, Console.Error, CultureInfo.CurrentCulture
    Console.SetOut(new Recorder "out")
    Console.SetError(new Recorder "error")

    for culture in cultures do
        CultureInfo.CurrentCulture <- culture

        for turn in 3 * abs input .. 3 * abs input + 2 do
            try
                let made = text turn
                say (if isNull made then "null" else "<" + made + built.ToString() + ">")
            with error when not (error :? InvalidProgramException || error :? MemberAccessException || error :? TypeLoadException) ->
                say (error.GetType().Name + " " + error.Message + built.ToString())

            built.Clear() |> ignore

    Console.SetOut out
    Console.SetError error
    CultureInfo.CurrentCulture <- own
    ""
