//! State that passes from each block of an input to the next.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Locks a mutex whether or not a thread panicked with it: that panic ends the scan by itself.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lends a value to turn 0, then to turn 1, and so on, whichever threads take them. No turn may be left out.
pub(crate) struct Relay<T> {
    value: Mutex<T>,
    turn: AtomicU64,
    passed: Condvar,
}

impl<T> Relay<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Mutex::new(value), turn: AtomicU64::new(0), passed: Condvar::new() }
    }

    pub(crate) fn take_turn<R>(&self, turn: u64, action: impl FnOnce(&mut T) -> R) -> R {
        // The wait is usually shorter than going to sleep and being woken.
        for _ in 0..2_000 {
            if self.turn.load(Ordering::Relaxed) == turn {
                break;
            }
            std::hint::spin_loop();
        }
        let mut value = lock(&self.value);
        while self.turn.load(Ordering::Relaxed) != turn {
            value = self.passed.wait(value).unwrap_or_else(PoisonError::into_inner);
        }
        let _pass_on = OnDrop(|| {
            self.turn.store(turn + 1, Ordering::Relaxed);
            self.passed.notify_all();
        });
        action(&mut value)
    }
}

/// Runs at the end of a scope, also after a panic, so that no thread is left waiting.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
