//! Key rules.
