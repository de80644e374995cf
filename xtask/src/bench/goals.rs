//! What each case is compared with, and what is expected of it.

/// The samples that SDK 8 and 9 slow down under `--realsig+`.
pub const REGRESSED_SAMPLES: [&str; 4] = ["InnerRecursion", "LocalClosures", "GenericSearch", "Scanner"];

/// The samples that are woven with FSharp.Core, as a whole application.
pub const WHOLE_APPLICATION_SAMPLES: [&str; 1] = ["Maps"];

/// How much longer a woven `--realsig+` build may take than a `--realsig-` build.
pub const REALSIG_LIMIT: f64 = 1.05;

/// How much longer a tool that calls `printfn` may run than one that calls `Console.WriteLine`.
pub const PRINTING_LIMIT: f64 = 1.15;

/// The speed-up that the default passes should give a default Release build.
pub fn speed_up(case: &str) -> Option<f64> {
    Some(match case {
        "KnownCycle.struct" | "KnownCycle.captures" => 8.0,
        "Pipeline.line" => 3.0,
        "Pipeline.cycle" => 1.0 / 1.1,
        "ShortCycle.blanks" => 1.0 / 1.05,
        "ThrowingMachine.failure" => 1.0 / 2.0,
        "ArrayFold.folds" | "TreeFold.folds" => 2.0,
        "Lists.fold" | "Lists.exists" | "Lists.forall" => 1.1,
        _ => return None,
    })
}

/// How much longer a case may take than its hand-written twin.
pub fn twin_limit(case: &str) -> f64 {
    match case {
        "ArrayFold.folds" | "Formats.plain" | "Formats.padded" | "Formats.interpolated" => 1.2,
        "Maps.tuple" | "Maps.struct" | "Maps.enum" | "TypedKeys.sortBy" | "TypedKeys.countBy" => 1.5,
        _ => 1.3,
    }
}

/// For a case with no twin, another that does the same work the fast way, and how much longer this one may take.
pub fn baseline(case: &str) -> Option<(&'static str, f64)> {
    Some(match case {
        "EnumeratorFold.away4" => ("EnumeratorFold.home4", 1.1),
        "EnumeratorFold.away100" => ("EnumeratorFold.csharp100", 1.1),
        _ => return None,
    })
}
