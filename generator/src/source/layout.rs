//! Indentation. Every compound expression is written in brackets, with bare line breaks inside;
//! lining each line up with its innermost open bracket then satisfies F#'s offside rule.

/// Lays `code` out, with `margin` spaces before the lines that are in no bracket.
pub(crate) fn lay_out(code: &str, margin: usize) -> String {
    let mut text = String::new();
    let mut open = Vec::new();
    for line in code.lines() {
        let indent = open.last().copied().unwrap_or(margin);
        for (column, character) in line.char_indices() {
            match character {
                '(' | '[' | '{' => open.push(indent + column + 1),
                ')' | ']' | '}' => drop(open.pop()),
                _ => {}
            }
        }
        text.push_str(&format!("{:indent$}{line}\n", ""));
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_align_with_the_innermost_open_bracket() {
        let text = super::lay_out("let f x =\n  (g (a\nb)\nc)\nlet y = 1", 2);
        assert_eq!(text, "  let f x =\n    (g (a\n        b)\n     c)\n  let y = 1\n");
    }
}
