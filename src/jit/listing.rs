//! Reading the machine code that the JIT prints under `DOTNET_JitDisasm`.

use std::collections::HashMap;

use serde::Serialize;

const HEADER: &str = "; Assembly listing for method ";
const FOOTER: &str = "; Total bytes of code ";
/// Starts the name of the empty method that the probe compiles before each real one.
const MARKER: &str = "ilweave_marker_";
/// What `DOTNET_JitDisasmDiffable` prints in place of an address.
const MASK: &str = "0xD1FFAB1E";

#[derive(Debug, PartialEq, Eq, Serialize)]
pub(crate) struct MachineCode {
    /// The method as the JIT names it, with the type arguments that were chosen.
    pub(crate) method: String,
    pub(crate) bytes: usize,
    pub(crate) lines: Vec<String>,
}

/// The code of each marked method, by token. `names` has their simple names, to tell them from stubs and helpers.
pub(super) fn parse(text: &str, names: &HashMap<u32, &str>) -> HashMap<u32, MachineCode> {
    let mut found = HashMap::new();
    let mut marked = None;
    for listing in text.split(HEADER).skip(1) {
        let title = listing.lines().next().unwrap_or_default();
        if let Some((_, rest)) = title.split_once(MARKER) {
            marked = rest.split('(').next().and_then(|token| token.parse::<u32>().ok());
        } else if let Some(token) =
            marked.take_if(|token| names.get(token).is_some_and(|name| is_title_of(title, name)))
        {
            let size =
                listing.split_once(FOOTER).and_then(|(_, rest)| rest.split([',', '\r', '\n']).next()?.parse().ok());
            let lines = listing.lines().skip(1).filter_map(tidy).collect();
            found.extend(size.map(|bytes| (token, MachineCode { method: title.trim().to_owned(), bytes, lines })));
        }
    }
    found
}

fn is_title_of(title: &str, name: &str) -> bool {
    // The probe renames initialisers, so that they do not run.
    let name = if name == ".cctor" { "cctor" } else { name };
    ['(', '['].iter().any(|next| title.contains(&format!(":{name}{next}")))
}

/// Drops comments, which differ when the code does not.
fn tidy(line: &str) -> Option<String> {
    let line = line.trim_end();
    (!line.is_empty() && !line.starts_with(';')).then(|| line.replace(MASK, "<address>").replace('\t', " "))
}

#[test]
fn a_marker_claims_the_next_listing_of_its_method() {
    let listing =
        |title: &str, code: &str| format!("{HEADER}{title}\r\n; optimized code\r\n\r\n{code}\r\n{FOOTER}7\r\n\r\n");
    let text = [
        listing("Program:run(int) (FullOpts)", "probe"),
        listing("(dynamicClass):ilweave_marker_5() (FullOpts)", "ret"),
        listing("(dynamicClass):IL_STUB_StoreTailCallArgs() (FullOpts)", "stub"),
        listing("App:run[int](int) (FullOpts)", "mov rdi, 0xD1FFAB1E  "),
        listing("Program:run(long) (FullOpts)", "probe"),
    ];
    let expected = MachineCode {
        method: "App:run[int](int) (FullOpts)".into(),
        bytes: 7,
        lines: vec!["mov rdi, <address>".into()],
    };
    assert_eq!(parse(&text.concat(), &[(5, "run")].into()), [(5, expected)].into());
}
