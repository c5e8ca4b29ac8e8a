//! How the writers of a shared filter take turns: on one stripe of its lines, or on all of it.

use std::sync::PoisonError;

use crate::stack::Stack;
use crate::sync::{Condvar, Mutex, MutexGuard};

/// A turn is shorter than a sleep and a wake-up, so a writer first tries again this often.
const SPINS: u32 = if cfg!(all(test, feature = "loom")) { 0 } else { 400 };

#[derive(Debug, Default)]
pub(crate) struct Turns {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// One bit for each stripe that is being written.
    busy: u64,
    /// How much of the last layer's room is promised to those writers.
    reserved: u64,
    /// Writers that wait for all stripes. Nobody takes a stripe before them.
    queued: u32,
    sleepers: u32,
}

/// The sole right to write one stripe, and to add up to `room` new keys to it.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    stack: &'a Stack,
    busy: u64,
    pub stripe: usize,
    pub room: u64,
    /// Counted when the turn ends. Until it is set, the worst is assumed.
    pub added: u64,
}

impl Turns {
    fn lock(&self) -> MutexGuard<'_, State> {
        for _ in 0..SPINS {
            if let Ok(state) = self.state.try_lock() {
                return state;
            }
            std::hint::spin_loop();
        }
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sleep<'a>(&self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        state.sleepers += 1;
        state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        state
    }

    fn wake(&self, state: &State) {
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    /// Runs `write` with every other writer kept out. Only then may a layer be added.
    pub fn alone<T>(&self, write: impl FnOnce() -> T) -> T {
        let mut state = self.lock();
        state.queued += 1;
        while state.busy != 0 {
            state = self.sleep(state);
        }
        state.queued -= 1;
        self.wake(&state);
        write()
    }

    /// Waits for one of the `wanted` stripes, each given with its number of keys, and takes the
    /// free one with the most.
    pub fn take<'a>(
        &'a self,
        stack: &'a Stack,
        wanted: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Turn<'a> {
        let (mut state, mut spins) = (self.lock(), SPINS);
        loop {
            let last = stack.last();
            // In a layer of one region, any key may touch any line.
            let bits =
                |stripe: usize| if last.shape.regions() > 1 { 1 << stripe } else { u64::MAX };
            let free = wanted.clone().filter(|&(stripe, _)| state.busy & bits(stripe) == 0);
            match free.max_by_key(|&(_, keys)| keys) {
                Some((stripe, keys)) if state.queued == 0 => {
                    let (busy, room) =
                        (bits(stripe), (last.room() - state.reserved).min(keys as u64));
                    state.busy |= busy;
                    state.reserved += room;
                    return Turn { turns: self, stack, busy, stripe, room, added: room };
                }
                _ if spins > 0 => {
                    drop(state);
                    (0..8).for_each(|_| std::hint::spin_loop());
                    (state, spins) = (self.lock(), spins - 1);
                }
                _ => state = self.sleep(state),
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.turns.lock();
        self.stack.last().count_alone(self.added);
        state.reserved -= self.room;
        state.busy &= !self.busy;
        self.turns.wake(&state);
    }
}
