//! Chooses the engine for a database URL.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bloomgate_keys::Rule;

use crate::database::{AttachedTable, OwnedTable};
use crate::{Error, Name, Result, mysql, postgres, sqlite};

/// Where a database is. It may hold a password, so it has no way to be printed.
#[derive(Clone, PartialEq, Eq)]
pub enum Address {
    /// An SQLite file.
    Sqlite(PathBuf),
    /// A `postgres://` URL.
    Postgres(String),
    /// A `mysql://` URL, for MySQL or MariaDB.
    MySql(String),
}

/// The column of an application's table that a registry follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The table, as SQL would read it: `shop.users`, or `"Shop"."User"`.
    pub table: String,
    /// The column's plain name.
    pub column: String,
    /// The plain name and the value of each other column of a composite UNIQUE index.
    pub fixed: Vec<(String, String)>,
}

impl Address {
    /// Reads a URL. The path of an SQLite file is relative to `folder`.
    pub fn parse(url: &str, folder: &Path) -> Result<Self> {
        let refuse = |problem: &str| Err(Error::Setup(problem.into()));
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        match (scheme, rest) {
            ("postgres" | "postgresql", _) => Ok(Self::Postgres(url.into())),
            ("mysql" | "mariadb", _) => Ok(Self::MySql(format!("mysql:{rest}"))),
            ("sqlite", "" | ":memory:") => refuse("sqlite: needs the path of a file after it"),
            // Other tools disagree on whether sqlite:///a means a or /a, and a wrong guess is an empty registry.
            ("sqlite", path) if path.starts_with("//") => {
                refuse("write sqlite:PATH, without slashes of its own")
            }
            ("sqlite", path) => Ok(Self::Sqlite(folder.join(path))),
            _ => refuse("a database is postgres://…, mysql://… or sqlite:PATH"),
        }
    }

    /// The table of the owned registry `name`. A server across a network need not be up.
    pub fn owned(&self, name: &Name, rule: Rule) -> Result<Arc<dyn OwnedTable>> {
        Ok(match self {
            Self::Sqlite(path) => Arc::new(sqlite::Owned::open(path, name, rule)?),
            Self::Postgres(url) => postgres::owned(url, name, rule)?,
            Self::MySql(url) => Arc::new(mysql::Owned::open(url, name, rule)?),
        })
    }

    /// The column that the attached registry `name` follows. A server across a network need not be up.
    pub fn attached(&self, name: &Name, column: &Column) -> Result<Arc<dyn AttachedTable>> {
        match self {
            Self::Sqlite(path) => Ok(Arc::new(sqlite::Attached::open(path, name, column)?)),
            Self::Postgres(url) => postgres::attached(url, name, column),
            Self::MySql(url) => Ok(Arc::new(mysql::Table::open(url, name, column)?)),
        }
    }
}
