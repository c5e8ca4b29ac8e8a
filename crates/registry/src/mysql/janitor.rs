//! Stamps and prunes the change log.
//!
//! The application must never wait for this. So ids are read without locks, and rows are changed by
//! primary key under READ COMMITTED: only committed rows are locked, and no gaps. Replicas take turns
//! through the lock on the record, which no trigger touches.

use std::time::{Duration, Instant};

use mysql::prelude::Queryable;

use super::failure::{Failure, SqlResult};
use super::log::kind;
use super::session::Session;
use super::sql::Objects;

/// The most rows in a batch.
pub(super) const BATCH_ROWS: usize = 4096;
pub(super) const KEEP_SECONDS: u64 = 3600;

/// Microseconds since 1970.
pub(super) const NOW: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";

/// SQL for the batch number after `last`. It is unpredictable also when the clock has gone back.
fn batch_after(last: &str) -> String {
    format!("GREATEST({NOW}, {last} + 1 + CAST(RAND() * 1000 AS UNSIGNED))")
}

/// Locks the record and gives the next batch number, unless another janitor is at work.
fn take_turn(session: &mut Session, state: &str) -> SqlResult<Option<u64>> {
    let next = batch_after("batch");
    Ok(session
        .rows(&format!("SELECT {next} FROM {state} WHERE id = 1 FOR UPDATE SKIP LOCKED"))?
        .pop())
}

fn unstamped(session: &mut Session, log: &str, limit: usize) -> SqlResult<Vec<String>> {
    session.rows(&format!(
        "SELECT id FROM {log} FORCE INDEX (batch) WHERE batch IS NULL LIMIT {limit}"
    ))
}

/// Stamps one batch, and says whether that took in every committed row.
fn stamp(session: &mut Session, objects: &Objects) -> SqlResult<bool> {
    let Objects { log, state, .. } = objects;
    if unstamped(session, log, 1)?.is_empty() {
        return Ok(true);
    }
    session.transact(|session| {
        let Some(batch) = take_turn(session, state)? else {
            std::thread::sleep(Duration::from_millis(2));
            return Ok(false);
        };
        let ids = unstamped(session, log, BATCH_ROWS)?;
        if !ids.is_empty() {
            session.query_drop(format!(
                "UPDATE {log} FORCE INDEX (PRIMARY) SET batch = {batch} WHERE id IN ({})",
                ids.join(",")
            ))?;
            session.query_drop(format!("UPDATE {state} SET batch = {batch} WHERE id = 1"))?;
        }
        Ok(ids.len() < BATCH_ROWS)
    })
}

/// Stamps until every committed row is stamped, and says whether there was the time.
pub(super) fn stamp_all(
    session: &mut Session,
    objects: &Objects,
    time: Duration,
) -> SqlResult<bool> {
    let started = Instant::now();
    while !stamp(session, objects)? {
        if started.elapsed() > time {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The last batch.
pub(super) fn end(session: &mut Session, Objects { state, .. }: &Objects) -> SqlResult<u64> {
    let end = session.rows(&format!("SELECT batch FROM {state} WHERE id = 1"))?.pop();
    end.ok_or_else(|| Failure::Setup(format!("{state} is empty; run bloomgate attach")))
}

/// Deletes some of what is over an hour old, records how far, and says whether that was all.
pub(super) fn prune(session: &mut Session, objects: &Objects) -> SqlResult<bool> {
    let Objects { log, state, .. } = objects;
    let oldest = format!(
        "SELECT id, batch FROM {log} FORCE INDEX (batch) WHERE batch > 0 \
         AND batch < {NOW} - {KEEP_SECONDS}000000 ORDER BY batch LIMIT"
    );
    if session.rows::<(String, u64)>(&format!("{oldest} 1"))?.is_empty() {
        return Ok(true);
    }
    session.transact(|session| {
        if take_turn(session, state)?.is_none() {
            return Ok(true);
        }
        let rows: Vec<(String, u64)> = session.rows(&format!("{oldest} {BATCH_ROWS}"))?;
        // Part of the last batch may stay. No cursor that is still good reads it.
        let Some((_, last)) = rows.last() else { return Ok(true) };
        let ids: Vec<_> = rows.iter().map(|(id, _)| id.as_str()).collect();
        session.query_drop(format!(
            "DELETE {log} FROM {log} FORCE INDEX (PRIMARY) WHERE id IN ({})",
            ids.join(",")
        ))?;
        if *last == end(session, objects)? {
            // In an empty log, a trigger that looks for old rows would lock the gap that new ones go in.
            session.run(&format!("INSERT INTO {log} (kind) VALUES ({})", kind::FILLER))?;
        }
        session.query_drop(format!(
            "UPDATE {state} SET pruned = GREATEST(pruned, {last}) WHERE id = 1"
        ))?;
        Ok(rows.len() < BATCH_ROWS)
    })
}
