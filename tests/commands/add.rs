use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use crate::scratch::{Scratch, keys};

#[test]
fn adds_under_the_filters_rule_all_or_nothing() {
    let scratch = Scratch::new();
    scratch.ok("build -o f --rule username --capacity 100", "alice\n");
    scratch.write("more.csv", "id,name\n1,Bob\n");
    scratch.ok("add f more.csv --column name", "");
    scratch.assert_holds("f", "alice\nbob\n");

    let before = scratch.read("f");
    scratch.write("bad", "carol\nda ve\n");
    scratch.refuses("add f bad", "", &["bad, line 2"]);
    scratch.refuses("add f --rule text", "carol\n", &["username"]);
    scratch.refuses("add absent", "carol\n", &["absent"]);
    scratch.refuses("add bad f", "", &["bad: not a bloomgate filter"]);
    assert_eq!(scratch.read("f"), before);
}

#[test]
fn adds_at_once_lose_nothing() {
    let scratch = Scratch::new();
    scratch.ok("build -o f --capacity 1M --error-rate 1e-6", "");
    // Each thread starts its next add while others wait on a file that has since been replaced.
    thread::scope(|scope| {
        for writer in 0..4 {
            let scratch = &scratch;
            scope.spawn(move || {
                for part in (0..4).map(|round| writer * 4 + round) {
                    scratch.write(&part.to_string(), keys(part * 100..(part + 1) * 100));
                    scratch.ok(&format!("add f {part}"), "");
                }
            });
        }
    });
    scratch.assert_holds("f", &keys(0..1600));
}

fn lock(scratch: &Scratch, name: &str) -> File {
    let file = File::options().write(true).open(scratch.path(name)).unwrap();
    file.lock().unwrap();
    file
}

/// Starts an add of the key `late`, and returns once it is waiting for the lock.
fn waiting_add(scratch: &Scratch) -> Child {
    let mut add = scratch.spawn("add f");
    add.stdin.take().unwrap().write_all(b"late\n").unwrap();
    let mut notice = String::new();
    BufReader::new(add.stderr.as_mut().unwrap()).read_line(&mut notice).unwrap();
    assert!(notice.starts_with("waiting"), "{notice}");
    add
}

#[cfg(unix)]
#[test]
fn an_add_that_waited_locks_and_uses_the_file_that_is_there_now() {
    let scratch = Scratch::new();
    for (seed, code) in [(0, 0), (7, 2)] {
        scratch.ok("build -o f --capacity 100", "");
        scratch.ok(&format!("build -o next --capacity 100 --seed {seed}"), "early\n");
        let held = lock(&scratch, "f");
        let mut add = waiting_add(&scratch);
        let next_held = lock(&scratch, "next");
        std::fs::rename(scratch.path("next"), scratch.path("f")).unwrap();
        drop(held);
        thread::sleep(Duration::from_millis(200));
        assert_eq!(add.try_wait().unwrap(), None, "it went on with the lock of the old file");
        drop(next_held);
        assert_eq!(add.wait().unwrap().code(), Some(code));
        let expected = if code == 0 { "early\nlate\n" } else { "early\n" };
        assert_eq!(scratch.ok("check f", "early\nlate\n"), expected);
    }
}

#[test]
fn an_open_pipe_does_not_hold_up_other_adds() {
    let scratch = Scratch::new();
    scratch.ok("build -o f --capacity 1M", "");
    let mut slow = scratch.spawn("add f");
    // More than a pipe holds, so the command is reading by the time this returns.
    slow.stdin.as_mut().unwrap().write_all(keys(0..200_000).as_bytes()).unwrap();
    scratch.ok("add f", "quick\n");
    assert!(slow.wait().unwrap().success());
    scratch.assert_holds("f", &(keys(0..200_000) + "quick\n"));
}

#[test]
fn a_kill_at_any_moment_leaves_the_old_file_or_the_new() {
    let scratch = Scratch::new();
    scratch.write("keys", keys(1000..20_000));
    scratch.ok("build -o f --capacity 10M", keys(0..1000));
    let old = scratch.read("f");
    let started = Instant::now();
    scratch.ok("add f keys", "");
    let (duration, new) = (started.elapsed(), scratch.read("f"));

    let mut interrupted = 0;
    for step in 0..16 {
        scratch.write("f", &old);
        let mut add = scratch.spawn("add f keys");
        thread::sleep(duration * step / 16);
        add.kill().unwrap();
        add.wait().unwrap();
        let left = scratch.read("f");
        assert!(left == old || left == new, "step {step} left a file of {} bytes", left.len());
        interrupted += u32::from(left == old);
    }
    assert!(interrupted > 0);
    scratch.ok("add f keys", "");
    scratch.assert_holds("f", &keys(0..20_000));
    // A kill between naming the new file and renaming it can leave a whole copy, but never a part.
    let whole = |name: &String| name == "keys" || scratch.read(name) == new;
    assert!(scratch.names().iter().all(whole), "{:?}", scratch.names());
}

#[cfg(unix)]
#[test]
fn a_link_and_the_files_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new();
    scratch.ok("build -o f --capacity 100", "");
    std::fs::set_permissions(scratch.path("f"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("f", scratch.path("link")).unwrap();
    scratch.ok("add link", "alice\n");
    scratch.assert_holds("f", "alice\n");
    assert_eq!(scratch.path("f").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
