use crate::scratch::{Scratch, keys};

#[test]
fn filters_built_alike_merge_also_into_one_of_them() {
    let scratch = Scratch::new();
    scratch.ok(
        "build -o a --capacity 30k --error-rate 1e-4 --seed 9 --rule username",
        keys(0..10_000),
    );
    scratch.ok("build -o b --like a", keys(10_000..20_000).to_uppercase());
    scratch.ok("build -o c --like b", keys(20_000..30_000));
    scratch.ok("merge a b c -o b", "");
    scratch.assert_holds("b", &keys(0..30_000));
    assert!(scratch.json("info b")["estimated_error_rate"].as_f64().unwrap() <= 1e-4);
}

#[test]
fn like_takes_no_other_shape() {
    let scratch = Scratch::new();
    scratch.ok("build -o a", "alice\n");
    scratch.refuses("build -o b --like a --capacity 5", "", &["--capacity"]);
    scratch.refuses("build -o b --like a --rule exact", "", &["a has the rule text"]);
}

#[test]
fn unlike_filters_are_refused() {
    let scratch = Scratch::new();
    scratch.ok("build -o a --capacity 100", "");
    for (flags, cause) in [
        ("--capacity 200", "capacity differs"),
        ("--capacity 100 --seed 1", "seed differs"),
        ("--capacity 100 --rule exact", "rule differs"),
        ("--capacity 100 --error-rate 2%", "error rate differs"),
    ] {
        scratch.ok(&format!("build -o b {flags}"), "");
        scratch.refuses("merge a b -o out", "", &["a and b", cause, "--like"]);
    }
    assert_eq!(scratch.names(), ["a", "b"]);
}

#[test]
fn a_merge_that_would_break_the_rate_changes_nothing() {
    let scratch = Scratch::new();
    scratch.ok("build -o a", keys(0..10_000));
    scratch.ok("build -o b --like a", keys(10_000..20_000));
    let before = scratch.read("a");
    scratch.refuses("merge a b -o a", "", &["error rate", "capacity of all the keys"]);
    assert_eq!(scratch.read("a"), before);
}
