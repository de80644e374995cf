//! One file for each command: its arguments, what it does, and what it prints.

pub(crate) mod bench;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod profile;
pub(crate) mod rewrite;
pub(crate) mod verify;

/// The version of the JSON that the commands define. A rewrite's report has a version of its own.
const FORMAT_VERSION: u32 = 1;

/// The JSON about several assemblies: what a command gives for one, for each of them.
#[derive(serde::Serialize)]
struct Assemblies<'a, T> {
    format_version: u32,
    assemblies: &'a [T],
}

impl<'a, T> Assemblies<'a, T> {
    fn of(assemblies: &'a [T]) -> Self {
        Self { format_version: FORMAT_VERSION, assemblies }
    }
}

/// Narrows a listing by name.
#[derive(clap::Args)]
struct Filter {
    /// Show only what has this in its name, in upper or lower case; may be repeated
    #[arg(short, long = "filter", value_name = "NAME")]
    filters: Vec<String>,
}

impl Filter {
    fn admits(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| finds(filter, name))
    }

    fn warn_if_idle(&self, names: &[String], nothing: &str) {
        for filter in self.filters.iter().filter(|filter| !names.iter().any(|name| finds(filter, name))) {
            let short: Vec<String> =
                names.iter().map(|name| name.split(['(', '<']).next().unwrap_or(name).replace("::", ".")).collect();
            crate::terminal::warning(crate::unmatched::message("--filter", filter, nothing, &short));
        }
    }
}

/// `Parser.next` also finds `Parser::next` and `Parser+next@12`.
fn finds(filter: &str, name: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace("::", ".").replace(['+', '/'], ".");
    plain(name).contains(&plain(filter))
}
