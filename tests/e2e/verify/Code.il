// Faults in method bodies, among near misses. verify.rs says how to read this file.
.assembly extern mscorlib { .publickeytoken = (B7 7A 5C 56 19 34 E0 89) .ver 4:0:0:0 }
.assembly Subject {}

.class public sealed Point extends [mscorlib]System.ValueType { .field public int32 x }
.class public Animal extends [mscorlib]System.Object {}
.class public Dog extends Animal {}
.class public Stone extends [mscorlib]System.Object {}
.class public abstract Shape extends [mscorlib]System.Object {
  .method public specialname rtspecialname instance void .ctor() { ret }
  .method public abstract virtual instance int32 Area() {}
}
.class public Vault extends [mscorlib]System.Object {
  .field private static int32 secret
  .field public int32 open
  .method private static void Hidden() { ret }
  .method assembly static void Internal() { ret }
  .class nested private Inner extends [mscorlib]System.Object {
    .method static int32 ReadsItsOuterClass() {
-     ldc.i4.0
+     ldsfld int32 Vault::secret
      ret
    }
  }
}

.class public Stack extends [mscorlib]System.Object {
! il: Stack::Underflows at IL_0001 (add): the stack underflows
  .method static int32 Underflows(int32 a) {
-   ldarg.0
    ldarg.0 add ret
  }
! il: Stack::LeavesOne at IL_0002 (ret): the stack still holds 1 more
  .method static int32 LeavesOne(int32 a) {
    ldarg.0 ldarg.0
-   add
    ret
  }
! il: Stack::Uneven at | paths meet with
  .method static int32 Uneven(int32 a) {
    ldc.i4.0 ldarg.0 brfalse.s done
    ldc.i4.1
-   add
    done: ret
  }
! il: Stack::RunsOff at | runs off the end
  .method static void RunsOff() {
    nop
-   ret
  }
! il: Stack::TooDeep at | past its declared size of 1
  .method static int32 TooDeep(int32 a) {
-   .maxstack 2
+   .maxstack 1
    .locals init (int32 forcesTheLongHeader)
    ldarg.0 ldarg.0 add ret
  }
! il: Stack::NoSuchLocal: ldloc 1 names a variable that does not exist
  .method static int32 NoSuchLocal() {
    .locals init (int32 only)
-   ldloc.0
+   ldloc.1
    ret
  }
! il: Stack::BranchesIntoAnInstruction: points at no instruction
  .method static int32 BranchesIntoAnInstruction() {
    .emitbyte 0x2b
-   .emitbyte 0
+   .emitbyte 1
    ldc.i4 1000 ret
  }
  .method static int32 WasAlwaysWrong() {
+   nop
    ldstr "not a number" ret
  }
! il: Stack::GainsASecondFault at | the stack still holds
  .method static int32 GainsASecondFault() {
+   ldnull
    ldstr "not a number" ret
  }
}

.class public Types extends [mscorlib]System.Object {
  .method static void Feed(class Animal a) { ret }
! il: Types::ReturnsText at | found string where int32 is expected
  .method static int32 ReturnsText() {
-   ldc.i4.1
+   ldstr "1"
    ret
  }
! il: Types::AddsWidths at | found int64 where int32 is expected
  .method static void AddsWidths(int32 a, int64 b) {
    ldarg.0
-   conv.i8
    ldarg.1 add pop ret
  }
! il: Types::FeedsAStone at | found Stone where Animal is expected
  .method static void FeedsAStone(class Dog d, class Stone s) {
-   ldarg.0
+   ldarg.1
    call void Types::Feed(class Animal) ret
  }
  .method static void FeedsADog(class Animal a, class Dog d) {
-   ldarg.0
+   ldarg.1
    call void Types::Feed(class Animal) ret
  }
  .method static class Animal[] PassesBoundedElements<(Animal) A>(!!A[] a) {
-   ldnull
+   ldarg.0
    ret
  }
  .method static void IndexesByAnEnum(int32[] a, valuetype [mscorlib]System.TypeCode code) {
+   ldarg.0 ldarg.1 ldelem.i4 pop
    ret
  }
! il: Types::ForgetsToBox at | found Point where object is expected
  .method static object ForgetsToBox(valuetype Point p) {
    ldarg.0
-   box Point
    ret
  }
! il: Types::SwapsParameters at | found !!1 where !!0 is expected
  .method static !!A SwapsParameters<A, B>(!!A a, !!B b) {
-   ldarg.0
+   ldarg.1
    ret
  }
! il: Types::MixesPaths at | paths meet with
  .method static void MixesPaths(bool b) {
    ldarg.0 brtrue.s other ldc.i4.0 br.s done
-   other: ldc.i4.1
+   other: ldc.r8 1.0
    done: pop ret
  }
! il: Types::ReadsTheWrongElement at | found int64 where int32 is expected
  .method static void ReadsTheWrongElement(int64[] a) {
    ldarg.0 ldc.i4.0
-   ldelem.i8
+   ldelem.i4
    pop ret
  }
! il: Types::NamesAStrayParameter at | a generic parameter is named that is not in scope
  .method static int32 NamesAStrayParameter<A>() {
-   sizeof !!0
+   sizeof !!1
    ret
  }
}

