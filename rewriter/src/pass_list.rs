//! The one list of passes. The running order, the flags, the help and the report all come from it.

/// Hands the list to another macro. A line is: what the pass does, its variant, its name, whether it runs unasked, and
/// the function under `passes` that runs it.
macro_rules! with_passes {
    ($reader:ident) => {
        $reader! {
            "Turns constant format strings into code that builds the text." CompileFormats "compile-formats" true compile_formats::run;
            "Turns a pipeline of `Seq`, `List` or `Array` functions into one loop." FusePipelines "fuse-pipelines" true fuse_pipelines::run;
            "Turns inner functions into static methods." LiftClosures "lift-closures" true closures::lift;
            "Copies a higher-order function for the closure that it is given." Specialize "specialize" true closures::specialize;
            "Replaces a tuple, option, record or closure that does not escape by its fields." UnboxValues "unbox-values" true unbox_values::run;
            "Spares generic `=`, `<`, `compare`, matches on strings and `Array.copy` their general route." FastPaths "fast-paths" true fast_paths::run;
            "Turns a cycle of tail calls between known methods into one loop." FuseTailLoops "fuse-tail-loops" true fuse_tail_loops::run;
            "Removes `tail.` prefixes that nothing needs." StripTail "strip-tail" true strip_tail::run;
            "Writes `InvokeFast` out at call sites in loops and recursion." ExpandInvoke "expand-invoke" true expand_invoke::run;
            "Makes a slow tail call an ordinary call while few such calls wait." GuardTailCalls "guard-tail-calls" true guard_tail_calls::run;
            "Turns `IntPtr` and `UIntPtr` conversions into plain instructions." NativeInt "native-int" false native_int::run;
            "Shares identical statement sequences that end in `ret`." MergeReturns "merge-returns" false merge_returns::run;
        }
    };
}

pub(crate) use with_passes;
