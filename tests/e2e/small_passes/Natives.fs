/// Every conversion of `IntPtr` and `UIntPtr`, at the edges of each range.
module Natives

#nowarn "9"

open System

let show (convert: 'From -> 'To) (values: 'From list) =
    for value in values do
        Console.Write((try (convert value).ToString() with :? OverflowException as error -> error.Message) + " ")
    Console.WriteLine()

type Holder = { mutable Address: IntPtr }

let signed () =
    let narrow = [ Int32.MinValue; -1; 0; Int32.MaxValue ]
    let wide = [ Int64.MinValue; -2147483649L; -2147483648L; -1L; 2147483647L; 2147483648L; Int64.MaxValue ]
    let native = List.map nativeint wide
    show (fun (value: int) -> IntPtr value) narrow
    show (fun (value: int64) -> IntPtr value) wide
    show (fun (value: int) -> IntPtr.op_Explicit value: IntPtr) narrow
    show (fun (value: int64) -> IntPtr.op_Explicit value: IntPtr) wide
    show (fun (value: IntPtr) -> IntPtr.op_Explicit value: int) native
    show (fun (value: IntPtr) -> IntPtr.op_Explicit value: int64) native
    show (fun (value: IntPtr) -> value.ToInt32()) native
    show (fun (value: IntPtr) -> value.ToInt64() + int64 IntPtr.Size) native
    show (fun (value: IntPtr) -> IntPtr(value.ToPointer())) native
    show (fun holder -> holder.Address.ToInt32()) [ for address in native -> { Address = address } ]

let unsigned () =
    let narrow = [ 0u; 2147483648u; UInt32.MaxValue ]
    let wide = [ 0UL; 2147483648UL; 4294967295UL; 4294967296UL; UInt64.MaxValue ]
    let native = List.map unativeint wide
    show (fun (value: uint32) -> UIntPtr value) narrow
    show (fun (value: uint64) -> UIntPtr value) wide
    show (fun (value: uint32) -> UIntPtr.op_Explicit value: UIntPtr) narrow
    show (fun (value: uint64) -> UIntPtr.op_Explicit value: UIntPtr) wide
    show (fun (value: UIntPtr) -> UIntPtr.op_Explicit value: uint32) native
    show (fun (value: UIntPtr) -> UIntPtr.op_Explicit value: uint64) native
    show (fun (value: UIntPtr) -> value.ToUInt32()) native
    show (fun (value: UIntPtr) -> value.ToUInt64() + uint64 UIntPtr.Size) native
    show (fun (value: UIntPtr) -> UIntPtr(value.ToPointer())) native

[<NoCompilerInlining>]
let otherMember (value: IntPtr) = IntPtr.Add(value, 1)

[<NoCompilerInlining>]
let excluded (value: IntPtr) = value.ToInt64()

let run () =
    signed ()
    unsigned ()
    Console.WriteLine(excluded (otherMember 1n))
