//! Registries in MySQL and MariaDB. `docs/mysql.md` describes what is stored there.

mod attached;
mod catalog;
mod failure;
mod install;
mod janitor;
mod keying;
mod kind;
mod log;
mod owned;
mod probe;
mod session;
mod shape;
mod sql;
mod table;
mod url;
mod writes;

pub(crate) use owned::Owned;
pub(crate) use table::Table;
