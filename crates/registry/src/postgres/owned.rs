//! A table that bloomgate created, which any number of replicas write to.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use bloomgate_keys::Rule;

use super::connection::{Connection, Pace};
use super::failure::{Failure, SqlResult};
use super::kind::{Kind, LONGEST_KEY, stored_key};
use super::table::{Role, Table};
use super::value::{BYTEA, Parameter, identifier};
use crate::database::{Outcome, OwnedTable, Write};
use crate::{Column, Error, Name, Result, record};

const FORMAT: i64 = 1;

struct Owned {
    name: Name,
    rule: Rule,
    /// Set once the registry has been found or made. One that goes missing later is not made again,
    /// since an empty one would call every ID available.
    is_new: OnceLock<bool>,
}

pub(crate) fn open(url: &str, name: &Name, rule: Rule) -> Result<Arc<dyn OwnedTable>> {
    let table = identifier(&format!("bloomgate_ids_{name}"));
    let column = Column { table, column: "key".into(), fixed: Vec::new() };
    let role = Owned { name: name.clone(), rule, is_new: OnceLock::new() };
    Ok(Arc::new(Table::new(role, url, name, column)?))
}

impl Role for Owned {
    const KIND: Option<Kind> = Some(Kind::Key);

    fn admit(table: &Table<Self>, connection: &mut Connection) -> SqlResult<()> {
        let Self { name, is_new, .. } = &table.role;
        let created = match (table.role.is_recorded(connection)?, is_new.get()) {
            (true, _) => false,
            (false, None) => table.alter(connection, |connection| table.make(connection))?,
            (false, Some(_)) => {
                return Err(Failure::Setup(format!(
                    "registry {name} is no longer in this database"
                )));
            }
        };
        is_new.get_or_init(|| created);
        Ok(())
    }

    fn mend_log(table: &Table<Self>, connection: &mut Connection) -> SqlResult<()> {
        let shape = table.shape(connection)?;
        table.alter(connection, |connection| {
            let installed = table.installed(connection)?;
            match installed.as_ref().map(|found| (found.logs(&table.objects, &shape), &found.table))
            {
                Some((true, _)) => Ok(()),
                Some((_, Some(other))) if other.qualified != shape.relation.name => {
                    Err(Failure::Setup(format!(
                        "another registry of this name follows {}; choose another name",
                        other.qualified
                    )))
                }
                _ => connection.script(&table.reinstall_sql(installed.as_ref(), &shape)),
            }
        })
    }
}

impl Owned {
    /// Whether the registry exists. One that this release must not touch is an error.
    fn is_recorded(&self, connection: &mut Connection) -> SqlResult<bool> {
        // Unlike to_regclass, this sees a table that was made while we waited for the advisory lock.
        let sql = "SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                   WHERE relname = 'bloomgate_registries' AND nspname = ANY (current_schemas(false)))";
        if !connection.one(Pace::Quick, sql, &[], |row| row.flag())? {
            return Ok(false);
        }
        let Self { name, rule, .. } = self;
        let sql = "SELECT rule, format FROM bloomgate_registries WHERE name = $1";
        let mut found =
            connection.all(Pace::Quick, sql, &[Parameter::text(name.as_str())], |row| {
                Ok((row.text()?, row.number()?))
            })?;
        let Some((stored, format)) = found.pop() else { return Ok(false) };
        record::verify(name, *rule, &stored, format, FORMAT).map_err(Failure::Setup).map(|()| true)
    }
}

