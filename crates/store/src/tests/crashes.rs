//! Power cuts, kills and failures of the disk, at every step.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::disk::Simulated;
use super::model::{Era, Workload, assert_recovers};
use crate::{Error, Spec};

#[test]
fn a_power_cut_at_any_step_loses_nothing_that_was_acknowledged() {
    for seed in 0..6 {
        let (disk, mut luck) = (Simulated::default(), Rng::with_seed(seed));
        let workload = Workload::start(&disk, seed).unwrap();
        workload.run(3).unwrap();
        let (history, eras) = (disk.history(), workload.eras.lock());
        assert!(history.len() > 200 && eras.len() > 45);
        for (steps, moment) in (1..).zip(history) {
            for luck in [None, Some(&mut luck.fork()), Some(&mut luck.fork())] {
                assert_recovers(&Simulated::with(moment.after_power_cut(luck)), &eras, steps);
            }
        }
    }
}

#[test]
fn what_is_found_after_a_kill_survives_a_power_cut_and_so_does_the_recovery() {
    let (disk, mut luck) = (Simulated::default(), Rng::with_seed(1));
    let workload = Workload::start(&disk, 7).unwrap();
    workload.run(2).unwrap();
    let eras = workload.eras.lock();
    for (steps, moment) in (1..).zip(disk.history()) {
        let restarted = Simulated::at(moment);
        let model = assert_recovers(&restarted, &eras, steps);
        for during in restarted.history() {
            assert_recovers(
                &Simulated::with(during.after_power_cut(Some(&mut luck))),
                &eras,
                steps,
            );
        }
        // A client may now have been told that these keys are there.
        let after = Simulated::with(restarted.now().after_power_cut(None));
        assert_recovers(&after, &[Era { model, begun: 0, acknowledged: 0 }], 0);
    }
}

#[test]
fn a_failure_of_any_step_loses_nothing_and_leaves_reads_working() {
    let sound = Simulated::default();
    Workload::start(&sound, 8).unwrap().run(2).unwrap();
    let mut final_failures = 0;
    for step in 0..sound.steps() {
        let disk = Simulated::default();
        disk.fail_step(step);
        let Ok(workload) = Workload::start(&disk, 8) else { continue };
        let outcome = workload.run(2);
        // The seed differs, and with it a few steps, so this run may have been shorter.
        disk.fail_step(usize::MAX);
        let (mut session, eras) = (workload.store.session(), workload.eras.lock());
        let now = disk.now();
        assert_recovers(&Simulated::with(now.after_power_cut(None)), &eras, disk.steps());
        assert_recovers(&Simulated::at(now), &eras, disk.steps());

        let now_ms = workload.clock.load(Relaxed);
        assert!(
            eras.iter()
                .rev()
                .take(2)
                .any(|era| era.model.describes(&workload.store, &workload.clock))
        );
        workload.clock.store(now_ms, Relaxed);
        let later =
            session.create(b"later", &Spec::new(1, 0.1)).and(session.commit().wait_blocking());
        // A file of its own that could not be written fails only its own call.
        let is_final = matches!(outcome, Err(Error::Failed(_)));
        assert!(
            matches!((&later, is_final), (Err(Error::Failed(_)), true) | (Ok(()), false)),
            "{step}"
        );
        final_failures += usize::from(is_final);
    }
    assert!(final_failures > 100);
}

#[test]
fn a_snapshot_leaves_no_file_that_is_not_needed_and_rewrites_no_unchanged_one() {
    let disk = Simulated::default();
    let workload = Workload::start(&disk, 9).unwrap();
    workload.run(4).unwrap();
    let mut session = workload.store.session();
    session.clear().unwrap();
    session.create(b"large", &Spec::new(10_000, 0.01)).unwrap();
    session.commit().wait_blocking().unwrap();

    let [first, second] = [(); 2].map(|()| {
        workload.store.snapshot().unwrap();
        disk.files().into_keys().collect::<Vec<_>>()
    });
    assert_eq!((first.len(), &first), (3, &second));
}
