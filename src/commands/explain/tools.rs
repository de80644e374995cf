//! The decisions for code scanning, as SARIF 2.1.0, and for an editor, as lines of MSBuild's.

use std::collections::BTreeMap;
use std::path::Path;

use ilweave_rewriter::Decision;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::advice::Explanation;
use crate::terminal::{PLAIN, Page};

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

fn message(explanation: &Explanation, decision: &Decision) -> String {
    let verdict = if decision.changed { "is optimised" } else { "is left as it is" };
    let advice = explanation.advice(decision).map(|advice| format!(" To gain more: {advice}.")).unwrap_or_default();
    format!("{} {verdict} by {}: {}.{advice}", decision.place.name, decision.pass, decision.reason.text())
}

pub(super) fn msbuild(explanations: &[Explanation], all: bool) -> Page {
    let mut page = Page::default();
    for explanation in explanations {
        for decision in explanation.shown(all) {
            let place = match &decision.place.source {
                Some(source) => format!("{}({},1)", source.file, source.line),
                None => explanation.report.input.display().to_string(),
            };
            let kind = match explanation.advice(decision) {
                Some(_) => "warning ILW101",
                None if decision.changed => "info ILW100",
                None => "info ILW102",
            };
            page.line(PLAIN, format_args!("{place}: {kind}: {}", message(explanation, decision)));
        }
    }
    page
}

pub(super) fn sarif(explanations: &[Explanation], all: bool) -> Value {
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    for explanation in explanations {
        for decision in explanation.shown(all) {
            let (id, text) = (json!(decision.reason), decision.reason.text());
            rules.insert(decision.reason, json!({ "id": id, "shortDescription": { "text": text } }));
            let physical = match &decision.place.source {
                Some(source) => {
                    json!({ "artifactLocation": artifact(Path::new(&source.file)), "region": { "startLine": source.line.max(1) } })
                }
                None => json!({ "artifactLocation": artifact(&explanation.report.input) }),
            };
            // In a message, brackets make links and braces are placeholders.
            let text = message(explanation, decision)
                .replace('[', r"\[")
                .replace(']', r"\]")
                .replace('{', "{{")
                .replace('}', "}}");
            results.push(json!({
                "ruleId": id,
                "level": if explanation.advice(decision).is_some() { "warning" } else { "note" },
                "message": { "text": text },
                "locations": [{ "physicalLocation": physical, "logicalLocations": [{ "fullyQualifiedName": decision.place.name }] }],
            }));
        }
    }
    let driver = json!({ "name": "ilweave", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(rules.into_values()) });
    json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": driver }, "results": results }] })
}

/// Code scanning wants paths from the root of the repository, which is where it runs.
fn artifact(path: &Path) -> Value {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(&here).unwrap_or(path);
    let encoded = utf8_percent_encode(&path.to_string_lossy().replace('\\', "/"), NOT_IN_PATH).to_string();
    let uri = match encoded.split_once("%3A/") {
        Some((drive, rest)) if drive.len() == 1 => format!("file:///{drive}:/{rest}"),
        _ if encoded.starts_with('/') => format!("file://{encoded}"),
        _ => encoded,
    };
    json!({ "uri": uri })
}

#[test]
fn a_path_becomes_a_uri() {
    let uri = |path: &str| artifact(Path::new(path))["uri"].as_str().unwrap_or_default().to_owned();
    assert_eq!(uri("src/é #1.fs"), "src/%C3%A9%20%231.fs");
    assert_eq!(uri("/elsewhere/A.fs"), "file:///elsewhere/A.fs");
    assert_eq!(uri(r"C:\my code\A.fs"), "file:///C:/my%20code/A.fs");
}
