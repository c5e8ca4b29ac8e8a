//! Lists of reserved names.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bloomgate_files::{Batch, Plan};
use bloomgate_keys::Rule;
use tracing::warn;

/// The keys of all the names. A comment starts with `#`, at the start of a line or after white space.
pub fn keys(lists: &[PathBuf], rule: Rule) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    let mut read = |batch: &Batch, ()| {
        for row in 0..batch.len() {
            let place = || format!("{}, line {}", batch.file(), batch.line(row));
            let line = str::from_utf8(batch.key(row))
                .ok()
                .with_context(|| format!("{}: save the file as UTF-8", place()))?;
            let starts_comment = |&(at, _): &(usize, &str)| {
                line[..at].chars().next_back().is_none_or(char::is_whitespace)
            };
            let name = line
                [..line.match_indices('#').find(starts_comment).map_or(line.len(), |(at, _)| at)]
                .trim();
            match rule.key(name.as_bytes()) {
                _ if name.is_empty() => {}
                Ok(key) => keys.push(key.into_owned()),
                Err(rejection) => {
                    warn!("{}: this is no valid ID, so it reserves nothing: {rejection}", place())
                }
            }
        }
        anyhow::Ok(())
    };
    for list in lists {
        Plan::new([list], Rule::Exact).scan(|_| Ok(()), &mut read)?;
    }
    Ok(keys)
}
