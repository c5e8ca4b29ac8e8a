//! The key rules, through the public API.

mod examples;
mod precis;
mod stability;

use bloomgate_keys::{Rejection, Rule};

/// The key of a spelling, after checking that both calls agree and that the key is its own key.
fn key(rule: Rule, spelling: &str) -> Result<String, Rejection> {
    let key = rule.key(spelling.as_bytes());
    let mut appended = b"kept".to_vec();
    assert_eq!(rule.append_key(spelling.as_bytes(), &mut appended).err(), key.clone().err());
    assert_eq!(appended, [b"kept", key.as_deref().unwrap_or_default()].concat());
    let key = key?;
    assert!(rule.key(&key) == Ok(key.clone()), "{rule} is not idempotent on {spelling:?}");
    Ok(String::from_utf8(key.into_owned()).expect("the key of text is text"))
}
