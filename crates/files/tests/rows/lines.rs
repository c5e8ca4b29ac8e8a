//! Lines, and what all formats share about keys.

use bloomgate_files::{MAX_KEY_BYTES, MAX_ROW_BYTES, composite_key};
use bloomgate_keys::Rule;

use crate::support::{file, files};

#[test]
fn endings_and_marks_are_never_part_of_a_key() {
    for content in
        ["a\nb\n", "a\r\nb", "\u{feff}a\nb\r\n", "a\rb\r", "a\r\nb\r", "\u{feff}a\n\u{feff}b\n"]
    {
        assert_eq!(file("keys.txt", content).rule(Rule::Exact).keys(), ["a", "b"], "{content:?}");
    }
}

#[test]
fn a_text_file_is_lines_whatever_they_hold() {
    assert_eq!(file("keys.txt", "\"a,b\n{\"c\":1}\n").keys(), ["\"a,b", "{\"c\":1}"]);
}

#[test]
fn empty_rows_are_counted_and_give_no_key() {
    for rule in [Rule::Text, Rule::Username, Rule::Digits] {
        let read = file("keys", "1\n\n \t\n\u{3000}\n2\n").rule(rule).read();
        assert_eq!((read.keys, read.lines), (vec!["1".into(), "2".into()], vec![1, 5]));
        assert_eq!(read.summary.to_string(), "5 rows read, 3 empty");
    }
    assert_eq!(file("keys", "").read().summary.rows, 0);
}

#[test]
fn empty_rows_are_printed_in_their_place_on_request() {
    let inputs = file("keys", "a\n\nb\n \r\nc");
    assert_eq!(inputs.print(|key| key != b"b").unwrap(), b"a\n\n \r\nc\n");
    assert_eq!(inputs.print(|key| key == b"b").unwrap(), b"b\n");
}

#[test]
fn rows_print_as_they_came_and_inputs_never_run_together() {
    let inputs =
        files(&[("empty", b""), ("one", b"\xef\xbb\xbf A \r\nb"), ("two", b"\xef\xbb\xbfc")]);
    assert_eq!(inputs.print(|_| true).unwrap(), b"\xef\xbb\xbf A \r\nb\r\nc\n");
}

#[test]
fn a_rejected_key_names_file_line_spelling_and_cause() {
    let inputs = file("names.txt", "Alice\n\nal ice\nbob\n").rule(Rule::Username);
    let cause = Rule::Username.key(b"al ice").unwrap_err().to_string();
    inputs.fails_with(&["names.txt, line 3: \"al ice\": ", &cause]);

    let read = inputs.skipping().read();
    assert_eq!(read.keys, ["alice", "bob"]);
    assert_eq!(read.spellings, ["Alice", "bob"]);
    assert_eq!(read.rejected, [(3, "al ice".into(), cause)]);
    assert!(
        read.summary.to_string().starts_with("4 rows read, 1 empty, 1 skipped as invalid (first: ")
    );
}

#[test]
fn only_exact_lines_may_be_any_bytes() {
    let content = b"a\n\xff\x00\n";
    assert_eq!(file("keys", content).rule(Rule::Exact).print(|_| true).unwrap(), content);
    file("keys", content).fails_with(&["line 2", "--encoding"]);
    file("keys.csv", content).rule(Rule::Exact).fails_with(&["line 2", "--encoding"]);
}

#[test]
fn long_keys_are_refused() {
    let content = format!("{}\n{}\nb\n", "a".repeat(MAX_KEY_BYTES), "a".repeat(MAX_KEY_BYTES + 1));
    file("keys", &content).fails_with(&["line 2", "64 KiB"]);
    assert_eq!(file("keys", &content).skipping().read().lines, [1, 3]);
    let half = "a".repeat(MAX_KEY_BYTES / 2);
    file("t.csv", format!("x,y\n{half},{half}\n"))
        .columns(&["x", "y"])
        .fails_with(&["line 2", "64 KiB"]);
}

#[test]
fn long_rows_are_refused_even_when_skipping() {
    let table = |row_bytes: usize| {
        let content = format!("id,text\n1,a\n2,{}\n3,b\n", "x".repeat(row_bytes - 3));
        file("t.csv", content).columns(&["id"]).skipping()
    };
    assert_eq!(table(MAX_ROW_BYTES).keys(), ["1", "2", "3"]);
    table(MAX_ROW_BYTES + 1).fails_with(&["line 3", "8 MiB"]);
    file("keys", "x".repeat(2 * MAX_ROW_BYTES)).skipping().fails_with(&["line 1", "8 MiB"]);
}

/// Filters store these keys, so the bytes may never change.
#[test]
fn composite_keys_are_pinned_and_unambiguous() {
    let key = |parts: &[&str]| composite_key(Rule::Exact, parts).unwrap();
    assert_eq!(key(&["ab", "c"]), b"ab\x1fc");
    assert_eq!(key(&["a", "bc"]), b"a\x1fbc");
    assert_eq!(key(&["a\x1f", "\x1b"]), b"a\x1b\x1f\x1f\x1b\x1b");
    assert_eq!(key(&["a\x1f"]), b"a\x1f");
    assert_eq!(key(&["", "a"]), b"\x1fa");
    assert_eq!(key(&["", ""]), b"");
    assert_eq!(composite_key(Rule::Username, &[" Kim", " "]).unwrap(), b"kim\x1f");
}
