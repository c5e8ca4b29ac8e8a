//! Runs an input's numbered blocks on all cores and delivers the results in order.
//!
//! The calling thread works on blocks too whenever it has nothing to deliver, so there are no more busy
//! threads than cores, and an input of one block starts none.

use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::Plan;
use crate::relay::{OnDrop, lock};

/// How much runs at once.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) threads: usize,
    /// The most blocks that are read and not yet delivered. This is what bounds memory.
    pub(crate) window: usize,
    pub(crate) block_bytes: usize,
}

impl Sizes {
    pub(crate) fn of(plan: &Plan) -> Self {
        const WINDOW_BYTES: usize = 4 << 20;
        let threads = plan.threads.or_else(|| thread::available_parallelism().ok());
        let threads = threads.map_or(1, NonZeroUsize::get);
        let window = 2 * threads + 4;
        let fitting = (WINDOW_BYTES / window).clamp(16 << 10, 256 << 10);
        Self {
            threads,
            window,
            block_bytes: plan.block_bytes.map_or(fitting, |bytes| bytes.get().min(64 << 20)),
        }
    }
}

/// Counts of blocks, each at most the one before, and why there may be no more.
#[derive(Default)]
struct Counts {
    offered: u64,
    taken: u64,
    delivered: u64,
    window: u64,
    all_offered: bool,
    stopped: bool,
}

impl Counts {
    fn fits(&self, block: u64) -> bool {
        block < self.delivered + self.window
    }

    fn take(&mut self) -> Option<u64> {
        let block = self.taken;
        (block < self.offered && self.fits(block)).then(|| {
            self.taken += 1;
            block
        })
    }
}

/// Says which block is next, for whoever offers, works on or delivers them.
pub(crate) struct Schedule {
    pub(crate) sizes: Sizes,
    counts: Mutex<Counts>,
    changed: Condvar,
}

impl Schedule {
    pub(crate) fn new(sizes: Sizes) -> Self {
        let counts = Counts { window: sizes.window as u64, ..Counts::default() };
        Self { sizes, counts: Mutex::new(counts), changed: Condvar::new() }
    }

    /// Narrows the window, for an input whose blocks are large.
    pub(crate) fn allow_at_once(&self, blocks: u64) {
        self.change(|counts| counts.window = blocks.clamp(1, counts.window));
    }

    /// Makes more blocks available.
    pub(crate) fn offer(&self, blocks: u64, last: bool) {
        self.change(|counts| {
            (counts.offered, counts.all_offered) = (counts.offered + blocks, last)
        });
    }

    /// Waits until another block fits the window. False if the scan has stopped.
    pub(crate) fn wait_for_room(&self) -> bool {
        let mut counts = lock(&self.counts);
        while !counts.stopped && !counts.fits(counts.offered) {
            counts = self.wait(counts);
        }
        !counts.stopped
    }

    pub(crate) fn stop(&self) {
        self.change(|counts| counts.stopped = true);
    }

    /// The place of a block in a ring as long as the window.
    pub(crate) fn slot(&self, block: u64) -> usize {
        (block % self.sizes.window as u64) as usize
    }

    /// Calls `work` for each block on any thread, and `deliver` with the results, in order, on this one.
    pub(crate) fn run<T: Send, E>(
        &self,
        work: impl Fn(u64) -> T + Sync,
        mut deliver: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let results: Vec<Mutex<Option<T>>> =
            (0..self.sizes.window).map(|_| Mutex::new(None)).collect();
        let work_on = |block| {
            let result = work(block);
            self.change(|_| *lock(&results[self.slot(block)]) = Some(result));
        };
        let help = || {
            let _stop_on_panic = OnDrop(|| {
                if thread::panicking() {
                    self.stop();
                }
            });
            while let Some(block) = self.wait_for_block() {
                work_on(block);
            }
        };
        thread::scope(|scope| {
            let _stop = OnDrop(|| self.stop());
            let mut threads = 1;
            let mut counts = lock(&self.counts);
            // Only a helper's panic stops the schedule during this loop, and the scope passes that on.
            while !(counts.stopped || counts.all_offered && counts.delivered == counts.offered) {
                let next = lock(&results[self.slot(counts.delivered)]).take();
                if let Some(result) = next {
                    drop(counts);
                    deliver(result)?;
                    self.change(|counts| counts.delivered += 1);
                } else if let Some(block) = counts.take() {
                    let waiting = (counts.offered - counts.taken).min(counts.window - 1);
                    drop(counts);
                    while threads < self.sizes.threads && threads as u64 <= waiting {
                        // If the system refuses a thread, the others do its share.
                        drop(thread::Builder::new().spawn_scoped(scope, help));
                        threads += 1;
                    }
                    work_on(block);
                } else {
                    drop(self.wait(counts));
                }
                counts = lock(&self.counts);
            }
            Ok(())
        })
    }

    fn wait_for_block(&self) -> Option<u64> {
        let mut counts = lock(&self.counts);
        while !counts.stopped {
            if let Some(block) = counts.take() {
                return Some(block);
            }
            counts = self.wait(counts);
        }
        None
    }

    fn change(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut lock(&self.counts));
        self.changed.notify_all();
    }

    fn wait<'a>(&self, counts: MutexGuard<'a, Counts>) -> MutexGuard<'a, Counts> {
        self.changed.wait(counts).unwrap_or_else(PoisonError::into_inner)
    }
}
