// Tail calls that lose their prefix, on and off cycles. verify.rs says how to read this file.
.assembly extern mscorlib { .publickeytoken = (B7 7A 5C 56 19 34 E0 89) .ver 4:0:0:0 }
.assembly extern FSharp.Core { .publickeytoken = (B0 3F 5F 7F 11 D5 0A 3A) .ver 8:0:0:0 }
.assembly Subject {}

.class private Known extends [mscorlib]System.Object {
! tail-cycles: Known::Even at IL_0000: the call has no tail. prefix | Known::Even -> Known::Odd -> Known::Even
  .method static int32 Even() {
-   tail.
    call int32 Known::Odd() ret
  }
  .method static int32 Odd() { tail. call int32 Known::Even() ret }
  .method static int32 EntersTheCycle() {
-   tail.
    call int32 Known::Odd() ret
  }
! tail-cycles: Known::SharesItsReturn at IL_0000: the call is no longer a tail call
  .method static int32 SharesItsReturn() {
-   tail.
    call int32 Known::SharesItsReturn()
+   br.s shared
    shared: ret
  }
! tail-cycles: Known::GainsAFinally at IL_0000: the call is no longer a tail call
  .method static void GainsAFinally() {
-   tail. call void Known::GainsAFinally()
+   .try { call void Known::GainsAFinally() leave.s done } finally { endfinally }
    done: ret
  }
  .method static int32 BecomesALoop(bool b) {
    start: ldc.i4.0 call int32 Known::BecomesALoop(bool) pop
-   ldarg.0 tail. call int32 Known::BecomesALoop(bool) ret
+   br.s start
  }
  .method static int32 NeverHadAPrefix() {
+   nop
    call int32 Known::NeverHadAPrefix() ret
  }
! tail-cycles: Known::LosesOneOfTwo at IL_000a: | Known::LosesOneOfTwo -> Known::LosesOneOfTwo
! tail-cycles: Known::LosesOneOfTwo at IL_0003: | is a jump only while its method has a tail. prefix
  .method static int32 LosesOneOfTwo(bool b) {
    ldarg.0 dup pop call int32 Known::LosesOneOfTwo(bool) ret
    ldarg.0
-   tail.
    call int32 Known::LosesOneOfTwo(bool) ret
  }
! tail-cycles: Known::LeansOnAnotherPrefix at | is a jump only while its method has a tail. prefix
  .method static int32 LeansOnAnotherPrefix(bool b) {
    ldarg.0 brtrue.s leaves
    ldarg.0 call int32 Known::LeansOnAnotherPrefix(bool) ret
    leaves:
-   tail.
    call int32 Known::Odd() ret
  }
! tail-cycles: Known::Moved$body at | Known::Moved$body -> Known::Moved -> Known::Moved$body
  .method static int32 Moved() {
-   tail. call int32 Known::Moved() ret
+   tail. call int32 Known::Moved$body() ret
  }
+ .method static int32 Moved$body() { call int32 Known::Moved() ret }
! tail-cycles: Known::Wrapped at | is no longer a tail call | Known::Wrapped -> Known::Wrapped$body -> Known::Wrapped
  .method static int32 Wrapped() {
-   tail. call int32 Known::Wrapped() ret
+   call int32 Known::Wrapped$body() conv.i4 ret
  }
+ .method static int32 Wrapped$body() { tail. call int32 Known::Wrapped() ret }
}

// Unknown code can come back through a way in, and through nothing else.
.class public Ways extends [mscorlib]System.Object {
! tail-cycles: Ways::Public at | Ways::Public -> (unknown code) -> Ways::Public
  .method public static void Public(class [mscorlib]System.Action next) {
    ldarg.0
-   tail.
    callvirt instance void [mscorlib]System.Action::Invoke() ret
  }
  .method assembly static void Internal(class [mscorlib]System.Action next) {
    ldarg.0
-   tail.
    callvirt instance void [mscorlib]System.Action::Invoke() ret
  }
! tail-cycles: Ways::Virtual at | (unknown code)
  .method private virtual instance void Virtual(class [mscorlib]System.IDisposable next) {
    ldarg.1
-   tail.
    callvirt instance void [mscorlib]System.IDisposable::Dispose() ret
  }
! tail-cycles: Ways::Addressed at | (unknown code)
  .method private static void Addressed() {
    ldftn void Ways::Addressed()
-   tail.
    calli void() ret
  }
! tail-cycles: Ways::Behind at | Ways::Behind -> (unknown code) -> Ways::Front -> Ways::Behind
  .method private static void Behind(class [mscorlib]System.Action next) {
    ldarg.0
-   tail.
    callvirt instance void [mscorlib]System.Action::Invoke() ret
  }
  .method public static void Front() { ldnull tail. call void Ways::Behind(class [mscorlib]System.Action) ret }
  .method public static int32 EndsInTheBaseLibrary(int32 a) {
    ldarg.0
-   tail.
    call int32 [mscorlib]System.Math::Abs(int32) ret
  }
! tail-cycles: Ways::TrustsNoLibrary at | (unknown code)
  .method public static string TrustsNoLibrary() {
    ldnull
-   tail.
    call string [FSharp.Core]Microsoft.FSharp.Core.StringModule::Trim(string) ret
  }
? tail-cycles: were not found | Ways::NeedsMetadata
  .method public static void NeedsMetadata(class [mscorlib]System.IO.Stream s) {
    ldarg.0
-   tail.
    callvirt instance void [mscorlib]System.IO.Stream::Flush() ret
  }
}

