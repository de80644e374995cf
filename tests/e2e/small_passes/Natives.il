// Uses of IntPtr that F# does not emit.
.assembly extern mscorlib { .ver 4:0:0:0 .publickeytoken = (B7 7A 5C 56 19 34 E0 89) }
.assembly Small {}

.class public abstract sealed Natives extends [mscorlib]System.Object
{
  .method public static int64 inPlace(int32 narrow)
  {
    .locals init (native int address)
    ldloca address
    ldarg narrow
    call instance void [mscorlib]System.IntPtr::.ctor(int32)
    ldloca address
    call instance int64 [mscorlib]System.IntPtr::ToInt64()
    ret
  }

  // A branch lands between the address and the call.
  .method public static int32 either(bool first, native int one, native int other)
  {
    ldarg first
    brfalse second
    ldarga one
    br convert
  second:
    ldarga other
  convert:
    call instance int32 [mscorlib]System.IntPtr::ToInt32()
    ret
  }

  .method public static int32 prefixed()
  {
    tail.
    call int32 [mscorlib]System.IntPtr::get_Size()
    ret
  }

  .method static void Main()
  {
    .entrypoint
    ldc.i4 -5
    call int64 Natives::inPlace(int32)
    call void [mscorlib]System.Console::WriteLine(int64)
    ldc.i4.1
    ldc.i4.2
    conv.i
    ldc.i4.3
    conv.i
    call int32 Natives::either(bool, native int, native int)
    call void [mscorlib]System.Console::WriteLine(int32)
    ret
  }
}
