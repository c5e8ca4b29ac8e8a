//! Seeded comparisons with simpler readers, in blocks so small that every boundary is met.

use bloomgate_files::composite_key;
use bloomgate_keys::Rule;
use fastrand::Rng;
use serde_json::Value;

use crate::support::{Inputs, file, gzip, read, text};

fn random_text(random: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

/// The content as a plain file, which is read in parallel, or a compressed one, which is streamed.
fn in_tiny_blocks(random: &mut Rng, name: &str, content: &[u8]) -> Inputs {
    let inputs = if random.bool() { file(name, content) } else { file(name, gzip(content)) };
    let most = if random.bool() { 9 } else { 300 };
    inputs.blocks(random.usize(1..most), random.usize(1..=3))
}

#[test]
fn lines_agree_with_the_standard_library() {
    let pieces = [
        "a",
        "bc",
        "\n",
        "\n",
        "\r\n",
        " ",
        "\t",
        "\"",
        ",",
        "홍",
        "e\u{301}",
        "\u{3000}",
        "\x0b",
        "0123456789",
    ];
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let rule = [Rule::Exact, Rule::Text, Rule::Username][random.usize(..3)];
        let content = random_text(random, &pieces, 200);
        let (mut keys, mut spellings, mut lines, mut rejected) = (vec![], vec![], vec![], vec![]);
        for (line, spelling) in (1..).zip(content.lines()) {
            match rule.key(spelling.as_bytes()) {
                Ok(key) if !key.is_empty() => {
                    keys.push(text(&key));
                    spellings.push(spelling.to_owned());
                    lines.push(line);
                }
                Err(why) if !spelling.trim().is_empty() => {
                    rejected.push((line, spelling.into(), why.to_string()))
                }
                _ => {}
            }
        }
        let read = in_tiny_blocks(random, "keys", content.as_bytes()).rule(rule).skipping().read();
        assert_eq!(
            (read.keys, read.spellings, read.lines, read.rejected),
            (keys, spellings, lines, rejected),
            "{seed}"
        );
        assert_eq!(read.summary.rows, content.lines().count() as u64, "{seed}");
    }
}

#[test]
fn tables_agree_with_the_csv_crate_and_print_back_unchanged() {
    let pieces = ["a", "bc", "\n", "\r\n", " ", "\"", "\"", ",", ";", "\t", "홍", "\x1f"];
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let mut writer = csv::WriterBuilder::new()
            .delimiter(b",;\t|"[random.usize(..4)])
            .terminator(if random.bool() {
                csv::Terminator::CRLF
            } else {
                csv::Terminator::Any(b'\n')
            })
            .quote_style(if random.bool() {
                csv::QuoteStyle::Always
            } else {
                csv::QuoteStyle::Necessary
            })
            .from_writer(Vec::new());
        let names = ["x", "y", "z"];
        writer.write_record(names).unwrap();
        let columns: Vec<_> = (0..random.usize(1..=2)).map(|_| random.usize(..3)).collect();
        let (mut keys, mut lines) = (vec![], vec![]);
        for _ in 0..random.usize(..25) {
            writer.flush().unwrap();
            let line = 1 + writer.get_ref().iter().filter(|&&byte| byte == b'\n').count() as u64;
            let record = names.map(|_| random_text(random, &pieces, 5));
            writer.write_record(&record).unwrap();
            let key = composite_key(
                Rule::Exact,
                &columns.iter().map(|&at| &record[at]).collect::<Vec<_>>(),
            )
            .unwrap();
            if !key.is_empty() {
                keys.push(text(&key));
                lines.push(line);
            }
        }
        let content = writer.into_inner().unwrap();
        let columns: Vec<_> = columns.iter().map(|&at| names[at]).collect();
        let inputs =
            in_tiny_blocks(random, "table.csv", &content).rule(Rule::Exact).columns(&columns);
        let read = inputs.read();
        assert_eq!((read.keys, read.lines), (keys, lines), "{seed}");
        assert_eq!(inputs.print(|_| true).unwrap(), content, "{seed}");
    }
}

