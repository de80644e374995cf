//! What the caller asks of a rewrite.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::profile::Profile;

macro_rules! declare_passes {
    ($($summary:literal $variant:ident $name:literal $is_default:literal $($step:ident)::+;)*) => {
        /// One kind of rewrite. Passes run in the order listed here, however they are asked for.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Pass {
            $(#[doc = $summary] #[serde(rename = $name)] $variant,)*
        }

        impl Pass {
            /// Every pass, in running order.
            pub const ALL: &'static [Pass] = &[$(Pass::$variant),*];

            /// The name used on the command line and in reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Pass::$variant => $name,)*
                }
            }

            /// What the pass does, in one sentence.
            pub fn summary(self) -> &'static str {
                match self {
                    $(Pass::$variant => $summary,)*
                }
            }

            /// Whether the pass runs without being asked for.
            pub fn is_default(self) -> bool {
                match self {
                    $(Pass::$variant => $is_default,)*
                }
            }
        }
    };
}

crate::pass_list::with_passes!(declare_passes);

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How much must be proved before a `tail.` prefix may go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TailPolicy {
    /// Loops stay in constant stack; recursion through an unknown function may use a constant factor more.
    #[default]
    Default,
    /// Besides, nothing that the method calls can re-enter it or run unknown code.
    Strict,
}

/// What to do about the strong name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signing {
    /// Leave unsigned, public-signed and delay-signed inputs so, and refuse a fully signed one.
    #[default]
    AsItIs,
    /// Sign again with the key pair in this `.snk` file.
    Key(PathBuf),
    /// Keep the public key and leave the signature blank.
    Public,
}

/// The settings of one rewrite. Start from `Options::default()` and set fields.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The passes to run.
    pub passes: BTreeSet<Pass>,
    /// How much must be proved before a `tail.` prefix may go.
    pub tail_policy: TailPolicy,
    /// Assemblies, or folders of them, searched before the input's own folder.
    pub references: Vec<PathBuf>,
    /// Names of assemblies whose bodies a library may rely on. An executable relies on all it finds.
    pub trust: Vec<String>,
    /// Types and methods to leave alone, as patterns with `*` and `?` over `Namespace.Type.method`.
    pub exclude: Vec<String>,
    /// What to do about the strong name.
    pub signing: Signing,
    /// Accept a ReadyToRun image, and write it as plain IL.
    pub drop_native_code: bool,
    /// The runtime identifier that the output will run on, such as `linux-x64`.
    pub runtime: Option<String>,
    /// Apply only this many edits.
    pub bisect_limit: Option<usize>,
    /// Fill in [`Report::decisions`](crate::Report::decisions), which takes time on a large input.
    pub list_decisions: bool,
    /// The budgets go first to the methods that took the most time in this.
    pub profile: Option<Profile>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            passes: Pass::ALL.iter().copied().filter(|pass| pass.is_default()).collect(),
            tail_policy: TailPolicy::default(),
            references: Vec::new(),
            trust: Vec::new(),
            exclude: Vec::new(),
            signing: Signing::default(),
            drop_native_code: false,
            runtime: None,
            bisect_limit: None,
            list_decisions: false,
            profile: None,
        }
    }
}
