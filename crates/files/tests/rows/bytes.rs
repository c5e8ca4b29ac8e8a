//! Compression and encodings.

use bloomgate_keys::Rule;

use crate::support::{Inputs, file, files, gzip};

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn utf_16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn encoded(inputs: Inputs, name: &str) -> Inputs {
    inputs.with(|plan| plan.encoding = name.parse().unwrap())
}

/// `번호,이름`, `1,홍길동` and `2,똠방`, as Excel saves "CSV" on Korean Windows. EUC-KR proper lacks 똠.
const CP949: &[u8] =
    b"\xb9\xf8\xc8\xa3,\xc0\xcc\xb8\xa7\r\n1,\xc8\xab\xb1\xe6\xb5\xbf\r\n2,\x8c\x63\xb9\xe6\r\n";

#[test]
fn compressed_files_are_read_through_all_their_members() {
    for (extension, compress) in [("gz", gzip as fn(&[u8]) -> Vec<u8>), ("zst", zstd)] {
        let content = [compress(b"id\na"), compress(b""), compress(b"b\nc\n")].concat();
        assert_eq!(file(&format!("t.csv.{extension}"), &content).keys(), ["ab", "c"]);
        assert_eq!(file("unnamed", &content).keys(), ["id", "ab", "c"]);
    }
}

#[test]
fn every_truncation_of_a_compressed_file_is_an_error() {
    let content: String = (0..60).map(|number| format!("{}\n", number * 7919)).collect();
    for (name, whole) in
        [("keys.gz", gzip(content.as_bytes())), ("keys.zst", zstd(content.as_bytes()))]
    {
        for length in 0..whole.len() {
            file(name, &whole[..length]).skipping().fails_with(&[name, "truncated"]);
        }
    }
}

#[test]
fn damage_late_in_a_large_file_is_an_error() {
    let content: String = (0..40_000).map(|number| format!("{number}\n")).collect();
    let mut whole = gzip(content.as_bytes());
    file("keys.gz", &whole[..whole.len() - 100]).fails_with(&["truncated"]);
    let checksum = whole.len() - 6;
    whole[checksum] ^= 1;
    file("keys.gz", whole).fails_with(&["cannot decompress"]);
}

#[test]
fn cp949_is_read_and_printed_back() {
    for block_bytes in [1, 3, 1000] {
        let inputs =
            encoded(file("t.csv", CP949), "cp949").columns(&["이름"]).blocks(block_bytes, 2);
        assert_eq!(inputs.keys(), ["홍길동", "똠방"]);
        assert_eq!(inputs.print(|_| true).unwrap(), CP949);
    }
}

#[test]
fn cp949_without_the_flag_names_it() {
    for column in ["이름", "1"] {
        file("t.csv", CP949).columns(&[column]).skipping().fails_with(&["line 1", "--encoding"]);
    }
}

#[test]
fn malformed_text_is_refused_and_never_replaced() {
    let content = b"a\n\xb9\xf8\xff\nb\n\xb9";
    encoded(file("keys", content), "cp949").rule(Rule::Exact).fails_with(&["line 2", "not EUC-KR"]);
    assert_eq!(encoded(file("keys", content), "cp949").skipping().read().summary.skipped, 2);
    file("keys", b"\xff\xfea\0\n\0\x00\xd8\n\0").fails_with(&["line 2", "not UTF-16LE"]);
}

/// Excel's "Unicode Text": UTF-16LE with a mark, tabs and CRLF, named `.txt`.
#[test]
fn marked_utf_16_needs_no_flag() {
    // The code of 上 holds the byte of a newline.
    let table = "\u{feff}번호\t이름\r\n1\t홍길동\r\n2\t\"上\n😀\"\r\n";
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let content = utf_16(table, unit);
        let inputs = file("t.txt", &content).columns(&["이름"]);
        assert_eq!(inputs.keys(), ["홍길동", "上\n😀"]);
        assert_eq!(inputs.print(|_| true).unwrap(), content);
    }
}

#[test]
fn unmarked_utf_16_needs_the_flag() {
    for (name, unit) in
        [("utf-16le", u16::to_le_bytes as fn(u16) -> _), ("utf-16be", u16::to_be_bytes)]
    {
        for (text, first) in [("alice\r\nbob\r\n", "alice"), ("가나\nbob\n", "가나"), ("1\n2", "1")]
        {
            let inputs = file("keys", utf_16(text, unit));
            inputs.fails_with(&["--encoding"]);
            assert_eq!(encoded(inputs, name).keys()[0], first);
        }
    }
}

#[test]
fn later_inputs_are_printed_in_the_first_encoding_or_refused() {
    let both = |name: &str| {
        let marked = format!("\u{feff}번호,이름\r\n3,{name}\r\n");
        encoded(files(&[("one.csv", CP949), ("two.csv", marked.as_bytes())]), "cp949")
            .columns(&["번호"])
    };
    assert_eq!(both("홍").print(|_| true).unwrap(), [CP949, b"3,\xc8\xab\r\n"].concat());
    assert!(
        both("😀").print(|_| true).unwrap_err().to_string().contains("cannot be written in EUC-KR")
    );
}

#[test]
fn a_workbook_is_named_as_such() {
    file("users.xlsx", b"PK\x03\x04\x14\x00\n").fails_with(&["save it as CSV"]);
}
