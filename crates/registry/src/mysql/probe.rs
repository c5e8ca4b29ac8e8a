//! Asks the UNIQUE indexes about values.

use bloomgate_filter::KeyBuffer;
use mysql::prelude::Queryable;

use super::failure::SqlResult;
use super::kind::{Kind, with_time_first};
use super::session::{Session, one};
use super::shape::Deciding;
use super::sql::{self, Objects};
use crate::database::Presence;

/// Well within any server's `max_allowed_packet`.
pub(super) const STATEMENT_BYTES: usize = 512 << 10;
const UNFIT: u8 = 2;

/// A part of an index.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Term {
    /// SQL for what a row has there.
    pub stored: String,
    /// SQL for what a new row would have there. The only column that it names is the registry's.
    pub given: String,
    pub prefix: Option<u64>,
}

impl Term {
    pub fn reads(&self, column: &str) -> bool {
        sql::names(&self.given).any(|name| name == column)
    }

    fn given(&self, value: &str) -> String {
        sql::substitute(&self.given, |_| Some(value.into()))
    }

    /// The condition that a row has the same as a new one with `value`.
    pub fn matches(&self, value: &str) -> String {
        let (stored, given) = (&self.stored, self.given(value));
        match self.prefix {
            Some(length) => format!("LEFT({stored}, {length}) = LEFT({given}, {length})"),
            None => format!("({stored}) = ({given})"),
        }
    }
}

pub(super) struct Probe {
    kind: Kind,
    table: String,
    /// Gives 0, 1 or [`UNFIT`] for each value in a JSON list of hexadecimal strings.
    query: String,
    unfit: Box<str>,
    /// The quoted names and the parts of indexes on prefixes. No condition both means what they do and
    /// uses them, so they are read directly.
    handled: Vec<(String, Vec<Term>)>,
}

impl Probe {
    pub fn new(
        objects: &Objects,
        column: &str,
        kind: &Kind,
        indexes: &[Deciding],
        is_partitioned: bool,
    ) -> Self {
        let table = objects.table.clone();
        let (handled, queried): (Vec<_>, Vec<_>) = indexes.iter().partition(|index| {
            let is_cut = index.terms.iter().any(|term| term.prefix.is_some() && term.reads(column));
            let is_plain = index
                .terms
                .iter()
                .all(|term| term.stored.starts_with('`') && term.stored.ends_with('`'));
            is_cut && is_plain && index.is_ordered && !is_partitioned
        });
        let bytes = "UNHEX(bloomgate_asked.digits)";
        let value = kind.admitted(bytes);
        // A scalar subquery is never turned into a join, which might read the whole table.
        let asks = queried.iter().map(|index| {
            let terms: Vec<_> = index.terms.iter().map(|term| term.matches(&value)).collect();
            format!("(SELECT 1 FROM {table} WHERE {} LIMIT 1), ", terms.join(" AND "))
        });
        let found = format!("COALESCE({}0)", asks.collect::<String>());
        let (verdict, unfit) = match kind.fits(bytes) {
            Some((fits, reason)) => (format!("IF({fits}, {found}, {UNFIT})"), reason.into()),
            None => (found, Box::default()),
        };
        let query = format!(
            "SELECT bloomgate_asked.place, {verdict} FROM JSON_TABLE(?, '$[*]' COLUMNS (\
             place FOR ORDINALITY, digits MEDIUMTEXT CHARACTER SET ascii PATH '$')) AS bloomgate_asked"
        );
        let handled =
            handled.iter().map(|index| (sql::quote(&index.name), index.terms.clone())).collect();
        Self { kind: kind.clone(), table, query, unfit, handled }
    }

    pub fn look_up(&self, session: &mut Session, values: &KeyBuffer) -> SqlResult<Vec<Presence>> {
        let mut found = vec![Presence::Absent; values.len()];
        let (mut places, mut asked) = (Vec::new(), KeyBuffer::new());
        for (place, value) in values.iter().enumerate() {
            match self.kind.admit(value) {
                Err(reason) => found[place] = Presence::Unfit(reason.into()),
                Ok(admitted) => {
                    if self.kind.holds_packed_uuids() && value.len() > admitted.len() {
                        places.push(place);
                        asked.push(&with_time_first(&admitted));
                    }
                    places.push(place);
                    asked.push(&admitted);
                }
            }
            let is_full = 2 * asked.byte_len() + 3 * asked.len() >= STATEMENT_BYTES;
            if !asked.is_empty() && (is_full || place + 1 == values.len()) {
                for (place, verdict) in places.drain(..).zip(self.ask(session, &asked)?) {
                    match verdict {
                        0 => {}
                        UNFIT => found[place] = Presence::Unfit(self.unfit.clone()),
                        _ => found[place] = Presence::Present,
                    }
                }
                asked.clear();
            }
        }
        Ok(found)
    }

    fn ask(&self, session: &mut Session, values: &KeyBuffer) -> SqlResult<Vec<u8>> {
        let mut list = String::from("[");
        for value in values.iter() {
            list.push_str(if list.len() == 1 { "\"" } else { ",\"" });
            sql::push_hex(&mut list, value);
            list.push('"');
        }
        let mut rows: Vec<(u64, u8)> = session.prepared_rows(&self.query, (list + "]",))?;
        rows.sort_unstable();
        let verdicts = rows.into_iter().map(|(_, verdict)| verdict).collect::<Vec<_>>();
        let mut verdicts = one(Some(verdicts).filter(|verdicts| verdicts.len() == values.len()))?;
        if !self.handled.is_empty() {
            self.read_prefixes(session, values, &mut verdicts)?;
        }
        Ok(verdicts)
    }

    /// After an error the connection is closed, and the handler with it.
    fn read_prefixes(
        &self,
        session: &mut Session,
        values: &KeyBuffer,
        verdicts: &mut [u8],
    ) -> SqlResult<()> {
        session.run(&format!("HANDLER {} OPEN AS followed", self.table))?;
        for (index, terms) in &self.handled {
            let open: Vec<_> = (0..values.len()).filter(|&place| verdicts[place] == 0).collect();
            for places in open.chunks(256) {
                let read = |&place: &usize| {
                    let value = self.kind.admitted(&sql::bytes(values.get(place)));
                    let key: Vec<_> = terms.iter().map(|term| term.given(&value)).collect();
                    format!("HANDLER followed READ {index} = ({})", key.join(", "))
                };
                let mut results =
                    session.query_iter(places.iter().map(read).collect::<Vec<_>>().join(";"))?;
                for &place in places {
                    verdicts[place] = one(results.iter())?.next().transpose()?.is_some().into();
                }
            }
        }
        session.run("HANDLER followed CLOSE")
    }
}