.class private abstract Closed extends [mscorlib]System.Object {
  .method public abstract virtual instance void Run() {}
}
.class private OnlyKind extends Closed { .method public virtual instance void Run() { ret } }
.class private interface abstract IClosed { .method public abstract virtual instance void Go() {} }
.class private sealed Goer extends [mscorlib]System.Object implements IClosed {
! tail-cycles: Goer::Renamed at | Goer::Renamed -> Goer::Renamed
  .method private virtual final instance void Renamed() {
    .override IClosed::Go
    ldarg.0 castclass IClosed
-   tail.
    callvirt instance void IClosed::Go() ret
  }
}
.class public Open extends [mscorlib]System.Object {
  .method public specialname rtspecialname instance void .ctor() { ret }
  .method public virtual instance void Run() { ret }
}
.class private sealed Quiet extends class [FSharp.Core]Microsoft.FSharp.Core.FSharpFunc`2<int32, int32> {
  .field static assembly initonly class Quiet only
  .method public virtual instance int32 Invoke(int32 a) { ldarg.1 ret }
}

.class public Receivers extends [mscorlib]System.Object {
  .method public static void OfAClosedFamily(object o) {
    ldarg.0 castclass Closed
-   tail.
    callvirt instance void Closed::Run() ret
  }
! tail-cycles: Receivers::OfAnOpenClass at | (unknown code)
  .method public static void OfAnOpenClass(class Open o) {
    ldarg.0
-   tail.
    callvirt instance void Open::Run() ret
  }
  .method public static void MadeHere() {
    .locals init (class Open o)
    newobj instance void Open::.ctor() stloc.0
    .try { leave.s done } finally { endfinally }
    done: ldloc.0
-   tail.
    callvirt instance void Open::Run() ret
  }
! tail-cycles: Receivers::MadeOnOnePath at | (unknown code)
  .method public static void MadeOnOnePath(class Open o) {
    ldarg.0 brtrue.s done newobj instance void Open::.ctor() starg.s o
    done: ldarg.0
-   tail.
    callvirt instance void Open::Run() ret
  }
! tail-cycles: Receivers::ReplacedInAFinally at | (unknown code)
  .method public static void ReplacedInAFinally(class Open other) {
    .locals init (class Open o)
    newobj instance void Open::.ctor() stloc.0
    .try { leave.s done } finally { ldarg.0 stloc.0 endfinally }
    done: ldloc.0
-   tail.
    callvirt instance void Open::Run() ret
  }
  .field private static class Open kept
  .field private static class Open replaced
  .field public static class Open exposed
  .method static class Open Make() { newobj instance void Open::.ctor() ret }
  .method static void Fill(class Open given) {
    call class Open Receivers::Make() dup dup
    stsfld class Open Receivers::kept stsfld class Open Receivers::replaced stsfld class Open Receivers::exposed
    ldarg.0 stsfld class Open Receivers::replaced ret
  }
  .method public static void FromAFactory() {
    call class Open Receivers::Make()
-   tail.
    callvirt instance void Open::Run() ret
  }
  .method public static void FromAField() {
    ldsfld class Open Receivers::kept
-   tail.
    callvirt instance void Open::Run() ret
  }
! tail-cycles: Receivers::FromAReplacedField at | (unknown code)
  .method public static void FromAReplacedField() {
    ldsfld class Open Receivers::replaced
-   tail.
    callvirt instance void Open::Run() ret
  }
! tail-cycles: Receivers::FromAPublicField at | (unknown code)
  .method public static void FromAPublicField() {
    ldsfld class Open Receivers::exposed
-   tail.
    callvirt instance void Open::Run() ret
  }
  .method public static void OfAClosedInterface(object o) {
    ldarg.0 castclass IClosed
-   tail.
    callvirt instance void IClosed::Go() ret
  }
  .method public static int32 ASingleton() {
    ldsfld class Quiet Quiet::only ldc.i4.0
-   tail.
    callvirt instance !1 class [FSharp.Core]Microsoft.FSharp.Core.FSharpFunc`2<int32, int32>::Invoke(!0) ret
  }
! tail-cycles: Receivers::AnyFunction at | (unknown code)
  .method public static int32 AnyFunction(class [FSharp.Core]Microsoft.FSharp.Core.FSharpFunc`2<int32, int32> f) {
    ldarg.0 ldc.i4.0
-   tail.
    callvirt instance !1 class [FSharp.Core]Microsoft.FSharp.Core.FSharpFunc`2<int32, int32>::Invoke(!0) ret
  }
}
