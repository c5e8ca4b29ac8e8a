//! CSV and TSV as people and spreadsheets save them.

use bloomgate_files::Format;

use crate::support::{file, files};

#[test]
fn the_header_is_the_first_row_that_holds_the_names() {
    for content in [
        "no,user\n1,a\n2,b\n",
        "no;USER\r\n1,5;a\r\n2,5;b",
        "no\t User \n1\ta\n\n2\tb\n\t\n",
        "no|user|\n1|a|\n2|b|\n",
        "\u{feff}\"no\",\"user\"\n\"1\",\"a\"\n2,\"b\" \n",
        "sep=;\nno;user\n1;a\n2;b\n",
        "Users, 2026,,\n\"never closed\n,,\nno,user,note\n1,a\n2,b,x,,\n",
        "\"no,\nreally\",user\n1,a\n2,b\n",
        "\"a,b,c\";user\n1;a\n2;b\n",
        "no,user\r1,a\r2,b\r",
        "user\na\nb",
    ] {
        for name in ["t.csv", "t.TSV", "t.txt"] {
            assert_eq!(
                file(name, content).columns(&["user"]).keys(),
                ["a", "b"],
                "{name}: {content:?}"
            );
        }
    }
}

#[test]
fn a_name_matches_in_any_unicode_form_and_exact_case_wins() {
    let decomposed = "\u{110b}\u{1175}\u{1105}\u{1173}\u{11b7}";
    assert_eq!(file("t.csv", format!("n,{decomposed}\n1,a\n")).columns(&["이름"]).keys(), ["a"]);
    assert_eq!(file("t.csv", "ID,id\n1,2\n").columns(&["id"]).keys(), ["2"]);
    file("t.csv", "id,x,id\n1,2,3\n").columns(&["id"]).fails_with(&["columns 1 and 3"]);
}

#[test]
fn a_number_is_a_position_before_it_is_a_name() {
    let keys = |column| file("t.csv", "\nx;1;2024\na;b;c\n").columns(&[column]);
    assert_eq!(keys("1").keys(), ["a"]);
    assert_eq!(keys("2024").keys(), ["c"]);
    keys("4").fails_with(&["no column \"4\"", "\"x\", \"1\", \"2024\""]);
    keys("0").fails_with(&["count from 1"]);
}

#[test]
fn a_title_is_not_taken_for_the_header_of_a_numbered_column() {
    for content in ["Users\nid,name\n1,a\n", "Users,\nid,name\n1,a\n"] {
        file("t.csv", content).columns(&["1"]).fails_with(&["line 2", "title"]);
    }
}

#[test]
fn without_a_column_the_key_is_the_only_one() {
    assert_eq!(file("t.csv", "id\n\"a,b\"\nc;d\n").keys(), ["a,b", "c;d"]);
    assert_eq!(file("t.csv", "id,\na,\n").keys(), ["a"]);
    file("t.csv", "id;name\n1;a\n").fails_with(&["t.csv", "--column", "\"id\", \"name\""]);
}

#[test]
fn whole_records_compare_values_and_not_their_quoting() {
    let keys = file("t.csv", "x,y\nab,c\n\"ab\",\"c\"\na,bc\nab\nab, \nab\x1fc\n\n")
        .with(|plan| plan.whole_records = true)
        .keys();
    assert_eq!(keys, ["ab\x1fc", "ab\x1fc", "a\x1fbc", "ab", "ab", "ab\x1b\x1fc"]);
}

#[test]
fn an_unknown_column_lists_those_that_exist() {
    let rows = "1;a,b\n".repeat(500);
    for content in
        ["id;name\n".to_owned(), "id;name\n1;a\n".into(), format!("Users\nid;name\n{rows}")]
    {
        file("t.csv", content)
            .columns(&["email"])
            .fails_with(&["t.csv: no column \"email\"", "are \"id\", \"name\""]);
    }
}

#[test]
fn without_a_header_the_first_row_is_data() {
    let table = |content: &str| file("t.csv", content).with(|plan| plan.no_header = true);
    assert_eq!(table("1;a\n2;b\n").columns(&["2"]).keys(), ["a", "b"]);
    assert_eq!(table("a;b\nc\n").keys(), ["a;b", "c"]);
    assert_eq!(table("1,a\n2,b\n").columns(&["1"]).print(|key| key == b"2").unwrap(), b"2,b\n");
    table("1,a\n").columns(&["name"]).fails_with(&["--no-header"]);
}

#[test]
fn format_and_delimiter_can_be_stated() {
    let content = "a:b,c,d\n1:2,3,4\n";
    assert_eq!(
        file("t", content).columns(&["a"]).with(|plan| plan.delimiter = Some(b':')).keys(),
        ["1"]
    );
    assert_eq!(
        file("t.csv", content).with(|plan| plan.format = Some(Format::Lines)).keys().len(),
        2
    );
    file("t", content).with(|plan| plan.delimiter = Some(b'"')).fails_with(&["--delimiter"]);
    file("t", content)
        .columns(&["a"])
        .with(|plan| plan.format = Some(Format::Lines))
        .fails_with(&["no columns"]);
}

#[test]
fn rows_whose_key_is_in_doubt_are_invalid() {
    let content = "name,id\n\"a\nb\",1\nKim, Minsu,2\nTotal\n\"Big\" Joe,3\n5\" disk,4\n";
    let inputs = file("t.csv", content).columns(&["id"]);
    inputs.fails_with(&["line 4", "3 fields in a table of 2"]);
    let read = inputs.skipping().read();
    assert_eq!(read.keys, ["1", "4"]);
    let rejected: Vec<_> =
        read.rejected.iter().map(|(line, spelling, _)| (*line, spelling.as_str())).collect();
    assert_eq!(rejected, [(4, "Kim, Minsu,2"), (5, "Total"), (6, "\"Big\" Joe,3")]);
}

#[test]
fn an_unclosed_quote_is_never_skipped() {
    file("t.csv", "id\na\n\"b\nc\n").skipping().fails_with(&["line 3", "never closes"]);
    file("t.tsv", "\"id\na\n").skipping().fails_with(&["line 1", "never closes"]);
}

#[test]
fn several_inputs_print_under_one_header_in_the_first_format() {
    let inputs = files(&[
        ("blank.csv", b"\n"),
        ("one.csv", b"Title\r\nid,note\r\n1,\"x\""),
        ("two.csv", b"ID,Note\r\n2,y\r\n"),
        ("three.tsv", b"id\tnote\n3\ta,\"b\"\n"),
    ]);
    let inputs = inputs.columns(&["id"]);
    assert_eq!(
        inputs.print(|_| true).unwrap(),
        b"id,note\r\n1,\"x\"\r\n2,y\r\n3,\"a,\"\"b\"\"\"\r\n"
    );
    assert_eq!(inputs.print(|_| false).unwrap(), b"id,note\r\n");
    assert_eq!(file("t.csv", "id").print(|_| true).unwrap(), b"id\n");
}

#[test]
fn inputs_that_do_not_fit_together_are_refused() {
    let inputs = files(&[("one.csv", b"id,a\n1,2\n"), ("two.csv", b"a,id\n1,2\n")]);
    inputs.columns(&["id"]).fails_with(&["two.csv: its header", "one.csv"]);

    let inputs = files(&[("one.csv", b"id\n1\n"), ("two.jsonl", b"{\"id\":2}\n")]);
    assert_eq!(inputs.keys(), ["1", "2"]);
    assert!(inputs.print(|_| true).unwrap_err().to_string().contains("formats differ"));
}
