//! Copies the write-ahead log into the database in the background.
//!
//! Each claim changes a page at a random place. Left to itself, SQLite stops the writer every
//! thousand pages to write those out and sync them, which takes a third of the writer's time. Here
//! they go out beside the writer, and in larger runs, in which many are neighbours.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::connection::{Failure, SqlResult};
use super::file;
use crate::background::{Background, Pulse};

const EVERY: Duration = Duration::from_secs(2);
const EVERY_ROWS: usize = 100_000;
/// The writer adds to the log during each round, but less each time.
const ROUNDS: usize = 4;
/// Few enough to copy while the writer waits.
const LAST_PAGES: i64 = 2_000;
/// How long the writer may wait for readers to leave the log, so that it can start afresh.
const WAIT_FOR_READERS: Duration = Duration::from_millis(20);

pub(super) struct Checkpointer {
    progress: Arc<Progress>,
    thread: Background,
}

#[derive(Default)]
struct Progress {
    rows_written: AtomicUsize,
    /// The kernel may have dropped the pages, and only the log has them. So no write may start the log
    /// afresh: the next start copies all of it again.
    has_failed_to_sync: AtomicBool,
}

impl Checkpointer {
    pub fn start(connection: Connection, writer: Arc<Mutex<Connection>>) -> SqlResult<Self> {
        connection.busy_timeout(WAIT_FOR_READERS)?;
        let progress = Arc::new(Progress::default());
        let shared = progress.clone();
        let thread = Background::spawn("checkpoint", move |pulse: &Pulse| {
            while pulse.wait(EVERY) {
                if shared.rows_written.swap(0, Relaxed) == 0 {
                    continue;
                }
                if let Err(failure) = checkpoint(&connection, &writer) {
                    tracing::warn!("cannot empty SQLite's write-ahead log: {failure}");
                    shared
                        .has_failed_to_sync
                        .fetch_or(matches!(failure, Failure::SyncFailed), Relaxed);
                }
            }
        })?;
        Ok(Self { progress, thread })
    }

    /// Counts rows that are about to be written, unless they must not be.
    pub fn admit(&self, rows: usize) -> SqlResult<()> {
        if self.progress.has_failed_to_sync.load(Relaxed) {
            return Err(Failure::SyncFailed);
        }
        let before = self.progress.rows_written.fetch_add(rows, Relaxed);
        if before < EVERY_ROWS && before + rows >= EVERY_ROWS {
            self.thread.wake();
        }
        Ok(())
    }
}

fn checkpoint(connection: &Connection, writer: &Mutex<Connection>) -> SqlResult<()> {
    let pages_left = |mode: &str| -> SqlResult<i64> {
        let sql = format!("PRAGMA wal_checkpoint({mode})");
        Ok(connection
            .query_row(&sql, [], |row| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?))?)
    };
    for _ in 0..ROUNDS {
        pages_left("PASSIVE")?;
        // SQLite syncs only after a round that reaches the log's end, and would leave it all to the last.
        file::sync(connection)?;
        if pages_left("NOOP")? <= LAST_PAGES {
            break;
        }
    }
    let _writer_waits = writer.lock();
    pages_left("RESTART").map(drop)
}
