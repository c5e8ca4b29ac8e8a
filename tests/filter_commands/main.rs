//! `plan`, `build`, `add`, `check`, `info` and `merge`, as the real binary in a scratch directory.

mod add;
mod build;
mod check;
mod info;
mod merge;
mod plan;
mod scratch;
