//! The application's connection. It uses each engine's usual driver, and nothing of bloomgate's.

use std::io::Write;

use mysql::prelude::Queryable;
use postgres::SimpleQueryMessage;
use rusqlite::types::ValueRef;

use super::PATIENCE;

pub enum Connection {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
    MySql(mysql::Conn),
}

impl Connection {
    pub fn open(url: &str) -> Result<Self, String> {
        let open = || {
            anyhow::Ok(if let Some(path) = url.strip_prefix("sqlite:") {
                let connection = rusqlite::Connection::open(path)?;
                connection.busy_timeout(PATIENCE)?;
                connection.pragma_update(None, "synchronous", "OFF")?;
                Self::Sqlite(connection)
            } else if url.starts_with("postgres") {
                Self::Postgres(postgres::Client::connect(url, postgres::NoTls)?.into())
            } else {
                let options = mysql::OptsBuilder::from_opts(mysql::Opts::from_url(url)?);
                let options = options.prefer_socket(false).init(vec!["SET NAMES utf8mb4"]);
                Self::MySql(mysql::Conn::new(options)?)
            })
        };
        open().map_err(|error| format!("{error:#}"))
    }

    /// Runs statements, with `;` between them.
    pub fn try_run(&mut self, sql: &str) -> Result<(), String> {
        match self {
            Self::Sqlite(connection) => {
                connection.execute_batch(sql).map_err(|error| error.to_string())
            }
            _ => self.try_column(sql).map(drop),
        }
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        if let Err(error) = self.try_run(sql) {
            panic!("{sql:.300}: {error}");
        }
    }

    /// Loads plain names into `users (username)`, in the engine's way for many rows.
    pub fn bulk_load(&mut self, names: &[String]) -> Result<(), String> {
        let Self::Postgres(client) = self else {
            return self.try_run(&format!("INSERT INTO users VALUES ('{}')", names.join("'),('")));
        };
        // The driver prepares the statement, and only a transaction keeps that behind a pool.
        let mut copy = || {
            let mut transaction = client.transaction()?;
            let mut rows = transaction.copy_in("COPY users FROM STDIN")?;
            rows.write_all(names.join("\n").as_bytes())?;
            rows.finish()?;
            anyhow::Ok(transaction.commit()?)
        };
        copy().map_err(|error| format!("{error:#}"))
    }

    /// The first column of a query's rows, as text.
    #[track_caller]
    pub fn column(&mut self, sql: &str) -> Vec<String> {
        match self.try_column(sql) {
            Ok(values) => values,
            Err(error) => panic!("{sql:.300}: {error}"),
        }
    }

    pub fn try_column(&mut self, sql: &str) -> Result<Vec<String>, String> {
        self.read(sql).map_err(|error| format!("{error:#}"))
    }

    fn read(&mut self, sql: &str) -> anyhow::Result<Vec<String>> {
        let mut values = Vec::new();
        match self {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(sql)?;
                let mut rows = statement.query([])?;
                while let Some(row) = rows.next()? {
                    values.push(match row.get_ref(0)? {
                        ValueRef::Null => "NULL".into(),
                        ValueRef::Integer(number) => number.to_string(),
                        value => String::from_utf8_lossy(value.as_bytes()?).into(),
                    });
                }
            }
            Self::Postgres(client) => {
                for message in client.simple_query(sql)? {
                    if let SimpleQueryMessage::Row(row) = message {
                        values.push(row.get(0).unwrap_or("NULL").into());
                    }
                }
            }
            Self::MySql(connection) => {
                let mut results = connection.query_iter(sql)?;
                while let Some(rows) = results.iter() {
                    for row in rows {
                        let value: Option<Vec<u8>> = row?.take(0).flatten();
                        values.push(
                            String::from_utf8_lossy(value.as_deref().unwrap_or(b"NULL")).into(),
                        );
                    }
                }
            }
        }
        Ok(values)
    }
}
