//! The options that say how to weave, shared by every command that does.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ilweave_rewriter::profile::Profile;
use ilweave_rewriter::{Options, Pass, Signing, TailPolicy};

/// Where to find the assemblies that the input refers to.
#[derive(clap::Args)]
pub(crate) struct References {
    /// An assembly that the input refers to, or a folder of them; those beside the input are found without it
    #[arg(long = "reference", short = 'r', value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct WeaveArgs {
    #[command(flatten)]
    references: References,
    /// The passes to run, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "default", value_parser = pass_names())]
    passes: Vec<Vec<Pass>>,
    /// Passes to leave out, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pass_names(), hide_possible_values = true)]
    skip: Vec<Vec<Pass>>,
    /// Leave alone the types and methods that match, as in 'MyApp.Parser.*'
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// How much must be proved before a `tail.` prefix may go
    #[arg(long, value_name = "POLICY", default_value = "default", value_parser = tail_policies())]
    tail_policy: TailPolicy,
    /// Sign the output with the key pair in this .snk file
    #[arg(long, value_name = "FILE", conflicts_with = "public_sign")]
    key: Option<PathBuf>,
    /// Keep the public key and leave the signature blank
    #[arg(long)]
    public_sign: bool,
    /// Accept a ReadyToRun image, and write it as plain IL
    #[arg(long)]
    drop_native_code: bool,
    /// Assemblies whose bodies a library may rely on, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    trust: Vec<String>,
    /// The platform that the output will run on, such as linux-x64
    #[arg(long, value_name = "RID")]
    runtime: Option<String>,
    /// What `ilweave profile -o` wrote: the budgets go to the code that took the time
    #[arg(long, value_name = "PROFILE", value_parser = |path: &str| Profile::read(path.as_ref()))]
    profile: Option<Profile>,
    /// Apply only the first N edits, to find one at fault
    #[arg(long, value_name = "N")]
    bisect_limit: Option<usize>,
}

impl WeaveArgs {
    pub(crate) fn to_options(&self) -> Options {
        let union = |lists: &[Vec<Pass>]| lists.iter().flatten().copied().collect::<BTreeSet<_>>();
        let mut options = Options::default();
        options.passes = &union(&self.passes) - &union(&self.skip);
        options.tail_policy = self.tail_policy;
        options.references = self.references.paths.clone();
        options.trust = self.trust.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        options.exclude = self.exclude.clone();
        options.signing = match &self.key {
            Some(key) => Signing::Key(key.clone()),
            None if self.public_sign => Signing::Public,
            None => Signing::AsItIs,
        };
        options.drop_native_code = self.drop_native_code;
        options.runtime = self.runtime.clone();
        options.bisect_limit = self.bisect_limit;
        options.profile = self.profile.clone();
        options
    }
}

/// A pass's name, or a word for several.
fn pass_names() -> impl TypedValueParser<Value = Vec<Pass>> {
    let names = ["default", "all", "none"].into_iter().chain(Pass::ALL.iter().map(|pass| pass.name()));
    PossibleValuesParser::new(names).map(|name| {
        let is_named = |pass: &Pass| name == pass.name() || name == "all" || (name == "default" && pass.is_default());
        Pass::ALL.iter().copied().filter(is_named).collect()
    })
}

fn tail_policies() -> impl TypedValueParser<Value = TailPolicy> {
    PossibleValuesParser::new(["default", "strict"])
        .map(|name| if name == "strict" { TailPolicy::Strict } else { TailPolicy::Default })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: WeaveArgs,
    }

    fn options(line: &str) -> Options {
        Line::parse_from(["ilweave"].into_iter().chain(line.split_whitespace())).args.to_options()
    }

    #[test]
    fn pass_lists_combine() {
        let default = Options::default().passes;
        assert_eq!(options("").passes, default);
        assert!(options("--passes none").passes.is_empty());
        assert_eq!(options("--passes all").passes.len(), Pass::ALL.len());
        assert_eq!(options("--passes default,native-int").passes, &default | &[Pass::NativeInt].into());
        assert_eq!(options("--skip strip-tail").passes, &default - &[Pass::StripTail].into());
        assert_eq!(
            options("--passes strip-tail --passes specialize --skip specialize").passes,
            [Pass::StripTail].into()
        );
    }

    #[test]
    fn every_option_reaches_the_library() {
        let options = options(
            "--reference a -r b --exclude A.* --exclude B,C --tail-policy strict --key k.snk --drop-native-code \
             --trust X,Y --runtime win-x64 --bisect-limit 3",
        );
        assert_eq!(options.references, ["a", "b"].map(PathBuf::from));
        assert_eq!(options.exclude, ["A.*", "B,C"]);
        assert_eq!(options.tail_policy, TailPolicy::Strict);
        assert_eq!(options.signing, Signing::Key("k.snk".into()));
        assert!(options.drop_native_code);
        assert_eq!(options.trust, ["X", "Y"]);
        assert_eq!(options.runtime.as_deref(), Some("win-x64"));
        assert_eq!(options.bisect_limit, Some(3));
    }
}
