//! What others do while a call is writing a large filter's file.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::disk::Simulated;
use super::model::open;
use crate::{Session, Spec, Store};

fn add(session: &mut Session, name: &[u8], key: &str) {
    session.add(name, &[key], &mut [false], Some(&Spec::new(10_000, 1e-9))).unwrap();
}

fn keys_after_merge(meanwhile: fn(&mut Session)) -> [bool; 3] {
    let disk = Simulated::default();
    let store = Arc::new(open(&disk, <_>::default()).unwrap());
    add(&mut store.session(), b"to", "old");
    add(&mut store.session(), b"from", "merged");
    let (other, has_run) = (store.clone(), AtomicBool::new(false));
    disk.after_append(Some(Arc::new(move |name| {
        if name.ends_with(".bloom") && !has_run.swap(true, Relaxed) {
            meanwhile(&mut other.session());
        }
    })));
    let mut session = store.session();
    session.merge(b"to", &[b"from"]).unwrap();
    session.commit().wait_blocking().unwrap();
    disk.after_append(None);

    let keys = |store: &Store| {
        let mut found = [false; 3];
        store.session().contains(b"to", &["old", "merged", "late"], &mut found).unwrap();
        found
    };
    let restarted =
        open(&Simulated::with(disk.now().after_power_cut(None)), <_>::default()).unwrap();
    assert_eq!(keys(&store), keys(&restarted));
    keys(&store)
}

#[test]
fn a_merge_keeps_the_keys_that_are_added_meanwhile() {
    assert_eq!(keys_after_merge(|session| add(session, b"to", "late")), [true; 3]);
}

#[test]
fn a_merge_does_not_bring_back_a_filter_that_was_replaced_meanwhile() {
    let replace = |session: &mut Session| {
        session.delete(b"to").unwrap();
        add(session, b"to", "late");
    };
    assert_eq!(keys_after_merge(replace), [false, true, true]);
}
