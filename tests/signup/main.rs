//! The real binary, serving and importing in a scratch directory.
#![cfg(unix)]

mod access;
mod api;
mod attaching;
mod bad_input;
mod durability;
mod import;
mod limits;
mod settings;
#[path = "../common/site.rs"]
mod site;
