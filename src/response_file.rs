//! `@file` arguments, for command lines too long for a shell.

use std::ffi::OsString;
use std::fs;

use anyhow::{Context, Result, ensure};

/// Replaces each `@file` by the arguments in it. What follows `--` belongs to another program and stays as it is.
pub(crate) fn expand(mut arguments: impl Iterator<Item = OsString>) -> Result<Vec<OsString>> {
    let mut expanded: Vec<OsString> = arguments.next().into_iter().collect();
    let mut ours = true;
    for argument in arguments {
        let start = expanded.len();
        match argument.to_str().and_then(|text| text.strip_prefix('@')) {
            Some(path) if ours && !path.is_empty() => {
                let bytes = fs::read(path).with_context(|| format!("{path}: cannot read the response file"))?;
                let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
                ensure!(!malformed && !text.contains('\0'), "{path}: a response file must be saved as UTF-8");
                expanded.extend(split(&text).into_iter().map(OsString::from));
            }
            _ => expanded.push(argument),
        }
        ours &= !expanded[start..].iter().any(|argument| argument == "--");
    }
    Ok(expanded)
}

/// One argument a line; an option may also share a line with its value.
fn split(text: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    for line in text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once([' ', '\t', '=']) {
            Some((option, value)) if option.starts_with('-') => {
                let value = unquote(value.trim_start());
                // Only `--option=-value` tells such a value from an option.
                if value.starts_with('-') && line[option.len()..].starts_with("=-") {
                    arguments.push(line);
                } else {
                    arguments.extend([option, value]);
                }
            }
            _ => arguments.push(unquote(line)),
        }
    }
    arguments
}

fn unquote(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_one_argument_or_an_option_with_its_value() {
        let text = "# settings\r\n\r\n  My App.dll \r\n--reference\r\n\"C:\\a b\\L.dll\"\n\
                    --key  \"my key.snk\"\n--reference=/a b/c=d.dll\n--exclude=-x*\n--public-sign";
        let expected = [
            "My App.dll",
            "--reference",
            "C:\\a b\\L.dll",
            "--key",
            "my key.snk",
            "--reference",
            "/a b/c=d.dll",
            "--exclude=-x*",
            "--public-sign",
        ];
        assert_eq!(split(text), expected);
    }

    #[test]
    fn the_arguments_of_the_program_under_test_are_not_expanded() {
        let arguments = ["ilweave", "bench", "--", "@missing"].map(OsString::from);
        assert_eq!(expand(arguments.clone().into_iter()).unwrap(), arguments);
    }
}
