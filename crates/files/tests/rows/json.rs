//! JSON Lines.

use crate::support::file;

#[test]
fn values_are_spelled_as_a_table_would_spell_them() {
    let values = [
        "42",
        "\"42\"",
        "42.0",
        "-1.50",
        "123456789012345678901234567890",
        "true",
        r#""\ud64d\"\n길""#,
    ];
    let content: String = values
        .iter()
        .map(|value| format!("{{\"x\": {{\"id\": 0}}, \"id\": {value}}}\r\n"))
        .collect();
    let keys = ["42", "42", "42", "-1.50", "123456789012345678901234567890", "true", "홍\"\n길"];
    assert_eq!(file("t.jsonl", &content).columns(&["id"]).keys(), keys);
    assert_eq!(file("t.ndjson", values.join("\n")).keys(), keys);
    assert_eq!(
        file("t.jsonl", &content).columns(&["id"]).print(|_| true).unwrap(),
        content.as_bytes()
    );
}

#[test]
fn a_null_or_absent_field_is_an_empty_key() {
    let read = file("t.jsonl", "{\"a\":1}\n\n{\"id\":null}\n{\"\\u0069d\":7}\n{\"ID\":8}")
        .columns(&["Id"])
        .read();
    assert_eq!((read.keys, read.summary.empty), (vec!["7".into(), "8".into()], 3));
}

#[test]
fn columns_are_found_as_in_a_table() {
    let content = "{\"a\":\"x\",\"b\":\"y\"}\n{\"b\":\"v\",\"a\":\"u\"}\n";
    assert_eq!(file("t.json", content).columns(&["b", "1"]).keys(), ["y\x1fx", "v\x1fu"]);
    assert_eq!(file("t.jsonl", "{\"a\":1}\n").keys(), ["1"]);
    assert_eq!(
        file("t.jsonl", content).with(|plan| plan.whole_records = true).keys(),
        Vec::from_iter(content.lines())
    );
    file("t.jsonl", content).fails_with(&["--column", "\"a\", \"b\""]);
    file("t.jsonl", content).columns(&["c"]).fails_with(&["no column \"c\"", "\"a\", \"b\""]);
}

#[test]
fn lines_that_give_no_key_are_invalid() {
    let deep = format!("{{\"id\":{}", "[".repeat(50_000));
    for (line, cause) in [
        ("{\"id\":1", "not valid JSON"),
        ("{\"id\":1} {\"id\":2}", "not valid JSON"),
        (&deep, "not valid JSON"),
        ("[1]", "not a JSON object"),
        ("{\"id\":[1]}", "an object or an array"),
        ("{\"id\":\"\\ud800\"}", "surrogate"),
    ] {
        let inputs = file("t.jsonl", format!("{line}\n{{\"id\":3}}\n")).columns(&["id"]);
        inputs.fails_with(&["line 1", cause]);
        assert_eq!(inputs.skipping().keys(), ["3"]);
    }
}
