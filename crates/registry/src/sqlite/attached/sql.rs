//! Just enough of SQLite's syntax to take its stored `CREATE` statements apart. No pragma gives an
//! index's expressions or its `WHERE`.

/// A word, a quoted run, a sign, or all between a pair of brackets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Token<'a>(pub &'a str);

pub(super) fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

/// The length of what `sql` starts with, where a bracket stands alone.
fn first_length(sql: &str) -> usize {
    let through = |from: usize, end: &str| {
        sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len())
    };
    match sql.as_bytes() {
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'[', ..] => through(1, "]"),
        [b'\'' | b'"' | b'`', ..] => {
            let (quote, mut end) = (&sql[..1], 0);
            while sql[end..].starts_with(quote) {
                end = through(end + 1, quote);
            }
            end
        }
        _ => sql.find(|character| !is_in_word(character)).unwrap_or(sql.len()).max(1),
    }
}

/// The tokens of `sql`, without white space and comments.
pub(super) fn tokens(sql: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0_usize);
    while end < sql.len() {
        let piece = &sql[end..][..first_length(&sql[end..])];
        end += piece.len();
        depth = (depth + usize::from(piece == "(")).saturating_sub(usize::from(piece == ")"));
        if depth == 0 {
            if !(piece.trim_ascii().is_empty()
                || piece.starts_with("--")
                || piece.starts_with("/*"))
            {
                tokens.push(Token(&sql[start..end]));
            }
            start = end;
        }
    }
    tokens
}

/// The text from the first of `tokens` to the last, which came from `sql`.
pub(super) fn span<'a>(sql: &'a str, tokens: &[Token]) -> &'a str {
    let place = |token: &Token| token.0.as_ptr().addr() - sql.as_ptr().addr();
    tokens
        .first()
        .zip(tokens.last())
        .map_or("", |(first, last)| &sql[place(first)..place(last) + last.0.len()])
}

impl<'a> Token<'a> {
    pub fn is(&self, keyword: &str) -> bool {
        self.0.eq_ignore_ascii_case(keyword)
    }

    /// What stands between its brackets, if it is such a token.
    pub fn inside(&self) -> Option<Vec<Token<'a>>> {
        Some(tokens(self.0.strip_prefix('(')?.strip_suffix(')')?))
    }

    /// The name that it would be, without its quotes.
    pub fn name(&self) -> String {
        let text = self.0;
        match text.as_bytes() {
            [b'[', .., b']'] => text[1..text.len() - 1].into(),
            [open @ (b'"' | b'`' | b'\''), .., close] if open == close => {
                let quote = &text[..1];
                text[1..text.len() - 1].replace(&quote.repeat(2), quote)
            }
            _ => text.into(),
        }
    }
}

/// Every name in an expression, but for those of functions.
pub(super) fn names(expression: &[Token]) -> Vec<String> {
    let is_called = |at: usize| expression.get(at + 1).is_some_and(|next| next.0.starts_with('('));
    let names_at = |(at, token): (usize, &Token)| match token.inside() {
        Some(inner) => names(&inner),
        None if token.0.starts_with('\'') || is_called(at) => Vec::new(),
        None => vec![token.name()],
    };
    expression.iter().enumerate().flat_map(names_at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_hide_brackets_and_commas() {
        let sql = "INDEX \"a(\"\"\" /* ( */ON [t)] (lower(`이름`) DESC, f(x, 'it''s)')) -- (\nWHERE a>0 -- end";
        let all = tokens(sql);
        assert_eq!([all[1].name(), all[3].name()], ["a(\"", "t)"]);
        let parts = all[4].inside().unwrap();
        let parts: Vec<_> =
            parts.split(|token| token.is(",")).map(|part| (span(sql, part), names(part))).collect();
        assert_eq!(parts[0], ("lower(`이름`) DESC", vec!["이름".into(), "DESC".into()]));
        assert_eq!(parts[1].0, "f(x, 'it''s)')");
        assert_eq!(span(sql, &all[6..]), "a>0");
    }
}
