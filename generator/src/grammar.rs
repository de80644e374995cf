//! Random F# expressions from a table of templates.
//!
//! A sort is one letter, and stands for an F# type. In a template:
//!
//! - `` `I` `` is an expression of sort `I`, and `` `I aP` `` one that may also use the variable `$a` of sort `P`.
//! - `?` as a sort is the one that is wanted, and `!` is one that is picked at random for the whole template.
//! - `#` is a number that tells one effect from another.

use crate::source::dice::Dice;

/// The sorts that a template can give, how likely it is, and its text.
pub(crate) type Rule<'a> = (&'a str, usize, &'a str);

/// Names, each with its sort.
pub(crate) type Scope = Vec<(String, char)>;

pub(crate) struct Grammar<'a> {
    pub dice: &'a Dice,
    pub rules: Vec<Rule<'a>>,
    /// What `!` may stand for, the simplest first.
    pub sorts: &'a str,
}

impl Grammar<'_> {
    /// Once `size` is used up, it takes a variable, or a template whose holes are all of simpler sorts.
    pub fn expression(&self, sort: char, size: usize, scope: &Scope) -> String {
        let variable = self.dice.recent(scope.iter().filter(|it| it.1 == sort));
        if let Some((name, _)) = variable.filter(|_| self.dice.percent(if size == 0 { 85 } else { 12 })) {
            return name.clone();
        }
        let mut choices: Vec<_> = self.rules.iter().filter(|it| it.0.contains(sort)).map(|it| (it.1, it.2)).collect();
        let rank = |letter: char| self.sorts.find(letter).unwrap_or(usize::MAX);
        let is_simpler =
            |text: &str| text.split('`').skip(1).step_by(2).all(|hole| hole.starts_with(|it| rank(it) < rank(sort)));
        choices.retain(|it| size > 0 || is_simpler(it.1));
        self.fill(self.dice.weighted::<&str>(&choices), sort, size.saturating_sub(1), scope)
    }

    /// Shares `size` out between the holes.
    pub fn fill(&self, template: &str, wanted: char, size: usize, scope: &Scope) -> String {
        let (stem, picked) = (self.dice.name("v"), self.dice.pick(self.sorts.as_bytes()) as char);
        let share = size / (template.matches('`').count() / 2).max(1);
        let sort_of = |letter: u8| match letter {
            b'?' => wanted,
            b'!' => picked,
            other => other as char,
        };
        let part = |(index, text): (usize, &str)| {
            if index % 2 == 0 {
                return text.replace('$', &stem).replace('#', &self.dice.mark().to_string());
            }
            let bound = text.split(' ').skip(1).map(|it| (format!("{stem}{}", &it[..1]), sort_of(it.as_bytes()[1])));
            self.expression(sort_of(text.as_bytes()[0]), share, &scope.iter().cloned().chain(bound).collect())
        };
        template.split('`').enumerate().map(part).collect()
    }
}
