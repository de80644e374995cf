//! One file for each command: its arguments, what it does, and what it prints.

pub(crate) mod bench;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod rewrite;
pub(crate) mod verify;

/// The version of the JSON that the commands define. A rewrite's report has a version of its own.
const FORMAT_VERSION: u32 = 1;

/// Narrows a listing by name.
#[derive(clap::Args)]
struct Filter {
    /// Show only what has this in its name, in upper or lower case; may be repeated
    #[arg(short, long = "filter", value_name = "NAME")]
    filters: Vec<String>,
}

impl Filter {
    /// `Parser.next` also finds `Parser::next` and `Parser+next@12`.
    fn admits(&self, name: &str) -> bool {
        let plain = |text: &str| text.to_lowercase().replace("::", ".").replace(['+', '/'], ".");
        self.filters.is_empty() || self.filters.iter().any(|filter| plain(name).contains(&plain(filter)))
    }
}