impl Table<Owned> {
    /// Says whether it did, and not another replica. The first load adds the log.
    fn make(&self, connection: &mut Connection) -> SqlResult<bool> {
        if self.role.is_recorded(connection)? {
            return Ok(false);
        }
        let (Owned { name, rule, .. }, ids) = (&self.role, &self.column.table);
        connection.script(&format!(
            "CREATE TABLE IF NOT EXISTS bloomgate_registries (
                 name text PRIMARY KEY, rule text NOT NULL, format integer NOT NULL
             );
             INSERT INTO bloomgate_registries VALUES ('{name}', '{rule}', {FORMAT});
             CREATE TABLE {ids} (
                 key bytea PRIMARY KEY, spelling bytea, owner bytea, claimed_at timestamptz DEFAULT now()
             )"
        ))?;
        Ok(true)
    }

    /// Every replica takes its keys in the same order, so none can deadlock with another.
    fn apply(&self, connection: &mut Connection, writes: &[Write]) -> SqlResult<Vec<Outcome>> {
        let mut sorted: Vec<_> = writes.iter().enumerate().collect();
        sorted.sort_by_key(|(_, write)| fields(write).0);
        let mut outcomes: Vec<_> = writes.iter().map(|_| Outcome::Missing).collect();
        let are_claims = |(_, a): &(usize, &Write), (_, b): &(usize, &Write)| {
            matches!((a, b), (Write::Claim { .. }, Write::Claim { .. }))
        };
        for run in sorted.chunk_by(are_claims) {
            let mut is_done = vec![false; run.len()];
            self.attempt(connection, run, &mut is_done)?;
            let mut refused = Vec::new();
            for (&(place, write), is_done) in run.iter().zip(is_done) {
                outcomes[place] = match write {
                    _ if is_done => Outcome::Done,
                    // The row that was in the way may be gone before it is read.
                    Write::Claim { .. } => Outcome::Held { spelling: None, owner: None },
                    Write::Release { .. } => Outcome::Missing,
                };
                refused.extend((!is_done).then_some((place, write)));
            }
            if !refused.is_empty() {
                self.read_holders(connection, &refused, &mut outcomes)?;
            }
        }
        Ok(outcomes)
    }

    /// Tries some claims, or one release. Of the claims of one key, the first may win.
    fn attempt(
        &self,
        connection: &mut Connection,
        run: &[(usize, &Write)],
        is_done: &mut [bool],
    ) -> SqlResult<()> {
        let (ids, key) = (&self.column.table, stored_key("given"));
        let asked = format!(
            "WITH asked AS (
                 SELECT {key} AS key, owner, place,
                     coalesce(spelling, CASE WHEN length(given) > {LONGEST_KEY} THEN given END) AS spelling
                 FROM unnest($1, $2, $3) WITH ORDINALITY asked (given, spelling, owner, place))"
        );
        let sql = match run {
            [(_, Write::Release { .. })] => format!(
                "{asked} DELETE FROM {ids} WHERE key = (SELECT key FROM asked)
                 AND (owner IS NULL OR owner = (SELECT owner FROM asked)) RETURNING 1"
            ),
            _ => format!(
                "{asked}, added AS (
                     INSERT INTO {ids} (key, spelling, owner)
                     SELECT key, spelling, owner FROM asked ORDER BY place
                     ON CONFLICT (key) DO NOTHING RETURNING key)
                 SELECT min(place) FROM (SELECT key, place FROM asked UNION ALL SELECT key, NULL FROM added) a
                 GROUP BY key HAVING count(*) > count(place)"
            ),
        };
        let rows = || run.iter().map(|(_, write)| fields(write));
        let parameters = [
            Parameter::array(BYTEA, rows().map(|(key, _, _)| key)),
            Parameter::array_with_nulls(BYTEA, rows().map(|(_, spelling, _)| spelling)),
            Parameter::array_with_nulls(BYTEA, rows().map(|(_, _, owner)| owner)),
        ];
        connection.each(Pace::Write, &sql, &parameters, |row| {
            *is_done.get_mut(row.place()?).ok_or_else(Failure::garbled)? = true;
            Ok(())
        })
    }

    fn read_holders(
        &self,
        connection: &mut Connection,
        refused: &[(usize, &Write)],
        outcomes: &mut [Outcome],
    ) -> SqlResult<()> {
        let (ids, key) = (&self.column.table, stored_key("given"));
        let sql = format!(
            "SELECT place, spelling, owner FROM unnest($1) WITH ORDINALITY asked (given, place),
             LATERAL (SELECT spelling, owner FROM {ids} WHERE key = {key} OFFSET 0) holder"
        );
        let keys = Parameter::array(BYTEA, refused.iter().map(|(_, write)| fields(write).0));
        connection.each(Pace::Write, &sql, &[keys], |row| {
            let (place, _) = refused.get(row.place()?).ok_or_else(Failure::garbled)?;
            let spelling = row.nullable()?.map(Vec::from);
            outcomes[*place] = Outcome::Held { spelling, owner: row.optional_text()? };
            Ok(())
        })
    }
}

/// The key, the spelling and the owner.
fn fields(write: &Write) -> (&[u8], Option<&[u8]>, Option<&str>) {
    match write {
        Write::Claim { key, spelling, owner } => (key, spelling.as_deref(), owner.as_deref()),
        Write::Release { key, owner } => (key, None, owner.as_deref()),
    }
}

impl OwnedTable for Table<Owned> {
    fn create(&self) -> Result<bool> {
        self.server.read(|connection| self.shape(connection))?;
        Ok(self.role.is_new.get() == Some(&true))
    }

    /// It is tried again on a new connection only if it cannot have been committed.
    fn write(&self, writes: &[Write]) -> Result<Vec<Outcome>> {
        let is_committing = Cell::new(false);
        self.server.read(|connection| {
            if is_committing.get() {
                let problem =
                    format!("{}: the connection broke during a commit", self.server.location);
                return Err(Failure::Caller(Error::Unavailable(problem)));
            }
            self.shape(connection)?;
            connection.transact(|connection| {
                self.apply(connection, writes).inspect(|_| is_committing.set(true))
            })
        })
    }
}
