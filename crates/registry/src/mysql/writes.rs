//! Claims and releases, a group to a transaction.
//!
//! The group's rows are locked and read, the writes are played on them in order, and the difference is
//! stored in a few statements. A key that has no row cannot be locked. If another replica takes one
//! meanwhile, the primary key refuses ours, and the group starts again.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::failure::{Failure, SqlResult, code};
use super::probe::STATEMENT_BYTES;
use super::session::Session;
use super::sql;
use crate::database::{Outcome, Write};

/// The longest key that is stored as it is.
pub(super) const LONGEST_KEY: usize = 1024;
/// Far more, and the optimiser would give up on the index.
const STATEMENT_ROWS: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(15);

struct Row {
    spelling: Option<Vec<u8>>,
    owner: Option<Vec<u8>>,
}

#[derive(Default)]
struct Slot {
    row: Option<Row>,
    was_stored: bool,
    has_changed: bool,
}

pub(super) fn apply(
    session: &mut Session,
    table: &str,
    writes: &[Write],
) -> SqlResult<Vec<Outcome>> {
    let started = Instant::now();
    loop {
        let outcomes = session.transact(|session| attempt(session, table, writes));
        let code = outcomes.as_ref().err().and_then(Failure::code);
        let has_lost_race =
            matches!(code, Some(code::DUPLICATE | code::DEADLOCK | code::LOCK_TIMEOUT));
        if !has_lost_race || started.elapsed() > PATIENCE {
            return outcomes;
        }
        session.run("ROLLBACK")?;
    }
}

/// An index cannot hold long keys, so they are cut, and their hash tells them apart.
pub(super) fn stored_key(key: &[u8]) -> Cow<'_, [u8]> {
    match key.split_at_checked(LONGEST_KEY) {
        Some((start, [_, ..])) => [start, &Sha256::digest(key)].concat().into(),
        _ => key.into(),
    }
}

fn key_of((Write::Claim { key, .. } | Write::Release { key, .. }): &Write) -> Cow<'_, [u8]> {
    stored_key(key)
}

fn attempt(session: &mut Session, table: &str, writes: &[Write]) -> SqlResult<Vec<Outcome>> {
    // In order, so that replicas take their locks in the same one.
    let mut slots: BTreeMap<_, _> =
        writes.iter().map(|write| (key_of(write), Slot::default())).collect();
    for keys in lists(slots.keys().map(|key| sql::bytes(key))) {
        let query = format!(
            "SELECT `key`, spelling, owner FROM {table} FORCE INDEX (PRIMARY) WHERE `key` IN ({keys}) FOR UPDATE"
        );
        for (key, spelling, owner) in session.rows::<(Vec<u8>, _, _)>(&query)? {
            if let Some(slot) = slots.get_mut(&key[..]) {
                (slot.row, slot.was_stored) = (Some(Row { spelling, owner }), true);
            }
        }
    }
    let play = |write| slots.entry(key_of(write)).or_default().play(write);
    let outcomes = writes.iter().map(play).collect();

    slots.retain(|_, slot| slot.has_changed);
    for keys in
        lists(slots.iter().filter(|(_, slot)| slot.was_stored).map(|(key, _)| sql::bytes(key)))
    {
        session.run(&format!(
            "DELETE {table} FROM {table} FORCE INDEX (PRIMARY) WHERE `key` IN ({keys})"
        ))?;
    }
    let or_null = |value: &Option<Vec<u8>>| value.as_deref().map_or("NULL".into(), sql::bytes);
    let rows = slots.iter().filter_map(|(key, slot)| {
        let Row { spelling, owner } = slot.row.as_ref()?;
        Some(format!("({},{},{})", sql::bytes(key), or_null(spelling), or_null(owner)))
    });
    for rows in lists(rows) {
        session.run(&format!("INSERT INTO {table} (`key`, spelling, owner) VALUES {rows}"))?;
    }
    Ok(outcomes)
}

impl Slot {
    fn play(&mut self, write: &Write) -> Outcome {
        let bytes = |owner: &Option<String>| owner.clone().map(String::into_bytes);
        self.row = match (write, &self.row) {
            (Write::Claim { spelling, owner, .. }, None) => {
                Some(Row { spelling: spelling.clone(), owner: bytes(owner) })
            }
            (Write::Release { .. }, None) => return Outcome::Missing,
            (Write::Release { owner, .. }, Some(row))
                if row.owner.is_none() || row.owner == bytes(owner) =>
            {
                None
            }
            (_, Some(Row { spelling, owner })) => {
                let owner = owner.as_deref().map(|owner| String::from_utf8_lossy(owner).into());
                return Outcome::Held { spelling: spelling.clone(), owner };
            }
        };
        self.has_changed = true;
        Outcome::Done
    }
}

/// Joins items with commas, into lists that each fit in a statement.
fn lists(items: impl Iterator<Item = String>) -> Vec<String> {
    let (mut lists, mut count) = (Vec::<String>::new(), 0);
    for item in items {
        match lists.last_mut().filter(|list| count < STATEMENT_ROWS && list.len() < STATEMENT_BYTES)
        {
            Some(list) => {
                list.extend([",", &item]);
                count += 1;
            }
            None => {
                lists.push(item);
                count = 1;
            }
        }
    }
    lists
}
