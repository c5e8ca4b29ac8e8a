//! `username` beside the UsernameCaseMapped cases of the Python package precis_i18n.

use std::{fs, io::Write};

use bloomgate_keys::{Rejection, Rule};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::key;

const GOLDEN: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../../shared/data/public/usernames/precis-golden.json"
);

/// Every case where we differ from RFC 8265, with our key, apart from names of over 64 characters.
const DIFFERENCES: &[(&str, Option<&str>)] = &[
    // White space around a name is trimmed.
    ("\tA", Some("a")),
    ("A\t", Some("a")),
    ("\nA", Some("a")),
    ("A\n", Some("a")),
    ("\rA", Some("a")),
    ("A\r", Some("a")),
    (" Juliet", Some("juliet")),
    ("Juliet ", Some("juliet")),
    // A name that only looks like an ASCII name is that name.
    ("\u{3A3}", Some("o")),
    ("\u{3C3}", Some("o")),
    ("\u{3BF}", Some("o")),
    ("\u{43E}", Some("o")),
    // Scripts do not mix.
    ("\u{39A}evin", None),
    ("\u{B47}\u{300}\u{B3E}\u{323}", None),
    // Joiners are invisible, even where RFC 5892 allows them.
    ("\u{10D00}\u{200C}\u{88E}", None),
    ("\u{10D00}\u{7FD}\u{200C}\u{7FD}\u{88E}", None),
    ("\u{886}\u{200C}\u{886}", None),
];

#[derive(Deserialize)]
struct Case<'a> {
    profile: &'a str,
    #[serde(borrow)]
    input: &'a RawValue,
    #[serde(borrow)]
    output: &'a RawValue,
}

#[test]
fn differs_from_the_rfc_only_on_purpose() {
    let Ok(golden) = fs::read_to_string(GOLDEN) else {
        writeln!(std::io::stderr(), "skipped: {GOLDEN} is missing").unwrap();
        return;
    };
    let mut cases: Vec<Case> = serde_json::from_str(&golden).unwrap();
    cases.retain(|case| case.profile == "UsernameCaseMapped");
    assert_eq!(cases.len(), 325);

    let mut unused = DIFFERENCES.to_vec();
    for case in cases {
        let theirs: Option<String> = serde_json::from_str(case.output.get()).unwrap();
        // Lone surrogates cannot be written in UTF-8.
        let Ok(input) = serde_json::from_str::<String>(case.input.get()) else {
            assert_eq!(theirs, None);
            continue;
        };
        if theirs.as_ref().is_some_and(|name| name.chars().count() > 64) {
            assert_eq!(key(Rule::Username, &input), Err(Rejection::TooLong(64)));
            continue;
        }
        let ours = key(Rule::Username, &input).ok();
        if ours != theirs {
            let difference = (input.as_str(), ours.as_deref());
            assert!(DIFFERENCES.contains(&difference), "{difference:?}, not {theirs:?}");
            unused.retain(|listed| *listed != difference);
        }
    }
    assert_eq!(unused, [], "these no longer differ");
}