.class public Members extends [mscorlib]System.Object {
! il: Members::ReadsAPrivateField at | Vault::secret is not accessible
  .method static int32 ReadsAPrivateField() {
-   ldc.i4.0
+   ldsfld int32 Vault::secret
    ret
  }
! il: Members::CallsAPrivateMethod at | Vault::Hidden() is not accessible
  .method static void CallsAPrivateMethod() {
+   call void Vault::Internal()
+   call void Vault::Hidden()
    ret
  }
! il: Members::NamesAPrivateClass at | Vault+Inner is not accessible
  .method static object NamesAPrivateClass(object o) {
    ldarg.0
+   isinst Vault/Inner
    ret
  }
! il: Members::CallsAnAbstractMethod at | is abstract
  .method static int32 CallsAnAbstractMethod(class Shape s) {
    ldarg.0
-   callvirt instance int32 Shape::Area()
+   call instance int32 Shape::Area()
    ret
  }
! il: Members::MakesAnAbstractClass at | is of an abstract class
  .method static object MakesAnAbstractClass() {
-   ldnull
+   newobj instance void Shape::.ctor()
    ret
  }
! il: Members::TakesAFieldForStatic at | the field open is not static
  .method static int32 TakesAFieldForStatic() {
-   ldc.i4.0
+   ldsfld int32 Vault::open
    ret
  }
}

.class public Prefixes extends [mscorlib]System.Object {
  .method static int32 Leaf(int32 a) { ldarg.0 ret }
  .method static int32 Read(int32& a) { ldarg.0 ldind.i4 ret }
! il: Prefixes::SplitFromItsReturn at IL_0001 (tail.): the call is not followed directly by ret
  .method static int32 SplitFromItsReturn(int32 a) {
    ldarg.0 tail. call int32 Prefixes::Leaf(int32)
+   br.s shared
    shared: ret
  }
! il: Prefixes::SplitFromItsCall at | the prefix is not followed by a call
  .method static int32 SplitFromItsCall(int32 a) {
    ldarg.0 tail.
+   nop
    call int32 Prefixes::Leaf(int32) ret
  }
! il: Prefixes::Bypassed at | parts the prefix from its instruction
  .method static int32 Bypassed(int32 a) {
    ldarg.0
+   dup brtrue.s bare
    tail. bare: call int32 Prefixes::Leaf(int32) ret
  }
! il: Prefixes::PassesItsFrame at | is passed the address of a local or an argument
  .method static int32 PassesItsFrame(int32 a) {
    ldarga.s a
+   tail.
    call int32 Prefixes::Read(int32&) ret
  }
  .method static int32 PassesAnAddressOn(int32& a) {
    ldarg.0
+   tail.
    call int32 Prefixes::Read(int32&) ret
  }
}

.class public Regions extends [mscorlib]System.Object {
! il: Regions::BranchesOut at | leaves an exception region without leave
  .method static void BranchesOut() {
    .try {
-     leave.s done
+     br.s done
    } finally { endfinally }
    done: ret
  }
! il: Regions::BranchesIn at | enters the middle of a try block
  .method static void BranchesIn(bool b) {
+   ldarg.0 brtrue.s middle
    .try { nop middle: leave.s done } finally { endfinally }
    done: ret
  }
! il: Regions::ReturnsFromAHandler at | cannot return from inside an exception region
  .method static void ReturnsFromAHandler() {
    .try { leave.s done } catch [mscorlib]System.Exception {
      pop
-     leave.s done
+     ret
    }
    done: ret
  }
! il: Regions::LeavesAFinally at | leave cannot end a finally
  .method static void LeavesAFinally() {
    .try { leave.s done } finally {
-     endfinally
+     leave.s done
    }
    done: ret
  }
! il: Regions::EntersLoaded at | the stack is not empty on entering a try block
  .method static void EntersLoaded() {
+   ldnull
    .try { leave.s done } finally { endfinally }
    done: ret
  }
}
