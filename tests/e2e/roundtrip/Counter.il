// Field data that no compiler of the SDK emits: written to at run time, and shared by fields of different sizes.
.assembly extern mscorlib { .ver 4:0:0:0 .publickeytoken = (B7 7A 5C 56 19 34 E0 89) }
.assembly Counter {}

.data Start = int32(41)
.data Shared = int64(0x0000000700000005)

.class public abstract sealed Counter extends [mscorlib]System.Object
{
    .field static int32 count at Start
    .field static int32 low at Shared
    .field static int64 whole at Shared

    .method static void Main()
    {
        .entrypoint
        ldsfld int32 Counter::count
        ldc.i4.1
        add
        stsfld int32 Counter::count
        ldsfld int32 Counter::count
        call void [mscorlib]System.Console::WriteLine(int32)
        ldsfld int32 Counter::low
        call void [mscorlib]System.Console::WriteLine(int32)
        ldsfld int64 Counter::whole
        call void [mscorlib]System.Console::WriteLine(int64)
        ret
    }
}
