//! Available IDs that are like the one that was wanted.

use bloomgate_keys::Rule;
use foldhash::HashSet;

use crate::{CheckOptions, Registry, Result};

/// Endings get a digit longer each round, so that even the most wanted name finds room.
const ROUNDS: std::ops::RangeInclusive<u32> = 2..=9;
/// No rule with a limit on length allows a longer stem.
const LONGEST_STEM: usize = 64;

impl Registry {
    /// Up to `count` different IDs, each valid and available. There are none for an ID that no ending
    /// can make valid. They are random, so that two people are seldom offered the same one.
    pub async fn suggest(&self, id: &str, count: usize) -> Result<Vec<String>> {
        let (stem, tail) = split(self.rule, id);
        let (mut suggestions, mut offered) = (Vec::new(), HashSet::default());
        for digits in ROUNDS {
            if stem.is_empty() || suggestions.len() >= count {
                break;
            }
            let candidates: Vec<String> = (0..count * 2)
                .map(|turn| candidate(self.rule, &stem, tail, digits, turn))
                .filter(|id| {
                    self.rule.key(id.as_bytes()).is_ok_and(|key| offered.insert(key.into_owned()))
                })
                .collect();
            let verdicts = self.check(&candidates, CheckOptions::default()).await?;
            let available =
                candidates.into_iter().zip(verdicts).filter(|(_, verdict)| verdict.is_available());
            suggestions.extend(available.map(|(candidate, _)| candidate));
        }
        suggestions.truncate(count);
        Ok(suggestions)
    }
}

/// The part that takes the ending, and what follows it.
fn split(rule: Rule, id: &str) -> (String, &str) {
    let id = id.trim();
    match rule {
        Rule::Username => (id.split_whitespace().collect::<Vec<_>>().join("_"), ""),
        Rule::Email => {
            let (stem, domain) = id.split_at(id.rfind('@').unwrap_or(0));
            (stem.into(), domain)
        }
        _ => (id.into(), ""),
    }
}

fn candidate(rule: Rule, stem: &str, tail: &str, digits: u32, turn: usize) -> String {
    let is_name = matches!(rule, Rule::Username | Rule::Email);
    let separator = if is_name && turn % 3 == 1 { "_" } else { "" };
    let ending = format!("{separator}{}", fastrand::u32(10u32.pow(digits - 1)..10u32.pow(digits)));
    let room = if is_name { LONGEST_STEM - ending.len() } else { usize::MAX };
    stem.chars().take(room).chain(ending.chars()).chain(tail.chars()).collect()
}
