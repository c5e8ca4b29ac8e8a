//! Keys are stored for ever: they must be their own keys, and the same in every build.
//!
//! A digest that changes means that some spelling has another key or verdict. Do not update it
//! without reading "Stability" in docs/key-rules.md.

use bloomgate_keys::Rule;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// Digests the keys of the spellings, checking that each is its own key.
#[track_caller]
fn assert_stable(
    rule: Rule,
    spellings: impl Iterator<Item = String>,
    accepted: usize,
    digest: u64,
) {
    let mut keys = Xxh3::new();
    let mut count = 0;
    for (index, spelling) in (0u64..).zip(spellings) {
        let Ok(key) = rule.key(spelling.as_bytes()) else { continue };
        assert_eq!(rule.key(&key).as_ref(), Ok(&key), "{rule} is not idempotent on {spelling:?}");
        keys.update(&index.to_le_bytes());
        keys.update(&key);
        count += 1;
    }
    assert_eq!((count, keys.digest()), (accepted, digest), "{rule} has changed");
}

fn every_character_between(before: &str, after: &str) -> impl Iterator<Item = String> {
    ('\0'..=char::MAX).map(move |character| format!("{before}{character}{after}"))
}

/// Drawn with a hash, because a random number library may change its sequence.
fn random_strings(before: &str, after: &str) -> impl Iterator<Item = String> {
    const FAMILIES: &[&str] = &[
        "aAeEiIlLsSzZ019._-+' \t",
        "aeiİıßẞǰÅK\u{301}\u{307}\u{308}\u{30C}\u{323}\u{327}\u{344}·l",
        "가각홍힣ㅋㅏ\u{1100}\u{1112}\u{1161}\u{11A8}\u{FFA1}\u{FFC2}\u{3164}\u{115F}k",
        "Ａａ１－＠．ｶﾊﾞﾟ・\u{3000}\u{3099}か山〇",
        "асеАСЕтМіІӀёй\u{306}\u{308}1_",
        "ΣσςΟοΝνΑᾳᾼΐϴ\u{345}\u{301}\u{375}.",
        "ᴮᴵᴳᴿᴰﬁ²\u{200B}\u{200D}\u{AD}\u{2000}\u{85}😀ᏚꭲꓮǅⅣ",
        "אב\u{5F3}اه١۱1\u{64B}\u{653}-",
        "/\\.:|?#@%2eC[] ^\0",
        "0123456789０-– ",
    ];
    let families: Vec<Vec<char>> = FAMILIES.iter().map(|family| family.chars().collect()).collect();
    let mut draws = 0u64;
    let mut below = move |limit: usize| {
        draws += 1;
        (xxh3_64(&draws.to_le_bytes()) % limit as u64) as usize
    };
    (0..40_000).map(move |_| {
        let mut family = &families[below(families.len())];
        let mut spelling = before.to_owned();
        for _ in 0..=below(8) {
            if below(8) == 0 {
                family = &families[below(families.len())];
            }
            spelling.push(family[below(family.len())]);
        }
        spelling + after
    })
}

#[test]
fn exact() {
    assert_stable(Rule::Exact, every_character_between("", ""), 1_112_064, 0xa32c07481aaa0e4a);
}

#[test]
fn text() {
    assert_stable(Rule::Text, every_character_between("", ""), 1_112_064, 0xf920596a3ac9c1be);
    // This shows a character that becomes a combining mark.
    assert_stable(
        Rule::Text,
        every_character_between("a\u{345}", "\u{334}"),
        1_112_064,
        0x5351851905771300,
    );
    assert_stable(Rule::Text, random_strings("", ""), 40_000, 0xa8fe76244f09c248);
}

#[test]
fn username() {
    assert_stable(Rule::Username, every_character_between("", ""), 158_555, 0x83890ce61d1294f0);
    // These show a character's script and direction.
    assert_stable(Rule::Username, every_character_between("a", ""), 116_813, 0x688f4272d4d70258);
    assert_stable(Rule::Username, every_character_between("א", ""), 494, 0xfd96159266de6ff5);
    assert_stable(Rule::Username, random_strings("", ""), 20_152, 0x9d6d8917f2b0af3b);
}

#[test]
fn email() {
    assert_stable(Rule::Email, every_character_between("", "@a.kr"), 158_576, 0xc8f5b1f51366e50d);
    assert_stable(Rule::Email, every_character_between("a@", ".kr"), 169_593, 0x48f537ef104ae4d6);
    assert_stable(Rule::Email, random_strings("", "@a.kr"), 22_364, 0x065e3ead83be240a);
    assert_stable(Rule::Email, random_strings("a@", ".kr"), 18_885, 0xacff0d027a597877);
}

#[test]
fn numbers() {
    assert_stable(Rule::Digits, every_character_between("1", ""), 56, 0xa01eac8b421102b2);
    assert_stable(Rule::Digits, random_strings("", ""), 2_964, 0x5705c25104585b8c);
    assert_stable(
        Rule::KrBusinessNumber,
        every_character_between("124810099", ""),
        2,
        0x9a661e494b1d459e,
    );
    assert_stable(Rule::KrBusinessNumber, random_strings("124810", ""), 52, 0xe0834e37d54c0cd9);
}

#[test]
fn url() {
    assert_stable(Rule::Url, every_character_between("http://", "/"), 169_821, 0x77e9727200122f52);
    assert_stable(
        Rule::Url,
        every_character_between("http://a/", ""),
        1_112_064,
        0x1d58473ca4269ecb,
    );
    let starts = ["http://", "https://a.kr/", "http://a/?", "file:", "file://a/", "x:", "x://a/"];
    assert_stable(
        Rule::Url,
        starts.iter().flat_map(|start| random_strings(start, "")),
        264_271,
        0xf8ffb461b3e308fe,
    );
}
