//! The keys of printed rows, on their way into a state.
//!
//! They are recorded once the output is complete. Where the input may never end and the rows can be seen at once,
//! they are also recorded as the run goes.

use std::fs::File;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use bloomgate_keys::Rule;

use crate::error::{Error, Result};
use crate::relay::lock;
use crate::scan::Layout;
use crate::{Batch, State, target};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Keys that a state does not have yet.
pub(super) trait Unrecorded: Send {
    fn is_empty(&self) -> bool;

    fn record(&mut self, state: &mut State) -> Result<()>;
}

pub(super) struct Ledger<'a, K> {
    pub(super) keys: K,
    state: Option<&'a mut State>,
    rule: Rule,
    /// Whether some of the keys belong to rows that have not reached the output.
    is_ahead: bool,
    /// Why recording failed as the run went.
    failure: Option<Error>,
}

impl<'a, K: Unrecorded> Ledger<'a, K> {
    pub(super) fn new(keys: K, state: Option<&'a mut State>, rule: Rule) -> Mutex<Self> {
        Mutex::new(Self { keys, state, rule, is_ahead: false, failure: None })
    }

    /// Lets `print` print a batch's rows and note their keys, in either order.
    pub(super) fn enter(
        &mut self,
        batch: &Batch,
        print: impl FnOnce(&mut K) -> Result<()>,
    ) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        if let Some(state) = &mut self.state {
            state.check_columns(self.rule, batch)?;
        }
        // Parquet is no file until it has its end.
        let stays_ahead = self.is_ahead || matches!(batch.source.layout, Layout::Parquet(_));
        self.is_ahead = true;
        print(&mut self.keys)?;
        self.is_ahead = stays_ahead;
        Ok(())
    }

    /// Records all keys. The output must be complete, and safe where it is a file.
    pub(super) fn close(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        match &mut self.state {
            Some(state) if !self.keys.is_empty() => self.keys.record(state),
            _ => Ok(()),
        }
    }

    /// Runs `work`, which prints to `output`, and leaves what it printed safe on disk if there is a state.
    pub(super) fn during<T>(
        ledger: &Mutex<Self>,
        output: &File,
        records_as_it_goes: bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if lock(ledger).state.is_none() {
            return work();
        }
        let done = thread::scope(|scope| {
            let (_running, stopped) = mpsc::channel::<()>();
            if records_as_it_goes {
                scope.spawn(move || {
                    let mut pause = SHORTEST_PAUSE;
                    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                        let ledger = &mut *lock(ledger);
                        let started = Instant::now();
                        if !ledger.is_ahead && !ledger.keys.is_empty() {
                            ledger.failure =
                                target::sync(output).and_then(|()| ledger.close()).err();
                            ledger.is_ahead = ledger.failure.is_some();
                        }
                        // Recording takes at most a fifth of the time.
                        pause = (4 * started.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                    }
                });
            }
            work()
        })?;
        target::sync(output).map(|()| done)
    }
}
