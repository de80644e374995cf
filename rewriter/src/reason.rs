//! Every reason to change something or to leave it alone.

use serde::{Deserialize, Serialize};

/// A reason to keep may go on with `=> "advice"`, if the user can do something about it. `explain` then shows it unasked.
macro_rules! reasons {
    (
        changed { $($changed:ident: $changed_text:literal,)* }
        kept { $($kept:ident: $kept_text:literal $(=> $advice:literal)?,)* }
    ) => {
        /// Why a pass changed something, or left it alone.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = $changed_text] $changed,)*
            $(#[doc = $kept_text] $kept,)*
        }

        impl Reason {
            #[cfg(test)]
            pub(crate) const ALL: &[Reason] = &[$(Reason::$changed,)* $(Reason::$kept),*];

            /// The reason in words.
            pub fn text(self) -> &'static str {
                match self {
                    $(Reason::$changed => $changed_text,)*
                    $(Reason::$kept => $kept_text,)*
                }
            }

            /// What to change in the source or the settings to get the edit, if anything would.
            pub fn advice(self) -> Option<&'static str> {
                match self {
                    $($(Reason::$kept => Some($advice),)?)*
                    _ => None,
                }
            }

            /// Whether this is a reason to change the code.
            pub fn is_change(self) -> bool {
                matches!(self, $(Reason::$changed)|*)
            }
        }
    };
}

reasons! {
    changed {
        NeverEscapes: "the closure is only ever called, so it became a static method",
        CalleeKnown: "the closure escapes, but this call is known to reach it, so it became direct",
        OnlyCalledByCallee: "the function that receives the closure only calls it, so it was copied for this closure",
        ValueStaysHere: "the value is only taken apart or called, so it is not allocated",
        FormatCompiled: "the format is a constant, so it became code that builds the text",
        PipelineBecameLoop: "the pipeline that ends here became one loop",
        ComparedWithNull: "only null equals null, so the generic equality became one instruction",
        ComparesTypes: "each type has one Type object, so the generic equality became one instruction",
        ComparesNumbers: "the type is a number here, so the generic comparison became plain instructions",
        ComparedByType: "the type is known, so the generic comparison or hash became code for that type",
        StructsFirst: "the generic comparison now tests for the likely structs first, and does not box them",
        KeyedByType: "the type of the key is known, so it gets a comparer of its own",
        NumbersFirst: "the generic comparison now tests for numbers first, and compares them directly",
        ShortArraysFirst: "Array.copy now copies a short array itself, without a call into the runtime",
        LengthFirst: "the match on many strings now looks at the length first, and tests only those of that length",
        CycleBecameLoop: "the methods tail-call each other, so they became one loop",
        TailChainEnds: "the call is on no cycle, so its prefix is not needed",
        WrapperInlined: "only its own prefix kept this small callee from being inlined",
        RepeatedCall: "the call is in a loop or recursion, so it is written out and profiled by itself",
        AvoidsHelper: "the tail call would use the runtime's helper, so it is an ordinary call while few such calls wait",
        PlainConversion: "the call does what one instruction does",
        SharedReturn: "the same statements end another path, so they are shared",
    }
    kept {
        OnTailCycle: "the call is on a cycle of tail calls, which must run in constant stack",
        UnprefixedCycle: "another call here is on a tail cycle with no prefix, and needs the method to be optimised at once",
        MayBreakJump: "a tail cycle with no prefix needs the JIT to make a jump, which newly inlined code could prevent",
        Recursive: "the method is recursive, and each level would use more stack",
        MayRecur: "a function that the method calls could call it again, and each level would then use more stack",
        WalksArgument: "a waiting frame would keep alive a value that can grow, such as a lazy list or a sequence",
        WaitsForWalk: "another call here walks along a value, whose start the frame would keep alive if not optimised at once",
        MayReenter: "under the strict policy: something that the method calls may re-enter it or run unknown code"
            => "use the default tail policy",
        DependencyMissing: "the callee's assembly was not found, or only as a reference assembly"
            => "give the assembly that runs with --reference, or as an ILWeaveReference item",
        DependencyNotTrusted: "the callee is in an assembly that a library may not rely on",
        Escapes: "the closure escapes",
        ValueEscapes: "the value is stored, returned or handed to code that may keep it, so it is allocated",
        HeldByEscapingClosure: "a closure that is kept captures it",
        PartiallyApplied: "the closure is applied to fewer or more arguments than it takes"
            => "give the function all its arguments in one call",
        UnusualClosure: "the class is not built or used the way that the compiler builds and uses closures",
        CaptureMayChange: "a captured struct may be changed in place, which later calls must see",
        CapturesTooLarge: "the captures would cost more as arguments, in time or in stack"
            => "let the function use fewer outer values, or smaller structs",
        WouldUseHelper: "with more arguments, a tail call that may be on a cycle would go through the runtime's helper",
        PassIsOff: "the pass that would remove the closure is off"
            => "switch on both lift-closures and specialize",
        CannotBeCopied: "the method may not be copied: it is NoInlining or Synchronized, or looks at its own frame"
            => "take NoInlining or Synchronized off it, if it can do without",
        RunsTypeInitializer: "calling the method runs a type initialiser, which a copy would not"
            => "move the function to a type or file that has no values to initialise",
        CalleeSeesCaller: "a function that it calls asks which method or assembly called it",
        MeantForRewriter: "the method has an attribute that another rewriter may act on, so it must still be called",
        OptionalDependency: "the code uses an assembly that its new home could run without",
        JitMayRefuse: "the compiler's IL for the method is not valid, and the JIT would refuse any method that held it",
        OutOfReach: "the copy could not reach all that the method names",
        OverBudget: "the copied code would be too large or too deep",
        PrefixShapesMethod: "the call's prefix also decides how the rest of its method is compiled",
        FormatNotConstant: "the format is not a constant that is written at this call"
            => "write the format at the call, or make the function that passes it on inline",
        FormatNeedsRuntime: "only FSharp.Core can print this format the same way, as with %A of a record or a list",
        CutsPipeline: "the function is not one that can join a loop, so it cuts the pipeline in two",
        SequenceEscapes: "the stage's result is kept, or used more than once, so it is made as before",
        StageHasEffects: "the stage used to finish before the next began, and taking turns could reorder effects or exceptions"
            => "use Seq, whose stages take turns already, or keep effects out of the functions",
        ComparedByOwnCode: "the type is generic, an open class, or has its own Equals or CompareTo, so F# must ask the value",
        ComparedByCore: "only FSharp.Core gives exactly the same answer for this type",
        AlreadyAJump: "the runtime already makes these tail calls jumps",
        LayoutUnknown: "the size of a struct that is passed is not known",
        NoThreadData: "the target's base class library lacks the thread data that the stack budget is kept in",
        UnsupportedShape: "the code has a shape that the pass does not rewrite",
        StrictPolicy: "the strict policy allows no extra frame here"
            => "use the default tail policy",
        OptedOut: "it is excluded, or marked DoNotWeave or NoOptimization"
            => "take the attribute or the pattern away, if it is no longer needed",
        BisectLimit: "the bisect limit was reached",
    }
}

pub(crate) fn require(condition: bool, otherwise: Reason) -> Result<(), Reason> {
    if condition { Ok(()) } else { Err(otherwise) }
}
