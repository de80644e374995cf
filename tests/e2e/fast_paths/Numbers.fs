/// Every generic comparison of every pair of edge values, and copies of arrays.
module Numbers

open System
open System.Collections
open System.Runtime.CompilerServices

let backwards =
    { new IComparer with
        member _.Compare(x, y) = 7 * Unchecked.compare y x }

/// All six answers as one number, so that nothing but the comparisons can allocate.
[<MethodImpl(MethodImplOptions.NoInlining)>]
let order (x: 'T) (y: 'T) =
    let bit value weight = if value then weight else 0
    bit (x = y) 1 + bit (x < y) 2 + bit (x > y) 4 + bit (x <= y) 8 + bit (x >= y) 16 + 100 * compare x y

[<MethodImpl(MethodImplOptions.NoInlining)>]
let table (values: 'T list) =
    stdout.Write typeof<'T>.Name
    for x in values do
        for y in values do
            let custom = LanguagePrimitives.GenericComparisonWithComparer backwards x y
            stdout.Write(" {0}/{1}/{2}/{3}", order x y, order (x, 1L) (y, 2L), order [ x ] [ y ], custom)
    stdout.WriteLine()

let mixed () =
    let values: obj list = [ 1; 2; 1L; DayOfWeek.Monday; "1"; null ]
    for x in values do
        for y in values do
            stdout.Write(try string (Unchecked.compare x y) with error -> error.GetType().Name)
    stdout.WriteLine()

[<MethodImpl(MethodImplOptions.NoInlining)>]
let copy (items: 'T[]) =
    try
        let copied = Array.copy items
        stdout.WriteLine("{0} {1} {2}", copied.GetType(), (copied = items), obj.ReferenceEquals(copied, items))
    with :? ArgumentNullException as error ->
        stdout.WriteLine error.ParamName

let run () =
    table [ Int32.MinValue; -1; 0; 5; Int32.MaxValue ]
    table [ Int64.MinValue; -1L; 0L; 1L <<< 32; Int64.MaxValue ]
    table [ 0u; 5u; 1u <<< 31; UInt32.MaxValue ]
    table [ 0UL; 5UL; 1UL <<< 63; UInt64.MaxValue ]
    table [ nan; -infinity; -0.0; 0.0; 1.5 ]
    table [ nanf; -1.5f; -0.0f; 0.0f; infinityf ]
    table [ '\000'; 'a'; '\uffff' ]
    table [ 0uy; 5uy; 255uy ]
    table [ -128y; 0y; 127y ]
    table [ DayOfWeek.Sunday; DayOfWeek.Friday ]
    table [ null; ""; "a"; "c"; "B" ]
    mixed ()
    for length in [ 0; 1; 255; 256 ] do
        copy (Array.init length id)
        copy (Array.init length string)
        copy (Array.init length (fun index -> struct (index, string index)))
    copy (box [| "covariant" |] :?> obj[])
    copy (box [| 1u |] :?> int[])
    copy (null: int[])

/// Once the code is compiled.
let bytesToCompare () =
    let all () = order 1 2 + order 1L 2L + order 1u 2u + order 1UL 2UL + order 1.0 2.0 + order 1.0f 2.0f
    let first = all ()
    let before = GC.GetAllocatedBytesForCurrentThread()
    if all () <> first then failwith "the answer changed"
    GC.GetAllocatedBytesForCurrentThread() - before

[<EntryPoint>]
let main arguments =
    if arguments.Length > 0 then
        stdout.Write(bytesToCompare ())
    else
        Identity.run ()
        run ()
    0
