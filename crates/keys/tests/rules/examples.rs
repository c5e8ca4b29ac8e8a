//! What each rule joins, keeps apart and rejects.

use bloomgate_keys::Rejection::{self, *};
use bloomgate_keys::Rule;

use crate::key;

#[track_caller]
fn assert_key(rule: Rule, expected: &str, spellings: &[&str]) {
    for spelling in [&[expected], spellings].concat() {
        assert_eq!(key(rule, spelling).as_deref(), Ok(expected), "{spelling:?}");
    }
}

#[track_caller]
fn assert_own_keys(rule: Rule, spellings: &[&str]) {
    for spelling in spellings {
        assert_key(rule, spelling, &[]);
    }
}

#[track_caller]
fn assert_rejected(rule: Rule, cases: &[(&str, Rejection)]) {
    for (spelling, rejection) in cases {
        assert_eq!(key(rule, spelling), Err(*rejection), "{spelling:?}");
    }
}

const NFD_HONG: &str = "\u{1112}\u{1169}\u{11BC}";

#[test]
fn rules_are_known_by_name() {
    for rule in Rule::ALL {
        assert_eq!(rule.to_string().parse(), Ok(rule));
    }
    assert_eq!(
        "name".parse::<Rule>().unwrap_err().to_string(),
        "there is no rule called \"name\"; \
         the rules are exact, text, username, email, digits, kr-business-number, url"
    );
}

#[test]
fn only_exact_takes_bytes_that_are_not_text() {
    // CP949, a lone surrogate, and a syllable cut short.
    for bytes in [&b"\xC8\xAB\xB1\xE6"[..], b"\xED\xA0\x80", b"a\xEA\xB0"] {
        for rule in Rule::ALL {
            let expected = if rule == Rule::Exact { Ok(bytes.into()) } else { Err(NotText) };
            assert_eq!(rule.key(bytes), expected);
        }
    }
    assert_own_keys(Rule::Exact, &["", " Alice\n", NFD_HONG]);
}

#[test]
fn rules_know_whether_they_keep_trimmed_ascii() {
    let spelling: String = ['A'].into_iter().chain('\0'..='\x7F').chain(['z']).collect();
    for rule in Rule::ALL {
        assert_eq!(key(rule, &spelling).as_ref() == Ok(&spelling), rule.keeps_trimmed_ascii());
    }
}

#[test]
fn text_is_trimmed_and_composed() {
    assert_key(Rule::Text, "José", &["Jose\u{301}", " José\r\n", "\u{3000}José\u{A0}"]);
    assert_key(Rule::Text, "홍", &[NFD_HONG, "호\u{11BC}", "\u{B}홍"]);
    assert_key(Rule::Text, "", &[" \t"]);
    assert_own_keys(Rule::Text, &["Alice", "Ａ", "a  b", "😀", "ㅋㅋ"]);
}

#[test]
fn usernames_ignore_case_width_and_composition() {
    assert_key(Rule::Username, "alice", &["Alice", "ＡＬＩＣＥ", " alice\t", "\u{3000}ALICE"]);
    assert_key(Rule::Username, "josé", &["JOSÉ", "Jose\u{301}"]);
    assert_key(Rule::Username, "홍길동", &[&format!("{NFD_HONG}길동")]);
    assert_key(Rule::Username, "kim철수", &["Kim철수", "ＫＩＭ철수"]);
    assert_key(Rule::Username, "ㅋㅋ", &["\u{FFBB}\u{FFBB}"]);
    assert_key(Rule::Username, "ㄱㅏㅕㅛㅣ", &["\u{FFA1}\u{FFC2}\u{FFCA}\u{FFD2}\u{FFDC}"]);
    assert_key(Rule::Username, "ガk", &["ｶﾞK"]);
}

#[test]
fn a_name_that_only_looks_like_ascii_is_the_ascii_name() {
    assert_key(Rule::Username, "ace", &["асе", "АСЕ", "Асе"]);
    assert_key(Rule::Username, "ace_1", &["асе_1"]);
    assert_key(Rule::Username, "tom", &["ТОМ", "том", "ΤΟΜ"]);
    assert_key(Rule::Username, "nike", &["ΝΙΚΕ"]);
    assert_key(Rule::Username, "stpeter", &["ᏚᎢᏢᎬᎢᎬᏒ"]);
}

#[test]
fn other_names_stay_distinct() {
    let names = [
        "modern",
        "modem",
        "1",
        "l",
        "i",
        "0",
        "o",
        "jose",
        "josé",
        "ılık",
        "иван",
        "δήμος",
        "ㅇㅇ",
        "ㅣ",
        "〇",
        "סוס",
        "محمد",
        "राम",
        "김a金",
        "yamada山田たろう",
        "li李ㄌ",
        "a.b-c_d@e",
    ];
    assert_own_keys(Rule::Username, &names);
}

#[test]
fn bad_usernames_get_their_reason() {
    assert_rejected(
        Rule::Username,
        &[
            ("", Empty),
            (" \u{3000}", Empty),
            ("al ice", Space(' ')),
            ("홍\u{3000}길동", Space('\u{3000}')),
            ("al\tice", Invisible('\t')),
            ("alice\0", Invisible('\0')),
            ("alice\u{200B}", Invisible('\u{200B}')),
            ("\u{3164}", Invisible('\u{3164}')),
            ("홍\u{FFA0}", Invisible('\u{FFA0}')),
            ("alice😀", Emoji('😀')),
            ("1\u{20E3}", Disallowed('\u{20E3}')),
            ("ᴮᴵᴳᴮᴵᴿᴰ", Disallowed('ᴮ')),
            ("\u{110F}\u{110F}", Disallowed('\u{110F}')),
            ("a·b", Misplaced('·')),
            ("pаypal", MixedScripts('а')),
            ("철수たろう", MixedScripts('た')),
            ("иван철수", MixedScripts('철')),
            ("1סוס", MixedDirections),
        ],
    );
    assert_eq!(
        Invisible('\u{200B}').to_string(),
        "it must not contain control or invisible characters (found U+200B)"
    );
}

