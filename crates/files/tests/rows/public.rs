//! Real files: Max Ogden's csv-spectrum, and lists of URLs and domains.

use std::collections::HashSet;

use bloomgate_files::Plan;
use bloomgate_keys::Rule;
use serde_json::Value;

use crate::support::{file, public, read};

#[test]
fn every_column_of_csv_spectrum_is_as_expected() {
    let Some(folder) = public("csv") else { return };
    let mut tables = 0;
    for entry in folder.join("csvs").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let expected = folder.join("json").join(path.with_extension("json").file_name().unwrap());
        let rows = match serde_json::from_slice(&std::fs::read(expected).unwrap()).unwrap() {
            Value::Array(rows) => rows,
            // One expected file is a bare object, and has another phone number than its table.
            mut row => {
                row["Contact Phone Number"] = "2095257564".into();
                vec![row]
            }
        };
        for name in rows[0].as_object().unwrap().keys() {
            let values: Vec<_> = rows
                .iter()
                .filter_map(|row| row[name].as_str())
                .filter(|value| !value.is_empty())
                .collect();
            for block_bytes in [2, 4096] {
                let inputs =
                    file("t.csv", std::fs::read(&path).unwrap()).rule(Rule::Exact).columns(&[name]);
                assert_eq!(inputs.blocks(block_bytes, 2).keys(), values, "{path:?}: {name}");
            }
        }
        tables += 1;
    }
    assert_eq!(tables, 12);
}

#[test]
fn urls_with_stray_quotes_stay_apart() {
    let Some(path) = public("urls/kasztp.txt.gz") else { return };
    let mut plan = Plan::new([path], Rule::Exact);
    let urls = read(&plan).unwrap().keys;
    assert_eq!((urls.len(), HashSet::<_>::from_iter(&urls).len()), (48_010, 47_940));
    assert_eq!([&urls[0], &urls[48_009]], ["https://www.sec.gov/edgar.shtml", "https://"]);
    assert_eq!(urls.iter().filter(|url| url.starts_with("https://\"")).count(), 150);

    (plan.no_header, plan.delimiter) = (true, Some(b'\t'));
    assert_eq!(read(&plan).unwrap().keys, urls);
}

#[test]
fn a_list_of_domains_is_read_whole() {
    let Some(path) = public("urls/opendns-top-domains.txt") else { return };
    let content = std::fs::read_to_string(&path).unwrap();
    assert_eq!(read(&Plan::new([path], Rule::Text)).unwrap().keys, Vec::from_iter(content.lines()));
}
