// Cycles that the F# compiler does not write. The test adds two with many parameters.
.assembly extern mscorlib { .publickeytoken = (B7 7A 5C 56 19 34 E0 89) .ver 4:0:0:0 }
.assembly Cycles {}

// A call that passes one, from a caller that was given none, goes through the helper on every target.
.class sequential sealed Ballast extends [mscorlib]System.ValueType {
  .field public static valuetype Ballast none
  .field public int64 a .field public int64 b .field public int64 c .field public int64 d
}

// Each turn reads locals that it has not written: at once, through an address, and in a handler.
.class Fresh {
  .method assembly static int32 one(int32 left, int32 sum) {
    .locals init (int32 plain, int32 addressed)
    ldarg.1 ldloc.0 add ldloca 1 ldind.i4 add starg 1
    ldc.i4.1 stloc.0 ldc.i4.2 stloc.1
    ldarg.1 ldarg.0 brfalse RETURN
    pop ldarg.0 ldc.i4.1 sub ldarg.1
    ldsfld valuetype Ballast Ballast::none tail. call int32 Fresh::other(int32, int32, valuetype Ballast)
    RETURN: ret
  }
  .method private static int32 other(int32 left, int32 sum, valuetype Ballast) {
    .locals init (int32 caught)
    .try { ldc.i4.1 ldarg.0 ldc.i4.1 and div stloc.0 leave DONE }
    catch [mscorlib]System.DivideByZeroException { pop ldarg.1 ldloc.0 add starg 1 leave DONE }
    DONE: ldarg.0 ldarg.1
    tail. call int32 Fresh::one(int32, int32)
    ret
  }
}

// The first member gives away the addresses of an argument and a local, so the JIT cannot tell when they die.
.class Dead {
  .field private static class [mscorlib]System.WeakReference watched
  .method private static void look(object&) noinlining { ret }
  .method private static object make() noinlining {
    newobj instance void [mscorlib]System.Object::.ctor()
    dup newobj instance void [mscorlib]System.WeakReference::.ctor(object)
    stsfld class [mscorlib]System.WeakReference Dead::watched
    ret
  }
  .method private static bool holder(object held, int32 left, valuetype Ballast) {
    .locals init (object copy)
    call object Dead::make() dup starg 0 stloc.0
    ldarga 0 call void Dead::look(object&)
    ldloca 0 call void Dead::look(object&)
    ldarg.1 tail. call bool Dead::collector(int32)
    ret
  }
  .method assembly static bool collector(int32 left) {
    ldarg.0 brtrue AGAIN
    call void [mscorlib]System.GC::Collect()
    ldsfld class [mscorlib]System.WeakReference Dead::watched
    callvirt instance bool [mscorlib]System.WeakReference::get_IsAlive()
    ret
    AGAIN: ldnull ldarg.0 ldc.i4.1 sub ldsfld valuetype Ballast Ballast::none tail. call bool Dead::holder(object, int32, valuetype Ballast)
    ret
  }
}

// The loop can be nested where the one private field is.
.class Near.Open {
  .method assembly static int32 go(int32) {
    ldarg.0 ldc.i4.1 sub tail. call int32 Near.Secret::go(int32)
    ret
  }
}
.class Near.Secret {
  .field private static int32 secret
  .method assembly static int32 go(int32) {
    ldarg.0 brtrue ON
    ldsfld int32 Near.Secret::secret ret
    ON: ldarg.0 tail. call int32 Near.Open::go(int32)
    ret
  }
}

.class Apart.One {
  .field private static int32 secret
  .method assembly static int32 go(int32) {
    ldsfld int32 Apart.One::secret tail. call int32 Apart.Other::go(int32)
    ret
  }
}
.class Apart.Other {
  .field private static int32 secret
  .method assembly static int32 go(int32) {
    ldsfld int32 Apart.Other::secret tail. call int32 Apart.One::go(int32)
    ret
  }
}

.class Initialised.One {
  .method assembly static int32 go(int32) {
    ldarg.0 brtrue ON
    ldc.i4.0 ret
    ON: ldarg.0 tail. call int32 Initialised.Other::go(int32)
    ret
  }
}
.class Initialised.Other {
  .method private static specialname rtspecialname void .cctor() {
    ldstr "initialised" call void [mscorlib]System.Console::WriteLine(string)
    ret
  }
  .method assembly static int32 go(int32) {
    ldarg.0 ldc.i4.1 sub tail. call int32 Initialised.One::go(int32)
    ret
  }
}

// Here either entry runs the initialiser.
.class Together {
  .method private static specialname rtspecialname void .cctor() {
    ldstr "together" call void [mscorlib]System.Console::WriteLine(string)
    ret
  }
  .method assembly static int32 one(int32) {
    ldarg.0 brtrue ON
    ldc.i4.0 ret
    ON: ldarg.0 tail. call int32 Together::other(int32)
    ret
  }
  .method assembly static int32 other(int32) {
    ldarg.0 ldc.i4.1 sub tail. call int32 Together::one(int32)
    ret
  }
}

// Both entries lead straight to a test of a flag, which kills the JIT of .NET 9.0.4 if it comes first in the method.
.class Flag {
  .method assembly static int32 forward(int32 flag, int32 left) {
    ldarg.0 ldarg.1 tail. call int32 Flag::test(int32, int32)
    ret
  }
  .method assembly static int32 test(int32 flag, int32 left) {
    ldarg.0 brtrue RAISED
    ldarg.1 brtrue ON
    ldc.i4.0 ret
    ON: ldc.i4.1 ldarg.1 ldc.i4.1 sub tail. call int32 Flag::forward(int32, int32)
    ret
    RAISED: ldc.i4 9 ret
  }
}

// Given true, this never ends. As a loop it would hang that JIT whatever it was given.
.class Idle {
  .method assembly static int32 one(bool) {
    ldarg.0 brtrue ON
    ldc.i4.1 ret
    ON: ldc.i4.1 tail. call int32 Idle::other(bool)
    ret
  }
  .method assembly static int32 other(bool) {
    ldarg.0 brtrue ON
    ldc.i4.2 ret
    ON: ldc.i4.1 tail. call int32 Idle::one(bool)
    ret
  }
}

.class Program {
  .method public static void Main() {
    .entrypoint
    ldc.i4 10 ldc.i4 100 call int32 Fresh::one(int32, int32) call void [mscorlib]System.Console::WriteLine(int32)
    ldc.i4.3 call bool Dead::collector(int32) call void [mscorlib]System.Console::WriteLine(bool)
    ldc.i4.3 call int32 Near.Open::go(int32) pop
    ldc.i4.3 call int32 Initialised.One::go(int32) pop
    ldc.i4.3 call int32 Together::other(int32) pop
    ldc.i4.0 ldc.i4.3 call int32 Flag::forward(int32, int32) pop
    ldc.i4.0 call int32 Idle::one(bool) pop
    ret
  }
}