#[test]
fn stray_quotes_divide_rows_as_in_the_csv_crate() {
    let mut closed = 0;
    for seed in 0..600 {
        let random = &mut Rng::with_seed(seed);
        let body = random_text(random, &["a", "b", "\n", "\"", "\"", ",", "\"\""], 80);
        let content = format!("key{}\n{body}\nend\n", ",other".repeat(80));
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(content.as_bytes());
        let records: Vec<_> = reader.records().map(Result::unwrap).collect();
        let inputs = in_tiny_blocks(random, "table.csv", content.as_bytes());
        let inputs = inputs.rule(Rule::Exact).columns(&["key"]).skipping();
        if records[records.len() - 1] != vec!["end"] {
            inputs.fails_with(&["never closes"]);
            continue;
        }
        closed += 1;
        let read = read(&inputs.plan).unwrap();
        // The csv crate takes text after a closing quote, where we reject the row.
        let line = |record: &csv::StringRecord| {
            let start = record.position().unwrap();
            start.line()
                + content[start.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count()
                    as u64
        };
        let (rejected, valid): (Vec<_>, Vec<_>) = records
            .iter()
            .partition(|record| read.rejected.iter().any(|row| row.0 == line(record)));
        assert_eq!(rejected.len(), read.rejected.len(), "{seed}");
        let expected: Vec<_> =
            valid.iter().map(|record| &record[0]).filter(|key| !key.is_empty()).collect();
        assert_eq!(read.keys, expected, "{seed}");
    }
    assert!((100..500).contains(&closed), "{closed}");
}

#[test]
fn json_lines_agree_with_serde_json_on_what_is_valid_and_on_the_key() {
    let values = [
        "7",
        "0",
        "1234567890123456789",
        "\"a\"",
        "\"홍길동, \\\"and\\\" more\"",
        "\"a long and plain string\"",
        "null",
        "[1, {\"id\": 2}]",
        "-0.5",
    ];
    let noise = ["", "", "\"", "\\", ",", ":", "{", "}", " ", "\t", "\x01", "0", "x"];
    let random = &mut Rng::with_seed(0);
    let mut lines = vec!["{\"id\":1}".to_owned()];
    for _ in 0..20_000 {
        let mut names = ["id", "other", "a rather longer name"];
        random.shuffle(&mut names);
        let fields = names.map(|name| {
            let value = values[random.usize(..if name == "id" { 7 } else { 9 })];
            format!("\"{name}\":{}{value}", random_text(random, &[" "], 1))
        });
        let mut line = format!("{{{}}}", fields[..random.usize(..=3)].join(","));
        let at = line.floor_char_boundary(random.usize(..=line.len()));
        let end = line.ceil_char_boundary(at + random.usize(..2));
        line.replace_range(at..end, noise[random.usize(..noise.len())]);
        lines.push(line);
    }
    let (mut keys, mut invalid) = (vec![], vec![]);
    for (number, line) in (1..).zip(&lines) {
        match serde_json::from_str::<serde_json::Map<_, _>>(line)
            .map(|mut object| object.remove("id"))
        {
            Err(_) => invalid.push(number),
            Ok(None | Some(Value::Null)) => {}
            Ok(Some(Value::String(key))) => keys.extend((!key.is_empty()).then_some(key)),
            Ok(Some(number)) => keys.push(number.to_string()),
        }
    }
    let read =
        file("t.jsonl", lines.join("\n")).rule(Rule::Exact).columns(&["id"]).skipping().read();
    assert!((5_000..15_000).contains(&invalid.len()));
    assert_eq!(Vec::from_iter(read.rejected.iter().map(|row| row.0)), invalid);
    assert_eq!(read.keys.iter().zip(&keys).find(|(ours, theirs)| ours != theirs), None);
    assert_eq!(read.keys.len(), keys.len());
}
