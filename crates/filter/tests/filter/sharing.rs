//! Real threads on one filter. `src/loom_tests.rs` tries every interleaving of small cases.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Barrier, mpsc};
use std::{io, thread};

use bloomgate_filter::{BloomFilter, Error, SharedFilter};

use crate::{count_found, numbers};

/// Four threads add the same keys, in batches of four sizes. Returns how often each key was new.
fn race(filter: &SharedFilter, keys: &[[u8; 8]]) -> Vec<u8> {
    let start = Barrier::new(4);
    let insert = |size: usize| {
        let mut new = vec![false; keys.len()];
        start.wait();
        for (keys, new) in keys.chunks(size).zip(new.chunks_mut(size)) {
            match keys {
                [key] => new[0] = filter.insert(key).unwrap(),
                _ => _ = filter.insert_many_new(keys, new).unwrap(),
            }
        }
        new
    };
    let flags = thread::scope(|scope| {
        [1, 500, 20_000, 100_001]
            .map(|size| scope.spawn(move || insert(size)))
            .map(|racer| racer.join().unwrap())
    });
    (0..keys.len()).map(|index| flags.iter().map(|new| u8::from(new[index])).sum()).collect()
}

#[test]
fn exactly_one_racing_insert_is_new() {
    let keys = numbers(0..1_000_000);
    // One region, many, and growth from one into many. At this rate no key is a false positive.
    for capacity in [1_000_000, 500_000, 10] {
        let filter = SharedFilter::new(capacity, 1e-10).unwrap();
        assert!(race(&filter, &keys).iter().all(|&times| times == 1), "{capacity}");
        assert_eq!((filter.keys_added(), count_found(&filter, &keys)), (1_000_000, 1_000_000));
        assert_eq!(filter.has_grown(), capacity < 1_000_000);
    }
}

#[test]
fn threads_fill_a_filter_to_its_capacity_with_the_same_bits() {
    let keys = numbers(0..5_000_000);
    let filter = SharedFilter::new(5_000_000, 0.01).unwrap();
    thread::scope(|scope| {
        for share in keys.chunks(1_700_000) {
            scope.spawn(|| filter.insert_many(share).unwrap());
        }
    });
    let (ours, serial) =
        (filter.into_inner().stats(), crate::filled(5_000_000, 0.01, 0..5_000_000).stats());
    assert_eq!(
        (ours.layers, ours.fill, ours.estimated_error_rate),
        (1, serial.fill, serial.estimated_error_rate)
    );
}

#[test]
fn threads_cannot_overfill_a_fixed_filter() {
    let filter = SharedFilter::from(BloomFilter::builder(1_000_000, 1e-9).fixed().build().unwrap());
    let insert = |part: u64| filter.insert_many(&numbers(part * 600_000..(part + 1) * 600_000));
    let outcomes = thread::scope(|scope| {
        [0, 1, 2].map(|part| scope.spawn(move || insert(part))).map(|racer| racer.join().unwrap())
    });
    assert!(outcomes.iter().any(|outcome| matches!(outcome, Err(Error::Full { .. }))));
    assert_eq!(filter.keys_added(), 1_000_000);
}

#[test]
fn readers_and_snapshots_see_every_key_added_before_they_began() {
    let (filter, added) = (SharedFilter::new(100, 0.01).unwrap(), AtomicU64::new(0));
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for start in (0..2_000_000).step_by(5000) {
                filter.insert_many(&numbers(start..start + 5000)).unwrap();
                added.store(start + 5000, Ordering::Release);
            }
        });
        loop {
            let (last_round, keys) =
                (writer.is_finished(), numbers(0..added.load(Ordering::Acquire)));
            let snapshot = BloomFilter::read_from(&crate::file_bytes(&filter)[..]).unwrap();
            assert_eq!(
                (count_found(&filter, &keys), count_found(&snapshot, &keys)),
                (keys.len(), keys.len())
            );
            if last_round {
                break;
            }
        }
    });
}

#[test]
fn a_stalled_snapshot_holds_nobody_up() {
    struct Stalled(mpsc::SyncSender<()>);
    impl io::Write for Stalled {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            // The first send says that the write has begun, and the second holds it there.
            self.0.send(()).and_then(|()| self.0.send(())).map_err(io::Error::other)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (filter, (sender, receiver)) =
        (SharedFilter::new(10, 0.01).unwrap(), mpsc::sync_channel(0));
    thread::scope(|scope| {
        let snapshot = scope.spawn(|| filter.write_to(Stalled(sender)));
        receiver.recv().unwrap();
        filter.insert_many(&numbers(0..5000)).unwrap();
        assert_eq!(count_found(&filter, &numbers(0..5000)), 5000);
        drop(receiver);
        assert!(matches!(snapshot.join().unwrap(), Err(Error::Io(_))));
    });
}
