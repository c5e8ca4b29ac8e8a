//! The atomics and locks that loom replaces.

#[cfg(all(test, feature = "loom"))]
use loom::sync;
#[cfg(not(all(test, feature = "loom")))]
use std::sync;

pub(crate) use self::sync::atomic::{AtomicU64, Ordering::Relaxed};
pub(crate) use self::sync::{Condvar, Mutex, MutexGuard};
