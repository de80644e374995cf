/// Conversions and size queries on `IntPtr` and `UIntPtr`, which are calls in IL although each is one instruction.
module NativeInts

open System
open System.Runtime.CompilerServices

[<MethodImpl(MethodImplOptions.NoInlining)>]
let hashNarrow (bits: uint32) = uint64 (bits * 2654435761u)

[<MethodImpl(MethodImplOptions.NoInlining)>]
let hashWide (bits: uint64) = bits * 11400714819323198485UL

[<MethodImpl(MethodImplOptions.NoInlining)>]
let hashAddress (address: UIntPtr) =
    if UIntPtr.Size = 4 then hashNarrow (UIntPtr.op_Explicit address: uint32)
    else hashWide (UIntPtr.op_Explicit address: uint64)

let alignUp (offset: IntPtr) =
    let mask = int64 (IntPtr.Size - 1)
    IntPtr((offset.ToInt64() + mask) &&& ~~~mask)

let layOut (sizes: int[]) (start: int) =
    let mutable offset = IntPtr(start &&& 0xFFFF)
    let mutable hash = 0UL
    for size in sizes do
        offset <- alignUp (IntPtr(offset.ToInt32() + size))
        hash <- hash ^^^ hashAddress (UIntPtr(uint32 (IntPtr.op_Explicit offset: int)))
    int64 hash

let sizes = scattered 100

let cases = [ case "NativeInts.layout" (fun turn -> layOut sizes turn) ]
