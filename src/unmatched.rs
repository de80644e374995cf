//! Names and patterns of the user's that match nothing, which are most likely mistyped.

use std::path::PathBuf;

use ilweave_rewriter::Options;
use ilweave_rewriter::application::build::{self, Facts};
use wildmatch::WildMatch;

use crate::files::{assemblies_in, stem};

/// How the user gave a setting.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spelling {
    Option,
    Property,
}

/// A message for each exclusion and trusted name that means nothing to any of these assemblies.
pub(crate) fn settings(options: &Options, assemblies: &[PathBuf], spelling: Spelling) -> Vec<String> {
    let [exclude, trust] =
        if spelling == Spelling::Option { ["--exclude", "--trust"] } else { ["ILWeaveExclude", "ILWeaveTrust"] };
    let mut messages = Vec::new();
    if !options.exclude.is_empty() {
        let names_in = |paths: &[PathBuf]| -> Vec<String> {
            paths.iter().filter_map(|path| build::excludable_names(path).ok()).flatten().collect()
        };
        let own = names_in(assemblies);
        // A pattern also keeps a dependency's code from being copied.
        let others = std::cell::LazyCell::new(|| names_in(&fsharp_dependencies(options, assemblies)));
        for pattern in &options.exclude {
            let matcher = WildMatch::new(pattern);
            if !own.iter().any(|name| matcher.matches(name)) && !others.iter().any(|name| matcher.matches(name)) {
                messages.push(message(exclude, pattern, "no type or function", &own));
            }
        }
    }
    if options.trust.iter().any(|name| name != "*") {
        let files = fsharp_dependencies(options, assemblies).into_iter().chain(assemblies.iter().cloned());
        let named = assemblies.iter().filter_map(|path| Facts::read(path).ok()).flat_map(|it| it.references().to_vec());
        let known: Vec<String> = files.map(|path| stem(&path)).chain(named).collect();
        let is_idle = |name: &&String| *name != "*" && !known.iter().any(|known| known.eq_ignore_ascii_case(name));
        messages.extend(
            options.trust.iter().filter(is_idle).map(|name| message(trust, name, "no referenced assembly", &known)),
        );
    }
    messages
}

fn fsharp_dependencies(options: &Options, assemblies: &[PathBuf]) -> Vec<PathBuf> {
    let folders = assemblies.first().map(|path| path.with_file_name("."));
    let files = options.references.iter().cloned().chain(folders).flat_map(|path| match assemblies_in(&path) {
        Ok(inside) => inside,
        Err(_) => vec![path],
    });
    files.filter(|path| Facts::of_fsharp(path).is_some()).collect()
}

pub(crate) fn message(setting: &str, given: &str, nothing: &str, names: &[String]) -> String {
    let wanted = given.trim_matches(['*', '.']).to_lowercase();
    // What is typed is often only the end of a name.
    let distance = |name: &&String| {
        let name = name.to_lowercase();
        let endings = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]).chain([&*name]);
        (endings.map(|ending| strsim::damerau_levenshtein(ending, &wanted)).min(), name.len())
    };
    let nearest = names.iter().min_by_key(distance).map(|name| format!("; the nearest is '{name}'"));
    format!("{setting} '{given}' matches {nothing}{}", nearest.unwrap_or_default())
}

#[test]
fn the_nearest_name_may_be_typed_without_its_namespace() {
    let names = ["Shop.Parser.next", "Shop.Printer", "next2"].map(String::from);
    assert_eq!(
        message("-f", "parser.nxet", "nothing", &names),
        "-f 'parser.nxet' matches nothing; the nearest is 'Shop.Parser.next'"
    );
    assert_eq!(message("-f", "x", "nothing", &[]), "-f 'x' matches nothing");
}
