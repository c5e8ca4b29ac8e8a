use std::io::Read;

use crate::scratch::{Scratch, keys, text};

fn names() -> Scratch {
    let scratch = Scratch::new();
    scratch.ok("build -o f --rule username --error-rate 1e-9", "alice\n홍길동\n-x\n");
    scratch
}

#[test]
fn prints_rows_as_they_came_and_exits_as_grep_does() {
    let scratch = names();
    let input = "bob\r\nALICE\r\n\r\n홍길동\r\n";
    assert_eq!(scratch.ok("check f", input), "ALICE\r\n홍길동\r\n");
    assert_eq!(scratch.ok("check f --invert", input), "bob\r\n");
    assert_eq!(scratch.ok("check f --count", input), "2\n");
    assert_eq!(scratch.exits(1, "check f", "bob\n"), "");
    assert_eq!(scratch.exits(1, "check f --count", ""), "0\n");
    assert_eq!(scratch.exits(1, "check f --invert", "alice\n\n"), "");
}

#[test]
fn prints_a_table_under_its_header() {
    let scratch = names();
    scratch.write("t.csv", "id;Name\n1;\"Alice\"\n2;bob\n3;\n");
    assert_eq!(scratch.ok("check f t.csv --column name", ""), "id;Name\n1;\"Alice\"\n");
    assert_eq!(scratch.ok("check f t.csv --column name --count", ""), "1\n");
    let inverted = scratch.run("check f t.csv --column name --invert", "");
    assert_eq!(text(&inverted.stdout), "id;Name\n2;bob\n");
    assert!(text(&inverted.stderr).contains("key is empty: 1"));
    scratch.refuses("check f t.csv --column name --key alice", "", &["--key"]);
}

#[test]
fn checks_typed_keys_without_reading_stdin() {
    let scratch = names();
    assert_eq!(
        scratch.ok("check f --key ＡＬＩＣＥ --key bob --key -x", "alice\n"),
        "ＡＬＩＣＥ\n-x\n"
    );
    assert_eq!(scratch.ok("check f --key bob --invert", ""), "bob\n");
    assert_eq!(scratch.ok("check f - --key Alice", "alice\n"), "Alice\nalice\n");
    assert_eq!(scratch.exits(1, "check f --key bob --count", ""), "0\n");
}

#[test]
fn an_invalid_key_is_an_error_and_not_a_miss() {
    let scratch = names();
    scratch.refuses("check f --key alice --key 😀", "", &["U+1F600"]);
    scratch.refuses("check f", "bob\nb b\n", &["line 2"]);
    scratch.refuses("check f --rule exact", "alice\n", &["username"]);
    assert_eq!(scratch.ok("check f --skip-invalid", "b b\nalice\n"), "alice\n");
    assert_eq!(scratch.ok("check f --skip-invalid --key 😀 --key alice", ""), "alice\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new();
    scratch.write("keys", keys(0..200_000));
    scratch.ok("build keys -o f", "");
    for arguments in ["check f keys", "build keys -o -", "merge f -o -"] {
        let mut child = scratch.spawn(arguments);
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*text(&output.stderr)), (Some(0), ""), "{arguments}");
    }
}
