//! What SQL alone can vouch for as a rule's output.
//!
//! A row that another program stored under a mere spelling would be found by no check. A trigger
//! cannot apply the rule, so it lets through only values that are certain to be their own key.

use bloomgate_keys::Rule;

/// Lower-case Latin-1 letters, kana, Korean letters, ideographs and Hangul syllables.
const SETTLED_LETTERS: &str = "à-öø-ÿぁ-ゖァ-ヺーㄱ-ㅣ一-鿿가-힣";
/// More characters that neither decompose nor combine: Latin, Greek and Cyrillic letters,
/// punctuation, full-width forms and emoji.
const SETTLED_TEXT: &str = "\t-~¡-˿Α-ҁ‐-‧、-】！-～🌀-🫿";

/// An SQL condition that is true only where `NEW.key` is its own key, or has none.
pub(super) fn is_certainly_a_key(rule: Rule) -> String {
    let only = |value: &str, class: &str| format!("{value} NOT GLOB '*[^{class}]*'");
    let name = format!("!-@[-~{SETTLED_LETTERS}");
    let form = match rule {
        Rule::Exact => return "typeof(NEW.key) = 'text'".into(),
        Rule::Text => {
            let class = only("NEW.key", &format!("{SETTLED_TEXT}{SETTLED_LETTERS}"));
            format!("{class} AND NEW.key = trim(NEW.key, char(9, 10, 11, 12, 13, 32))")
        }
        Rule::Username => only("NEW.key", &name),
        Rule::Email => {
            let domain = only("substr(NEW.key, instr(NEW.key, '@') + 1)", "a-z0-9.-");
            format!("{} AND {domain} AND NEW.key NOT GLOB '*.'", only("NEW.key", &name))
        }
        Rule::Digits | Rule::KrBusinessNumber => only("NEW.key", "0-9"),
        Rule::Url => {
            let rest = "substr(NEW.key, instr(NEW.key, '//') + 2)";
            let host = format!("substr({rest}, 1, instr({rest}, '/') - 1)");
            format!(
                "(NEW.key GLOB 'http://*/*' OR NEW.key GLOB 'https://*/*') AND {} AND {} \
                 AND {host} GLOB '*[a-z]' AND {host} NOT GLOB '*0x*' \
                 AND NEW.key NOT GLOB '*/.*' AND NEW.key NOT GLOB '*/%2[eE]*'",
                only("NEW.key", "A-Za-z0-9/._~?=&%+,:;@-"),
                only(&host, "a-z0-9.-"),
            )
        }
    };
    // GLOB stops at a NUL.
    format!("typeof(NEW.key) = 'text' AND instr(CAST(NEW.key AS BLOB), x'00') = 0 AND {form}")
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;

    /// Checks each spelling that SQL vouches for against the rule, and counts the valid ones.
    fn vouched_for(rule: Rule, spellings: impl IntoIterator<Item = String>) -> usize {
        let connection = Connection::open_in_memory().unwrap();
        let query = format!("SELECT {} FROM (SELECT ?1 AS key) AS NEW", is_certainly_a_key(rule));
        let mut statement = connection.prepare(&query).unwrap();
        let is_valid = |spelling: &String| {
            let is_vouched_for = statement.query_row([spelling], |row| row.get(0)).unwrap();
            let key = if is_vouched_for { rule.key(spelling.as_bytes()).ok() } else { None };
            key.inspect(|key| assert_eq!(str::from_utf8(key), Ok(&**spelling), "{rule}")).is_some()
        };
        spellings.into_iter().filter(is_valid).count()
    }

    #[test]
    fn every_character_that_is_let_through_stays_as_it_is() {
        for (rule, before, after) in [
            (Rule::Text, "", ""),
            (Rule::Text, "a가", "か"),
            (Rule::Username, "", ""),
            (Rule::Username, "a", "1"),
            (Rule::Email, "a", "@example.kr"),
        ] {
            let spellings =
                ('\0'..='\u{1ffff}').map(|character| format!("{before}{character}{after}"));
            assert!(vouched_for(rule, spellings) > 30_000, "{rule}");
        }
    }

    #[test]
    fn random_spellings_that_are_let_through_are_their_own_keys() {
        let pieces = [
            "a", "b", "kr", "Z", "0", "1", "0x", "xn--", ".", ".", "..", "/", "/", "@", "-", " ",
            "\0", "\t", "#", "?", ":", ":443", "%2e", "%41", "\\", "'", "é", "É", "\u{301}", "가",
            "\u{11a8}", "ㅋ", "ａ", "с",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for (rule, start, middle) in [
            (Rule::Text, "", ""),
            (Rule::Username, "", ""),
            (Rule::Digits, "0", ""),
            (Rule::Email, "a", "@b.k"),
            (Rule::Url, "https://", "a/"),
            (Rule::Url, "http://", "/"),
        ] {
            let mut part = || {
                (0..random.usize(..4))
                    .map(|_| pieces[random.usize(..pieces.len())])
                    .collect::<String>()
            };
            let spellings = (0..30_000).map(|_| format!("{start}{}{middle}{}", part(), part()));
            assert!(vouched_for(rule, spellings) > 100, "{rule}");
        }
    }
}
