//! Redis's glob patterns. Those of the glob crates are for paths and text; these are for any bytes.

/// Whether all of `name` matches `pattern`, with its `*`, `?`, `[a-z]`, `[^a]` and `\`.
pub(super) fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    // Only the last star is ever tried again, so the time is at most the product of the lengths.
    let mut retry = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            (pattern, retry) = (rest, Some((rest, name)));
            continue;
        }
        let Some((&byte, later)) = name.split_first() else { return pattern.is_empty() };
        if let Some(rest) = step(pattern, byte) {
            (pattern, name) = (rest, later);
        } else if let Some((after_star, [_, skipped @ ..])) = retry {
            (pattern, name, retry) = (after_star, skipped, Some((after_star, skipped)));
        } else {
            return false;
        }
    }
}

/// The rest of the pattern, if its first element takes `byte`.
fn step(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (takes, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (holds, rest) = class_holds(class, byte);
            (!holds, rest)
        }
        [b'[', class @ ..] => class_holds(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    takes.then_some(rest)
}

fn class_holds(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut holds = false;
    loop {
        let (from, to, rest) = match class {
            [] => return (holds, class),
            [b']', rest @ ..] => return (holds, rest),
            [b'\\', one, rest @ ..] => (one, one, rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [one, rest @ ..] => (one, one, rest),
        };
        holds |= (from..=to).contains(&&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_as_in_redis() {
        let cases = [
            ("*", "", true),
            ("a*b*c", "a-b-b-c", true),
            ("a*b", "a-b-", false),
            ("?", "", false),
            ("[c-a]x", "bx", true),
            ("[^a-c]", "b", false),
            ("[\\]]", "]", true),
            ("\\*", "a", false),
            ("\\*", "*", true),
            ("*/*", "a/b/c", true),
        ];
        for (pattern, name, expected) in cases {
            assert_eq!(matches(pattern.as_bytes(), name.as_bytes()), expected, "{pattern} {name}");
        }
        assert!(!matches(("a*".repeat(100) + "b").as_bytes(), &[b'a'; 1_000]));
    }
}
