//! Keeping the first row of each key.

mod approx;
mod exact;
mod ledger;

pub use approx::Approx;

use crate::error::{Error, Result};
use crate::{Plan, State, Step, Summary, Target};

/// Prints the first row of each key, in order.
#[derive(Debug)]
pub struct Dedup {
    rows: Plan,
    /// The bytes of memory past which keys go to disk. By default, half of what is free.
    pub memory: Option<u64>,
    /// Trusts a filter instead of comparing keys.
    pub approx: Option<Approx>,
}

/// What a [`Dedup`] did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Deduped {
    /// What was read.
    pub rows: Summary,
    /// Rows that were printed.
    pub written: u64,
    /// Rows that were dropped as repeats.
    pub repeats: u64,
    /// Whether the keys did not fit in memory.
    pub spilled: bool,
    /// For an approximate run, a bound on how many of the dropped rows can be expected to have been unique.
    pub expected_loss: Option<f64>,
}

impl Deduped {
    fn new(rows: Summary, repeats: u64, spilled: bool, expected_loss: Option<f64>) -> Self {
        Self { written: rows.rows - rows.skipped - repeats, rows, repeats, spilled, expected_loss }
    }
}

impl Dedup {
    /// An exact job. With columns, every row whose key is empty is kept. Without, whole rows are compared,
    /// and an empty row is a row like any other.
    pub fn new(mut rows: Plan) -> Self {
        let compares_rows = rows.columns.is_empty();
        (rows.whole_records, rows.empty_is_key, rows.long_keys) =
            (compares_rows, compares_rows, true);
        Self { rows, memory: None, approx: None }
    }

    /// Prints the rows. With a state, it leaves out those whose key is recorded there, and records the others.
    ///
    /// A key is recorded only after its row was written. After an error none is, unless the input may never end and
    /// the rows could be seen at once; [`State::recorded`] then says how many.
    pub fn run(
        &self,
        state: Option<&mut State>,
        target: &Target,
        mut watch: impl FnMut(Step),
    ) -> Result<Deduped> {
        self.rows.check()?;
        target.check_name(&self.rows)?;
        check_target(target, state.is_some())?;
        if let Some(state) = &state {
            state.check_settings(self.rows.rule, self.approx.is_some())?;
        }
        match self.approx {
            Some(approx) => approx::run(self, approx, state, target, &mut watch),
            None => exact::run(self, state, target, &mut watch),
        }
    }
}

fn check_target(target: &Target, has_state: bool) -> Result<()> {
    match target.file().filter(|path| has_state && path.exists()) {
        Some(path) => Err(Error::Plan(format!(
            "{} exists, and with --state, -o never replaces a file: its rows would not be printed again",
            path.display()
        ))),
        None => Ok(()),
    }
}
