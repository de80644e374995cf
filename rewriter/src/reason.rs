//! Every reason to change something or to leave it alone.

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    (changed { $($changed:ident: $changed_text:literal,)* } kept { $($kept:ident: $kept_text:literal,)* }) => {
        /// Why a pass changed something, or left it alone.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = $changed_text] $changed,)*
            $(#[doc = $kept_text] $kept,)*
        }

        impl Reason {
            /// The reason in words.
            pub fn text(self) -> &'static str {
                match self {
                    $(Reason::$changed => $changed_text,)*
                    $(Reason::$kept => $kept_text,)*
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
        TailChainEnds: "the call is on no cycle, so its prefix is not needed",
        NeverEscapes: "the closure is only ever called, so it became a static method",
    }
    kept {
        OnTailCycle: "the call is on a cycle of tail calls, which must run in constant stack",
        Escapes: "the closure escapes",
        DependencyMissing: "the callee is in an assembly that was not found",
        DependencyNotTrusted: "the callee is in an assembly that a library may not rely on",
        OptedOut: "it is excluded, or marked DoNotWeave or NoOptimization",
        BisectLimit: "the bisect limit was reached",
    }
}
