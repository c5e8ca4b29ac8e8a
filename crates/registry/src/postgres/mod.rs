//! Registries in PostgreSQL. `docs/postgresql.md` describes them for users.
//!
//! The connection is built on `postgres-protocol`, the lower half of the usual driver, because the upper
//! half lacks three things. Its blocking calls have no time-outs. Its URLs know neither `verify-ca` nor
//! `verify-full`. And it ends each statement with a Sync, so behind a pooler a statement's settings would
//! need a transaction block around it, and a poll several round trips.

mod attached;
mod catalog;
mod connection;
mod cursor;
mod failure;
mod install;
mod keying;
mod kind;
mod log;
mod owned;
mod server;
mod shape;
mod table;
mod tls;
mod url;
mod value;
mod wire;

pub(crate) use attached::open as attached;
pub(crate) use owned::open as owned;
