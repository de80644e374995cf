//! Everything that reaches the terminal: colour, escaping, progress and closed pipes.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write as _};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const NOTICE: Style = AnsiColor::Yellow.on_default();

/// Text for standard output. Whatever goes in is escaped, so a name from an assembly cannot command the terminal.
#[derive(Default)]
pub(crate) struct Page(String);

impl Page {
    /// Adds to the current line.
    pub(crate) fn span(&mut self, style: Style, text: impl Display) -> &mut Self {
        let _ = write!(self.0, "{style}{}{style:#}", Escaped(text));
        self
    }

    /// Adds to the current line and ends it.
    pub(crate) fn line(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.span(style, text).end_line()
    }

    pub(crate) fn end_line(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    pub(crate) fn print(&self) -> Result<()> {
        print(&self.0)
    }

    #[cfg(test)]
    pub(crate) fn into_plain_text(self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }
}

/// Shows control characters, and those that reorder text, as `\u{1b}`.
pub(crate) struct Escaped<T>(pub(crate) T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|character| {
            if is_unprintable(character) { character.escape_default().fmt(f) } else { f.write_char(character) }
        })
    }
}

fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes trusted text to standard output. A reader that has gone away is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Indented JSON that is as safe on a terminal as a [`Page`].
pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value)?.chars().chain(['\n']) {
        if is_unprintable(character) && character != '\n' {
            write!(text, "\\u{:04x}", u32::from(character))?;
        } else {
            text.push(character);
        }
    }
    Ok(text)
}

pub(crate) fn print_json(value: &impl Serialize) -> Result<()> {
    print(&json(value)?)
}

pub(crate) fn error(message: impl Display) {
    diagnostic(BAD.bold(), "error", message);
}

pub(crate) fn warning(message: impl Display) {
    diagnostic(NOTICE.bold(), "warning", message);
}

fn diagnostic(style: Style, label: &str, message: impl Display) {
    // There is nowhere left to report a failure to write here.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", Escaped(message));
}

/// A spinner on standard error, drawn only on a terminal and cleared when dropped.
pub(crate) fn spinner(message: impl Display) -> ProgressBar {
    show_progress(ProgressBar::no_length(), "{spinner} {msg} ({elapsed})", message)
}

/// Like [`spinner`], for work so long that a log should tell of it too.
pub(crate) fn stage(message: impl Display) -> ProgressBar {
    let bar = spinner(&message);
    if bar.is_hidden() {
        let _ = writeln!(anstream::stderr(), "{}", Escaped(message));
    }
    bar
}

/// Like [`spinner`], for work of a known number of steps.
pub(crate) fn progress(message: impl Display, steps: usize) -> ProgressBar {
    show_progress(ProgressBar::new(steps as u64), "{msg} [{bar:30}] {pos}/{len} ({elapsed})", message)
}

fn show_progress(bar: ProgressBar, template: &str, message: impl Display) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a constant").progress_chars("=> ");
    let bar = bar.with_style(style).with_message(Escaped(message).to_string()).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}

/// `1 method`, `2 methods`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\u{1b}[2J\n\u{9b}\u{202e}";

    #[test]
    fn control_characters_are_escaped_and_letters_are_not() {
        assert_eq!(Escaped(HOSTILE).to_string(), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }

    #[test]
    fn json_is_escaped_without_changing_its_value() {
        let text = json(&HOSTILE).unwrap();
        assert!(!text.trim_end().chars().any(is_unprintable));
        assert_eq!(serde_json::from_str::<String>(&text).unwrap(), HOSTILE);
    }
}
