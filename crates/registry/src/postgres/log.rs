//! Reading and pruning the change log.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bloomgate_filter::KeyBuffer;

use super::connection::{Connection, Pace};
use super::cursor::Place;
use super::failure::{Failure, SqlResult};
use super::install::Objects;
use super::shape::Shape;
use super::value::{Parameter, Row, TIMESTAMPTZ, XID8};
use crate::Error;
use crate::database::{Changes, Cursor, Poll};

/// The most rows that a poll reads of the new transactions, and of each that was open.
const PAGE_ROWS: usize = 20_000;
const RESTARTED: &str = "the database has been restarted, restored or attached anew";

pub(super) struct Log {
    schema: String,
    head: String,
    /// Whether the last poll found that no transaction had ended. The next then starts with a cheaper query.
    is_quiet: AtomicBool,
}

/// The state of the log, and the snapshot of the statement that read it.
struct Head {
    epoch: i64,
    pruned_to: i64,
    end: Place,
}

impl Head {
    fn read(row: &mut Row) -> SqlResult<Self> {
        let (pruned_to, epoch) = (row.number()?, row.number()?);
        Ok(Self { pruned_to, epoch, end: Place::of_snapshot(row.bytes()?)? })
    }
}

/// How many rows one part of a poll gave, and the transaction and time of the last.
#[derive(Default)]
struct Page {
    rows: usize,
    last: (i64, i64),
}

impl Log {
    pub fn new(Objects { schema, .. }: &Objects) -> Self {
        // A server that has been restarted may be running on an older copy of its files.
        let head = format!(
            "SELECT pruned_to, epoch, pg_current_snapshot() AS snapshot FROM {schema}.state
             WHERE server_started = pg_postmaster_start_time()"
        );
        Self { schema: schema.clone(), head, is_quiet: AtomicBool::new(false) }
    }

    fn head(&self, connection: &mut Connection) -> SqlResult<Option<Head>> {
        Ok(connection.all(Pace::Instant, &self.head, &[], Head::read)?.pop())
    }

    /// Says whether there is more to prune.
    pub fn prune(&self, connection: &mut Connection) -> SqlResult<bool> {
        connection
            .one(Pace::Quick, &format!("SELECT {}.prune()", self.schema), &[], |row| row.flag())
    }

    pub fn end(&self, connection: &mut Connection, shape: &Shape) -> SqlResult<Cursor> {
        for _ in 0..20 {
            // The first pruning after a restart begins a new epoch. Someone else may be at it.
            if let Some(head) = self.head(connection)? {
                return Ok(head.end.cursor(&shape.fingerprint, head.epoch));
            }
            if !self.prune(connection)? {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        Err(Failure::Caller(Error::Unavailable("an open transaction holds the log's state".into())))
    }

    pub fn poll(
        &self,
        connection: &mut Connection,
        shape: &Shape,
        cursor: &Cursor,
    ) -> SqlResult<Poll> {
        let Some((epoch, place)) = Place::of_cursor(cursor, &shape.fingerprint) else {
            return Ok(Poll::Lost("the table, or its column, indexes or trigger, has changed"));
        };
        let (added, cursor) = (KeyBuffer::new(), cursor.clone());
        let mut changes = Changes { added, repeats: 0, removed: 0, cursor, is_last: true };
        if self.is_quiet.load(Relaxed)
            && self.head(connection)?.is_some_and(|head| head.epoch == epoch && head.end == place)
        {
            return Ok(Poll::Changes(changes));
        }

        let (mut head, mut is_unreadable) = (None, false);
        let mut pages = BTreeMap::<i64, Page>::new();
        let parameters = [
            Parameter::number(XID8, place.next),
            Parameter::array(XID8, place.open.keys().map(|xid| xid.to_be_bytes())),
            Parameter::array(TIMESTAMPTZ, place.open.values().map(|since| since.to_be_bytes())),
        ];
        connection.each(Pace::Quick, &self.poll_sql(shape)?, &parameters, |row| {
            let (removes, key) = (row.nullable()?, row.nullable()?);
            let Some(removes) = removes.map(|flag| flag == [1]) else {
                head = Some(Head::read(row)?);
                return Ok(());
            };
            let (xid, at) = (row.number()?, row.number()?);
            let page = pages.entry(xid.min(place.next)).or_default();
            *page = Page { rows: page.rows + 1, last: page.last.max((xid, at)) };
            changes.removed += u64::from(removes);
            match key {
                Some(key) => changes.added.push(key),
                None => is_unreadable |= !removes,
            }
            Ok(())
        })?;

        let is_of_this_history = |head: &Head| head.epoch == epoch && head.end.next >= place.next;
        let Some(Head { pruned_to, mut end, .. }) = head.filter(is_of_this_history) else {
            return Ok(Poll::Lost(RESTARTED));
        };
        if pruned_to > place.oldest_unread() {
            return Ok(Poll::Lost("the change log has been pruned past the filter's place in it"));
        }
        if is_unreadable {
            return Ok(Poll::Lost("the trigger could not read the column"));
        }
        for Page { last: (xid, at), .. } in
            pages.into_values().filter(|page| page.rows == PAGE_ROWS)
        {
            if xid >= place.next {
                end.next = xid + 1;
                end.open.retain(|&open, _| open < xid);
            }
            end.open.insert(xid, at);
            changes.is_last = false;
        }
        self.is_quiet.store(end == place, Relaxed);
        changes.cursor = end.cursor(&shape.fingerprint, epoch);
        Ok(Poll::Changes(changes))
    }

    /// The rows of an open transaction are not touched, however many there are.
    fn poll_sql(&self, shape: &Shape) -> SqlResult<String> {
        let Self { schema, head, .. } = self;
        let (key, carrier) = (shape.keying()?.sql("value"), shape.kind.carrier());
        let rows = format!("SELECT removes, {key}, xid, at, NULL::pg_snapshot FROM {schema}.log");
        Ok(format!(
            "SELECT NULL::boolean, NULL::{carrier}, head.* FROM ({head}) head
             UNION ALL
             ({rows} WHERE xid >= $1 AND xid < pg_snapshot_xmax(pg_current_snapshot())
              ORDER BY xid, at LIMIT {PAGE_ROWS})
             UNION ALL
             SELECT page.* FROM unnest($2, $3) was_open (writer, since), LATERAL
             ({rows} WHERE pg_visible_in_snapshot(writer, pg_current_snapshot())
              AND xid = writer AND at >= since ORDER BY at LIMIT {PAGE_ROWS}) page"
        ))
    }
}
