// Changes to declarations. verify.rs says how to read this file.
.assembly extern mscorlib { .publickeytoken = (B7 7A 5C 56 19 34 E0 89) .ver 4:0:0:0 }
.assembly extern FSharp.Core { .publickeytoken = (B0 3F 5F 7F 11 D5 0A 3A) .ver 8:0:0:0 }
! api: the assembly has lost the version 1.0.0.0
! api: the assembly has gained the version 1.1.0.0
-.assembly Subject { .ver 1:0:0:0 }
+.assembly Subject { .ver 1:1:0:0 }

// This renumbers everything after it.
+.class private Helper extends [mscorlib]System.Object { .method public static void Help() { ret } }
! api: the type Exposed is newly public
+.class public Exposed extends [mscorlib]System.Object {}
! api: the type Lost is gone
-.class public Lost extends [mscorlib]System.Object {}

.class public Library extends [mscorlib]System.Object {
! api: Library: the method int32 Lost(string) is gone
- .method public static int32 Lost(string s) { ldc.i4.0 ret }
  .method public static int32 Lost(int32 overload) { ldc.i4.0 ret }
! api: Library: the method void Internal() is gone
- .method assembly static void Internal() { ret }
? api: private members differ | Private() is gone
- .method private static void Private() { ret }
! api: Library: the method void Added() is new
+ .method public static void Added() { ret }
+ .method assembly static void AddedInternal() { ret }
! api: Hidden() has lost the flags
! api: Hidden() has gained the flags
- .method public static void Hidden() { ret }
+ .method assembly static void Hidden() { ret }
- .method public static void Hinted() { ret }
+ .method public static void Hinted() noinlining { ret }
! api: Renamed(int32) has lost the parameter | count
! api: Renamed(int32) has gained the parameter | total
- .method public static void Renamed(int32 count) { ret }
+ .method public static void Renamed(int32 total) { ret }
! api: Marked() has lost the CustomAttribute | ObsoleteAttribute
  .method public static void Marked() {
-   .custom instance void [mscorlib]System.ObsoleteAttribute::.ctor() = (01 00 00 00)
    ret
  }
! api: the field Limit has lost the Constant | [01000000]
! api: the field Limit has gained the Constant | [02000000]
- .field public static literal int32 Limit = int32(1)
+ .field public static literal int32 Limit = int32(2)
! api: the field table has lost the data [07000000]
! api: the field table has gained the data [08000000]
  .field assembly static int32 table at Numbers
  .method public specialname static int32 get_Size() { ldc.i4.0 ret }
! api: Library: the property Size is gone
- .property int32 Size() { .get int32 Library::get_Size() }
}
-.data Numbers = int32(7)
+.data Numbers = int32(8)

.class public interface abstract IMarker {}
! api: Plain: the type has lost the InterfaceImpl (IMarker)
-.class public Plain extends [mscorlib]System.Object implements IMarker {}
+.class public Plain extends [mscorlib]System.Object {}
! api: Box`1: the type has lost the GenericParam | IMarker
! api: Box`1: the type has gained the GenericParam
-.class public Box`1<(IMarker) T> extends [mscorlib]System.Object {}
+.class public Box`1<T> extends [mscorlib]System.Object {}

.class private abstract Shape extends [mscorlib]System.Object {
  .method public abstract virtual instance void Draw() {}
}
.class private sealed Final extends [mscorlib]System.Object {}
! metadata: Unfinished: it does not implement Shape::Draw
+.class private Unfinished extends Shape {}
! metadata: Heir: it cannot derive from Final
+.class private Heir extends Final {}

// A closure class is no part of the API, but one that is retired must be out of use.
-.class private sealed lifted extends class [FSharp.Core]Microsoft.FSharp.Core.FSharpFunc`2<int32, int32> {
+.class private abstract sealed beforefieldinit lifted extends [mscorlib]System.Object {
  .field static assembly initonly class lifted only
- .method public virtual instance int32 Invoke(int32 a) { ldarg.1 ret }
+ .method assembly static int32 Invoke(int32 a) { ldarg.0 ret }
- .method private specialname rtspecialname static void .cctor() { ret }
+ .method private specialname rtspecialname static void .cctor() { ldnull throw }
}
.class private sealed gutted extends class [FSharp.Core]Microsoft.FSharp.Core.FSharpFunc`2<int32, int32> {
! api: gutted::Invoke was emptied, but can still run
- .method public virtual instance int32 Invoke(int32 a) { ldarg.1 ret }
+ .method public virtual instance int32 Invoke(int32 a) { ldnull throw }
}
.class private Sites extends [mscorlib]System.Object {
  .method static int32 Direct() {
-   ldsfld class lifted lifted::only ldc.i4.0
-   callvirt instance !1 class [FSharp.Core]Microsoft.FSharp.Core.FSharpFunc`2<int32, int32>::Invoke(!0)
+   ldc.i4.0 call int32 lifted::Invoke(int32)
    ret
  }
! api: Sites::Missed still uses lifted as a closure (ldsfld)
  .method static object Missed() { ldsfld class lifted lifted::only ret }
}
