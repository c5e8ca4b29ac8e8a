//! The atomics and locks that loom replaces.

pub(crate) use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
pub(crate) use std::sync::{Mutex, RwLock};
