//! The words and marks of one line.

/// The error says what was expected.
pub(crate) type Parsed<T> = Result<T, String>;

/// What is left of a line.
#[derive(Clone, Copy)]
pub(crate) struct Tokens<'a>(pub &'a str);

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_@`.$+-!".contains(letter)
}

/// A name as [`Tokens::name`] reads it.
pub(super) fn quoted_if_needed(name: &str) -> String {
    let is_word = name.chars().all(is_in_word) && !name.is_empty() && !name.ends_with('-');
    if is_word { name.to_owned() } else { quoted(name) }
}

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl<'a> Tokens<'a> {
    fn rest(self) -> &'a str {
        self.0.trim_start()
    }

    pub fn is_empty(self) -> bool {
        self.rest().is_empty()
    }

    pub fn unexpected<T>(self, wanted: &str) -> Parsed<T> {
        Err(format!("expected {wanted}, and found `{}`", self.rest()))
    }

    /// Empty if a mark comes next.
    pub fn next_word(self) -> &'a str {
        let word = self.rest().split(|letter| !is_in_word(letter)).next().unwrap_or_default();
        if self.rest().starts_with("->") { "" } else { word }
    }

    /// Passes this word or mark if it comes next, and says whether it did.
    pub fn take(&mut self, token: &str) -> bool {
        let is_next = match token.chars().all(is_in_word) {
            true => self.next_word() == token,
            false => self.rest().starts_with(token),
        };
        self.0 = &self.rest()[if is_next { token.len() } else { 0 }..];
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take(token) { Ok(()) } else { self.unexpected(&format!("`{token}`")) }
    }

    /// A word, or any text in quotes as JSON has it.
    pub fn name(&mut self) -> Parsed<String> {
        let word = self.next_word();
        if !word.is_empty() {
            self.take(word);
            return Ok(word.to_owned());
        }
        let mut texts = serde_json::Deserializer::from_str(self.rest()).into_iter();
        let Some(Ok(text)) = texts.next() else { return self.unexpected("a name") };
        self.0 = &self.rest()[texts.byte_offset()..];
        Ok(text)
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let start = *self;
        self.name()?.parse().or_else(|_| start.unexpected("a number"))
    }

    /// Items between two marks, with commas. None if the first mark does not come next.
    pub fn list<T>(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if self.take(open) {
            while !self.take(close) {
                if !items.is_empty() {
                    self.expect(",")?;
                }
                items.push(item(self)?);
            }
        }
        Ok(items)
    }
}
