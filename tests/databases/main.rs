//! The real binary in front of real databases: one suite over every engine, then what is particular to each.
//!
//! The tests that need a server run under `scripts/database.py with cargo test --test databases`.
#![cfg(unix)]

#[macro_use]
mod harness;
#[path = "../common/site.rs"]
mod site;

mod application;
mod attaching;
mod bypasses;
mod columns;
mod equality;
mod errors;
mod history;
mod outages;
mod owned;
mod scaling;
mod tls;
mod turmoil;
