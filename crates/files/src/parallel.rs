//! Numbered pieces of work on several threads, the calling one included.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, panic, thread};

/// Does `work` for each number below `count`, and gives the results in order. Each thread has a value of its own
/// to reuse. After an error, no more work is begun.
pub(crate) fn map_in_parallel<S: Default, T: Send, E: Send>(
    threads: usize,
    count: usize,
    work: impl Fn(&mut S, usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let take_part = || {
        let mut own = S::default();
        iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&number| number < count)
            .map(|number| Ok((number, work(&mut own, number)?)))
            .collect::<Result<Vec<_>, E>>()
            .inspect_err(|_| next.store(count, Ordering::Relaxed))
    };
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let helpers: Vec<_> = (1..threads.min(count))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, take_part).ok())
            .collect();
        let mut results = take_part()?;
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        Ok(results)
    })?;
    results.sort_unstable_by_key(|&(number, _)| number);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
