use crate::scratch::{Scratch, keys, text};

#[test]
fn counts_its_input_and_delivers_the_rate() {
    let scratch = Scratch::new();
    assert_eq!(scratch.ok("build -o f", keys(0..50_000)), "");
    let info = scratch.json("info f");
    assert_eq!((&info["capacity"], &info["layers"]), (&50_000.into(), &1.into()));
    scratch.assert_holds("f", &keys(0..50_000));
    let wrong: u32 = scratch.ok("check f --count", keys(50_000..150_000)).trim().parse().unwrap();
    assert!((500..=1050).contains(&wrong), "{wrong} in 100,000");
}

#[test]
fn a_pipe_too_long_for_memory_is_sized_by_its_distinct_keys() {
    let scratch = Scratch::new();
    // The last keys come after the spool has moved to disk.
    let short: String = (0..10_000).map(|number| format!("{number}\n")).collect();
    scratch.ok("build -o f", short.repeat(220) + &keys(0..10_000));
    let info = scratch.json("info f");
    assert!((20_000..=21_000).contains(&info["capacity"].as_u64().unwrap()), "{info}");
    assert_eq!(info["layers"], 1);
    scratch.assert_holds("f", &(short + &keys(0..10_000)));
    assert_eq!(scratch.names(), ["f"]);
}

#[test]
fn one_input_always_gives_one_file() {
    let scratch = Scratch::new();
    scratch.write("keys", keys(0..100_000));
    scratch.ok("build keys -o counted", "");
    scratch.ok("build -o piped --capacity 100k", keys(0..100_000));
    assert!(scratch.read("counted") == scratch.read("piped"));
    assert!(scratch.read("counted") == scratch.run("build keys -o -", "").stdout);
}

#[test]
fn an_empty_input_gives_a_filter_to_add_to() {
    let scratch = Scratch::new();
    scratch.ok("build -o f", "\n\n");
    scratch.exits(1, "check f --key user1", "");
    scratch.ok("add f", keys(0..1000));
    scratch.assert_holds("f", &keys(0..1000));
}

#[test]
fn the_output_is_replaced_only_on_success() {
    let scratch = Scratch::new();
    scratch.write("names", "alice\nal ice\n");
    scratch.write("f", "old");
    scratch.refuses("build names -o f --rule username", "", &["names, line 2", "U+0020"]);
    assert_eq!(scratch.read("f"), b"old");

    let output = scratch.run("build names -o f --rule username --skip-invalid", "");
    assert!(text(&output.stderr).contains("1 skipped"));
    scratch.assert_holds("f", "ALICE\n");
    assert_eq!(scratch.names(), ["f", "names"]);
}

#[test]
fn what_cannot_succeed_fails_before_the_input_is_read() {
    let scratch = Scratch::new();
    for arguments in ["-o missing/f", "-o .", "-o f --error-rate 0.9", "-o f --capacity 1e13"] {
        let mut child = scratch.spawn(&format!("build {arguments}"));
        let _kept_open = child.stdin.take();
        assert_eq!(child.wait().unwrap().code(), Some(2), "{arguments}");
    }
    scratch.refuses("build -o missing/f", "", &["cannot write missing/f"]);
    scratch.refuses("build -o f --capacity 1e13", "", &["memory", "lower the capacity"]);
    scratch.refuses("build absent.txt -o f", "", &["absent.txt"]);
    assert!(scratch.names().is_empty());
}

#[test]
fn a_file_that_may_be_misread_or_lost_is_named() {
    let scratch = Scratch::new();
    scratch.write("titled.csv", "회원 목록\r\n\r\n아이디;이름\r\nalice;김\r\n;\r\nbobby;이\r\n");
    scratch.refuses("build titled.csv --column 1 -o f", "", &["a title", "아이디"]);
    scratch.ok("build titled.csv --column 아이디 -o f", "");
    scratch.assert_holds("f", "alice\nbobby\n");

    scratch.write("ids.csv", "alice\nbobby\n");
    let said = text(&scratch.run("build ids.csv -o f", "").stderr);
    assert!(said.contains("took \"alice\" for a header"), "{said}");
    scratch.refuses("build ids.csv -o ./ids.csv", "", &["is an input"]);
    assert_eq!(scratch.read("ids.csv"), b"alice\nbobby\n");
}
