//! The commands that work on files, as the real binary in a scratch directory.

mod add;
mod blocklist;
mod build;
mod check;
mod dedup;
mod info;
mod join;
mod merge;
mod plan;
mod scratch;
