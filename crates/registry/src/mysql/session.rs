//! A connection to a primary, with settings that can be relied on.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use mysql::prelude::{FromRow, Queryable};
use mysql::{Conn, DriverError, OptsBuilder, Row};

use super::failure::{Failure, SqlResult};
use super::url::Server;

/// How long a server may be silent. A read is tried on two connections, so a check waits twice that.
pub(super) const SILENCE: Duration = Duration::from_millis(4500);

pub(super) struct Session {
    connection: Conn,
    pub is_mariadb: bool,
    /// Whether the catalogue is yet to be read through it. It may lead to another server than the last.
    pub is_new: bool,
}

impl Session {
    pub fn open(server: &Server, silence: Duration) -> SqlResult<Self> {
        let options = OptsBuilder::from_opts(server.options.clone())
            .tcp_connect_timeout(Some(SILENCE))
            .read_timeout(Some(silence))
            .write_timeout(Some(silence));
        let mut connection = match Conn::new(options.clone()) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if server.allows_plain => {
                Conn::new(options.ssl_opts(None))?
            }
            connection => connection?,
        };
        let version: String = one(connection.query_first("SELECT VERSION()")?)?;
        let is_mariadb = version.contains("MariaDB");
        if ["TiDB", "Vitess", "OceanBase"].iter().any(|other| version.contains(other)) {
            return Err(Failure::Setup(format!(
                "the server is {version}; bloomgate follows only MySQL and MariaDB"
            )));
        }
        // MariaDB's greeting gives a false version, for the sake of old clients.
        let numbers: Vec<u32> = version.split(['.', '-']).map_while(|n| n.parse().ok()).collect();
        if numbers[..] < if is_mariadb { [10, 6, 0] } else { [8, 0, 13] }[..] {
            return Err(Failure::Setup(format!(
                "the server is version {version}; bloomgate needs MySQL 8.0.13 or MariaDB 10.6"
            )));
        }
        let particular = if is_mariadb {
            "max_statement_time = 0, in_predicate_conversion_threshold = 0, \
             optimizer_switch = 'subquery_cache=off'"
        } else {
            "max_execution_time = 0, information_schema_stats_expiry = 0"
        };
        // No default of the server's may cut a result short. READ COMMITTED takes no gap locks, which
        // would stop the application's triggers. wait_timeout frees the locks of a replica that vanished.
        connection.query_drop(format!(
            "SET NAMES utf8mb4, autocommit = 1, completion_type = 0, sql_safe_updates = 0, \
             sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_quote_show_create = 1, \
             sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', wait_timeout = 60, \
             lock_wait_timeout = 3, innodb_lock_wait_timeout = 3, {particular}"
        ))?;
        connection.query_drop("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")?;
        let mut session = Self { connection, is_mariadb, is_new: true };
        session.refuse_read_only()?;
        if !server.is_primary {
            session.refuse_replicating()?;
        }
        Ok(session)
    }

    pub fn refuse_read_only(&mut self) -> SqlResult<()> {
        let switches: (String, String) = self.row("SELECT @@read_only, @@innodb_read_only")?;
        match switches {
            (server, engine) if [&server, &engine].iter().all(|on| *on == "0" || *on == "OFF") => {
                Ok(())
            }
            _ => Err(Failure::Standby("a read-only replica")),
        }
    }

    /// A replica is writable unless someone has said otherwise. Only some accounts may ask.
    fn refuse_replicating(&mut self) -> SqlResult<()> {
        let status = match (self.is_mariadb, self.server_version()) {
            (true, _) => "SHOW ALL SLAVES STATUS",
            (false, version) if version < (8, 0, 22) => "SHOW SLAVE STATUS",
            (false, _) => "SHOW REPLICA STATUS",
        };
        let channels: Vec<Row> = match self.query(status).map_err(Failure::from) {
            Err(failure) if failure.is_denied() => Vec::new(),
            channels => channels?,
        };
        let applies = |channel: &Row| {
            let state = |name| channel.get_opt::<String, _>(name)?.ok();
            state("Replica_SQL_Running").or_else(|| state("Slave_SQL_Running")).as_deref()
                == Some("Yes")
        };
        if channels.iter().any(applies) {
            return Err(Failure::Standby(
                "replicating from another (if all writes come here, add primary=true to the URL)",
            ));
        }
        Ok(())
    }

    /// The rows of a query. One of another shape is an error, where the driver's own calls panic.
    pub fn rows<T: FromRow>(&mut self, sql: &str) -> SqlResult<Vec<T>> {
        self.query_iter(sql)?.map(|row| typed(row?)).collect()
    }

    /// The same, for a statement that is prepared once.
    pub fn prepared_rows<T: FromRow>(
        &mut self,
        sql: &str,
        parameters: impl Into<mysql::Params>,
    ) -> SqlResult<Vec<T>> {
        self.exec_iter(sql, parameters)?.map(|row| typed(row?)).collect()
    }

    pub fn run(&mut self, sql: &str) -> SqlResult<()> {
        Ok(self.query_drop(sql)?)
    }

    pub fn row<T: FromRow>(&mut self, sql: &str) -> SqlResult<T> {
        one(self.rows(sql)?.pop())
    }

    /// Does `work` in one transaction. After an error, the caller rolls back or closes the connection.
    pub fn transact<T>(&mut self, work: impl FnOnce(&mut Self) -> SqlResult<T>) -> SqlResult<T> {
        self.query_drop("START TRANSACTION")?;
        let done = work(self)?;
        self.query_drop("COMMIT")?;
        Ok(done)
    }
}

pub(super) fn typed<T: FromRow>(row: Row) -> SqlResult<T> {
    one(mysql::from_row_opt(row).ok())
}

pub(super) fn one<T>(answer: Option<T>) -> SqlResult<T> {
    answer.ok_or_else(|| Failure::Unavailable("the server's answer is not as expected".into()))
}

impl Deref for Session {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.connection
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.connection
    }
}
