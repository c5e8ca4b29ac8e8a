//! Copies the write-ahead log into the database in the background.
//!
//! Each claim changes a page at a random place. Left to itself, SQLite stops the writer every
//! thousand pages to write those out and sync them, which takes a third of the writer's time. Here
//! they go out beside the writer, and in larger runs, in which many are neighbours.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::background::{Background, Pulse};
use crate::sqlite::connection::SqlResult;
use crate::sqlite::vfs;

const EVERY: Duration = Duration::from_secs(2);
const EVERY_ROWS: usize = 100_000;
/// The writer adds to the log during each round, but less each time.
const ROUNDS: usize = 4;
/// Few enough to copy while the writer waits.
const LAST_PAGES: i64 = 2_000;
/// How long the writer may wait for readers to leave the log, so that it can start afresh.
const WAIT_FOR_READERS: Duration = Duration::from_millis(20);

pub(super) struct Checkpointer {
    rows_written: Arc<AtomicUsize>,
    thread: Background,
}

impl Checkpointer {
    pub fn start(connection: Connection, writer: Arc<Mutex<Connection>>) -> SqlResult<Self> {
        connection.busy_timeout(WAIT_FOR_READERS)?;
        let rows_written = Arc::new(AtomicUsize::new(0));
        let unsaved = rows_written.clone();
        let thread = Background::spawn("checkpoint", move |pulse: &Pulse| {
            while pulse.wait(EVERY) {
                // After a failure the pages are still in the log, and the next write tries again.
                if unsaved.swap(0, Relaxed) > 0
                    && let Err(failure) = checkpoint(&connection, &writer)
                {
                    tracing::warn!("cannot empty SQLite's write-ahead log: {failure}");
                }
            }
        })?;
        Ok(Self { rows_written, thread })
    }

    pub fn count_written(&self, rows: usize) {
        let before = self.rows_written.fetch_add(rows, Relaxed);
        if before < EVERY_ROWS && before + rows >= EVERY_ROWS {
            self.thread.wake();
        }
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
        if !vfs::sync(connection) {
            // The kernel may have dropped pages that SQLite takes for copied. Reading on could be wrong,
            // and closing would delete the log. After a crash, SQLite copies all of the log again.
            tracing::error!(
                "the disk failed to store a write; stopping at once, so that the next start can recover it"
            );
            std::process::exit(2);
        }
        if pages_left("NOOP")? <= LAST_PAGES {
            break;
        }
    }
    let _writer_waits = writer.lock();
    pages_left("RESTART").map(drop)
}
