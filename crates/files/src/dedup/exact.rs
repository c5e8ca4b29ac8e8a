//! `dedup` that compares keys.

use std::sync::atomic::{AtomicU64, Ordering};

use bloomgate_filter::{KeyRanges, Keys};

use super::ledger::{Ledger, Unrecorded};
use super::{Dedup, Deduped, check_target};
use crate::error::Result;
use crate::held::{Choice, Printer};
use crate::job::{may_wait, memory_for_keys};
use crate::relay::lock;
use crate::seen::{Action, Heap, Runs, Seen, Verdict};
use crate::{Scratch, State, Step, Target};

/// A state is read whole if it is at most so many times the input, or so small. Otherwise keys are looked up in it.
const INPUTS_A_STATE: u64 = 4;
const SMALL_STATE_BYTES: u64 = 1 << 20;

/// New keys: in memory, and past their share of it in temporary runs. `None` if there is no state.
struct NewKeys<'a>(Option<(Heap, Runs)>, usize, &'a Scratch);

impl NewKeys<'_> {
    fn note(&mut self, keys: &impl Keys, verdicts: &[Verdict]) -> Result<()> {
        let Self(Some((heap, runs)), memory, scratch) = self else { return Ok(()) };
        if heap.len() > 0 && Runs::bytes_to_add(heap) > *memory {
            runs.add(heap, scratch)?;
            *heap = Heap::default();
        }
        let mut new = (0..verdicts.len()).filter(|&index| verdicts[index] == Verdict::ABSENT);
        new.try_for_each(|index| heap.push(keys.key(index)).map(drop))
    }
}

impl Unrecorded for NewKeys<'_> {
    fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|(heap, runs)| heap.len() == 0 && runs.is_empty())
    }

    fn record(&mut self, state: &mut State) -> Result<()> {
        if let Some((heap, runs)) = &mut self.0 {
            state.record(heap, runs)?;
            (*heap, *runs) = (Heap::default(), state.empty_runs());
        }
        Ok(())
    }
}

pub(super) fn run(
    job: &Dedup,
    state: Option<&mut State>,
    target: &Target,
    watch: &mut dyn FnMut(Step),
) -> Result<Deduped> {
    let (plan, memory) = (&job.rows, memory_for_keys(job.memory));
    // A state takes one share for its filters and one for new keys.
    let has_state = state.is_some();
    let share = if has_state { memory / 6 } else { 0 };
    let may_wait = may_wait(plan, target);
    let seen = Seen::new(plan, memory - 2 * share, may_wait);

    let mut earlier = state.as_ref().map(|state| state.runs(share));
    let worth_reading = SMALL_STATE_BYTES.max(INPUTS_A_STATE * plan.finite_bytes().unwrap_or(0));
    if let Some(runs) = earlier.take_if(|runs| runs.bytes() <= worth_reading) {
        runs.each(seen.threads(), |keys| seen.learn(keys))?;
        seen.end_learning()?;
    }
    let new_keys = state.as_ref().map(|state| (Heap::default(), state.empty_runs()));
    let ledger = Ledger::new(NewKeys(new_keys, share, &plan.scratch), state, plan.rule);

    let repeats = AtomicU64::new(0);
    let (rows, spilled) = target.write(|output| {
        Ledger::during(&ledger, output, !may_wait, || {
            let mut printer = Printer::new(target.output(output, plan), &plan.scratch);
            let rows = plan.scan(
                |batch| {
                    let mut answers = seen.add(batch)?;
                    repeats.fetch_add(
                        recall(earlier.as_ref(), batch, &mut answers.verdicts)?,
                        Ordering::Relaxed,
                    );
                    Ok((Choice::of(batch, &answers, Verdict::ABSENT), answers.verdicts))
                },
                |batch, (choice, verdicts)| {
                    watch(Step::Rows(batch));
                    lock(&ledger).enter(batch, |new| {
                        printer.take(batch, choice)?;
                        new.note(batch, &verdicts)
                    })
                },
            )?;
            let review = |keys: &KeyRanges, verdicts: &mut [Verdict]| {
                repeats.fetch_add(recall(earlier.as_ref(), keys, verdicts)?, Ordering::Relaxed);
                lock(&ledger).keys.note(keys, verdicts)
            };
            let spilled = seen.has_spilled();
            printer.finish(seen, (Action::Add, Verdict::ABSENT), &review, watch)?;
            check_target(target, has_state)?;
            Ok((rows, spilled))
        })
    })?;
    lock(&ledger).close()?;
    Ok(Deduped::new(rows, repeats.into_inner(), spilled, None))
}

/// Looks in a state that was not read whole for the keys that are new to this run. Counts all repeats.
fn recall(earlier: Option<&Runs>, keys: &impl Keys, verdicts: &mut [Verdict]) -> Result<u64> {
    if let Some(runs) = earlier {
        runs.find(keys, 0..verdicts.len(), verdicts)?;
    }
    Ok(Verdict::count_present(verdicts))
}
