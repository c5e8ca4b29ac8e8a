//! Every interleaving of small races on a shared filter.

use loom::sync::Arc;
use loom::thread;

use crate::kernel::{Kernel, Source};
use crate::model::Shape;
use crate::stack::Stack;
use crate::{BloomFilter, KeyHasher, Plan, SharedFilter};

/// One line, on the portable kernel, whose loads and stores loom can see.
fn filter(capacity: u64) -> Arc<SharedFilter> {
    let portable = Kernel::available().last().unwrap();
    let plan = Plan::new(capacity, 0.01).unwrap();
    assert!(matches!(plan.first, Shape { lines: 1, probes: 1, .. }));
    let stack = Stack::new(plan, KeyHasher::with_kernel(0, portable)).unwrap();
    Arc::new(BloomFilter { stack }.into())
}

fn model(race: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 10_000;
    builder.preemption_bound = Some(3);
    builder.check(race);
}

fn spawn<T: Send + 'static>(
    filter: &Arc<SharedFilter>,
    work: impl FnOnce(&SharedFilter) -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let filter = filter.clone();
    // The batch loops need more stack than loom gives by default.
    thread::Builder::new().stack_size(1 << 16).spawn(move || work(&filter)).unwrap()
}

fn striped(filter: &SharedFilter, keys: &[&str]) -> u64 {
    filter.insert_striped(Source::keys(&keys), None, 2).unwrap()
}

#[test]
fn one_of_two_racing_inserts_is_new() {
    model(|| {
        let filter = filter(3);
        let racers = [(); 2].map(|()| spawn(&filter, |filter| filter.insert("alice").unwrap()));
        assert_eq!(racers.map(|racer| u8::from(racer.join().unwrap())).iter().sum::<u8>(), 1);
        assert!(filter.contains("alice"));
        assert_eq!(filter.keys_added(), 1);
    });
}

#[test]
fn one_of_a_racing_batch_and_insert_is_new() {
    model(|| {
        let filter = filter(3);
        let batch = spawn(&filter, |filter| striped(filter, &["alice"]));
        let single = spawn(&filter, |filter| u64::from(filter.insert("alice").unwrap()));
        assert_eq!(batch.join().unwrap() + single.join().unwrap(), 1);
        assert_eq!(filter.keys_added(), 1);
    });
}

#[test]
fn racing_batches_that_grow_the_filter_count_each_key_once() {
    model(|| {
        let filter = filter(1);
        let left = spawn(&filter, |filter| striped(filter, &["alice", "bob"]));
        let right = spawn(&filter, |filter| striped(filter, &["bob"]));
        assert_eq!(left.join().unwrap() + right.join().unwrap(), 2);
        assert!(filter.has_grown() && filter.contains("alice") && filter.contains("bob"));
    });
}

#[test]
fn a_reader_keeps_its_key_while_its_line_is_written_and_the_filter_grows() {
    model(|| {
        let filter = filter(2);
        filter.insert("alice").unwrap();
        let writer =
            spawn(&filter, |filter| ["bob", "carol"].map(|key| filter.insert(key).unwrap()));
        assert!(filter.contains("alice"));
        assert_eq!(writer.join().unwrap(), [true, true]);
        assert!(filter.has_grown());
    });
}
