use bloomgate_filter::BloomFilter;

use crate::scratch::{Scratch, keys};

#[test]
fn describes_a_filter() {
    let scratch = Scratch::new();
    scratch.ok("build -o f --capacity 20k --error-rate 0.1% --seed 5", keys(0..10_000));
    let info = scratch.json("info f");
    let plan = scratch.json("plan --capacity 20k --error-rate 0.1%");
    for field in ["capacity", "error_rate", "bytes", "hashes"] {
        assert!(info[field].is_number() && info[field] == plan[field], "{field}");
    }
    assert_eq!(
        (&info["rule"], &info["seed"], &info["layers"]),
        (&"text".into(), &5.into(), &1.into())
    );
    assert!((9_800..10_200).contains(&info["estimated_keys"].as_u64().unwrap()));
    let number = |field: &str| info[field].as_f64().unwrap();
    let fill = 1.0 - (-10_000.0 * number("hashes") / (8.0 * number("bytes"))).exp();
    assert!((number("fill") - fill).abs() < 0.01);
    assert!((1e-8..1e-4).contains(&number("estimated_error_rate")));
    assert!(scratch.ok("info f", "").contains("within its capacity"));
}

#[test]
fn says_what_to_do_about_a_grown_filter() {
    let scratch = Scratch::new();
    scratch.ok("build -o f --capacity 100", keys(0..12_200));
    scratch.assert_holds("f", &keys(0..12_200));
    let text = scratch.ok("info f", "");
    assert!(text.contains("has grown") && text.contains("--capacity 25,000"), "{text}");
}

#[test]
fn says_what_to_do_about_a_saturated_filter() {
    let scratch = Scratch::new();
    let mut filter = BloomFilter::builder(100, 0.01).fixed().build().unwrap();
    assert!(keys(0..1000).lines().any(|key| filter.insert(key).is_err()));
    filter.save(scratch.path("f")).unwrap();
    let text = scratch.ok("info f", "");
    assert!(text.contains("is saturated") && text.contains("--capacity"), "{text}");
    scratch.refuses("add f", keys(1000..1100), &["full"]);
}

#[test]
fn every_command_refuses_a_damaged_file_by_name() {
    let scratch = Scratch::new();
    scratch.ok("build -o good", keys(0..1000));
    let good = scratch.read("good");
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for (bytes, cause) in [
        (&flipped[..], "bad: the filter file is damaged"),
        (&good[..good.len() - 1], "bad: the filter file is truncated"),
        (keys(0..100).as_bytes(), "bad: not a bloomgate filter"),
    ] {
        scratch.write("bad", bytes);
        for arguments in ["info bad", "check bad", "add bad", "merge good bad -o out"] {
            scratch.refuses(arguments, "user1\n", &[cause]);
        }
        assert_eq!(scratch.read("bad"), bytes);
    }
    assert_eq!(scratch.names(), ["bad", "good"]);
}