#[test]
fn a_username_has_at_most_64_characters_however_it_is_spelled() {
    for (character, spelling) in [("a", "A"), ("홍", "홍"), ("홍", NFD_HONG), ("é", "e\u{301}")]
    {
        assert_key(Rule::Username, &character.repeat(64), &[&spelling.repeat(64)]);
        assert_rejected(Rule::Username, &[(&spelling.repeat(65), TooLong(64))]);
    }
}

#[test]
fn addresses_ignore_case_and_the_form_of_the_domain() {
    assert_key(Rule::Email, "alice@example.com", &[" Alice@EXAMPLE.com ", "ａlice＠example．com"]);
    assert_key(
        Rule::Email,
        "홍@xn--bj0bj06e.kr",
        &["홍@한글.kr", &format!("{NFD_HONG}@XN--BJ0BJ06E.KR")],
    );
    assert_key(Rule::Email, "οδοσ@xn--bcher-kva.de", &["ΟΔΟΣ@BÜCHER.de", "οδος@bücher.de"]);
    assert_own_keys(Rule::Email, &["a.lice@gmail.com", "alice+a@gmail.com", "o'neil@a--b.ie"]);
}

#[test]
fn what_is_not_an_address_is_rejected() {
    let long_local = format!("{}@example.com", "a".repeat(65));
    let long_label = format!("a@{}.com", "a".repeat(64));
    for spelling in [
        "alice",
        "@b.com",
        "a@",
        "a@b@c.com",
        "a@gmail",
        "a@b..com",
        "a@b.com.",
        "a@-b.com",
        "a@b_c.com",
        ".a@b.com",
        "a.@b.com",
        "a..b@c.com",
        "a@1.2.3.4",
        "a@[::1]",
        "a@xn--a.com",
        "a@b.com, c",
        &long_local,
        &long_label,
    ] {
        assert!(matches!(key(Rule::Email, spelling), Err(NotAnAddress(_))), "{spelling}");
    }
    assert_rejected(
        Rule::Email,
        &[("", Empty), ("Al <a@b.com>", Space(' ')), ("mailto:a@b.com", Disallowed(':'))],
    );
}

#[test]
fn digits_lose_spaces_and_dashes_and_keep_zeros() {
    assert_key(
        Rule::Digits,
        "01012345678",
        &["010-1234-5678", "０１０１２３４５６７８", " 010 1234\u{A0}5678", "010–1234－5678"],
    );
    assert_rejected(
        Rule::Digits,
        &[
            ("1234.0", NotADigit('.')),
            ("+82", NotADigit('+')),
            ("1e9", NotADigit('e')),
            ("①", NotADigit('①')),
            ("", NoDigits),
            (" - ", NoDigits),
        ],
    );
}

#[test]
fn business_numbers_have_ten_digits_and_a_check_digit() {
    // Samsung Electronics, Naver and Kakao publish these.
    assert_key(Rule::KrBusinessNumber, "1248100998", &["124-81-00998", "１２４ 81 00998"]);
    assert_own_keys(Rule::KrBusinessNumber, &["2208162517", "1208147521"]);
    for last in [0, 1, 2, 3, 4, 5, 6, 7, 9] {
        assert_rejected(
            Rule::KrBusinessNumber,
            &[(&format!("124-81-0099{last}"), WrongCheckDigit)],
        );
    }
    assert_rejected(
        Rule::KrBusinessNumber,
        &[("124810099", NotTenDigits(9)), ("12481009980", NotTenDigits(11))],
    );
}

#[test]
fn urls_are_parsed_and_lose_their_fragment() {
    assert_key(
        Rule::Url,
        "https://example.com/",
        &["HTTPS://Example.COM", " https://example.com:443/a/..#top", r"https:\\example.com\"],
    );
    assert_key(Rule::Url, "http://xn--bj0bj06e.kr/%ED%99%8D", &["http://한글.kr/홍"]);
    assert_key(Rule::Url, "http://127.0.0.1/", &["http://0x7f.1/"]);
    assert_own_keys(Rule::Url, &["http://a.com/A?b=1&a=2", "http://a.com/a/", "mailto:a@b.com"]);
    for spelling in ["", "example.com/a", "http://", "http://a b/", "http://a:99999/"] {
        assert!(matches!(key(Rule::Url, spelling), Err(NotAUrl(_))), "{spelling}");
    }
}

#[test]
fn very_long_spellings_are_refused_or_handled() {
    let marks = format!("q{}", "\u{301}\u{323}".repeat(50_000));
    let sorted = format!("q{}{}", "\u{323}".repeat(50_000), "\u{301}".repeat(50_000));
    assert!(key(Rule::Text, &marks) == Ok(sorted));
    assert_eq!(key(Rule::Username, &marks), Err(TooLong(64)));
    assert_eq!(key(Rule::Email, &format!("a@{marks}.com")), Err(TooLong(254)));
    assert_eq!(
        key(Rule::Url, &format!("http://a.b/{}", "c".repeat(2 << 20))),
        Err(TooLong(2 << 20))
    );
}
