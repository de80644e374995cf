// Methods that lose what their prefix did besides replacing the frame. verify.rs says how to read this file.
.assembly extern mscorlib { .publickeytoken = (B7 7A 5C 56 19 34 E0 89) .ver 4:0:0:0 }
.assembly Subject {}

.class private sequential sealed Wide extends [mscorlib]System.ValueType {
  .field public int64 a .field public int64 b .field public int64 c .field public int64 d
}

.class private Frames extends [mscorlib]System.Object {
  .field static valuetype Wide wide
  .method static int32 Leaf(int32 n) { ldarg.0 ret }
  .method static int32 Walk(object items) { ldc.i4.0 ret }
  .method static int32 TakesWide(valuetype Wide w) { ldc.i4.0 ret }

  .method static int32 Harmless(int32 n) {
    ldarg.0
-   tail.
    call int32 Frames::Leaf(int32) ret
  }
? frames: start unoptimised | Frames::Holds
  .method static int32 Holds(object items) {
    ldarg.0
-   tail.
    call int32 Frames::Walk(object) ret
  }
? frames: may now be inlined | Frames::TakesAddress
  .method static int32 TakesAddress(int32 n) {
    .locals init (int32 copy)
    ldloca.s 0 ldind.i4
-   tail.
    call int32 Frames::Leaf(int32) ret
  }
? frames: Mono and NativeAOT | Frames::Widens
  .method private static int32 Widens(int32 n) {
-   ldarg.0 tail. call int32 Frames::Leaf(int32) ret
+   ldsfld valuetype Wide Frames::wide tail. call int32 Frames::TakesWide(valuetype Wide) ret
  }
}
