use crate::scratch::Scratch;

#[test]
fn shows_the_textbook_filter_beside_ours() {
    let scratch = Scratch::new();
    let plan = scratch.json("plan --capacity 1B --error-rate 1%");
    assert_eq!((&plan["capacity"], &plan["error_rate"]), (&1_000_000_000.into(), &0.01.into()));
    assert_eq!(plan["textbook"], serde_json::json!({ "bits": 9_585_058_378u64, "hashes": 7 }));
    assert!((1_200_000_000..=1_300_000_000).contains(&plan["bytes"].as_u64().unwrap()));
    assert!(plan["overfilled"][0]["error_rate"].as_f64().unwrap() > 0.1);

    let text = scratch.ok("plan --capacity 1,000,000,000", "");
    for fact in ["1%", "9,585,058,378", "1.20 GB", "2,000,000,000 keys"] {
        assert!(text.contains(fact), "no {fact} in {text}");
    }
}

#[test]
fn any_two_give_the_third() {
    let scratch = Scratch::new();
    let by_rate = scratch.json("plan --memory 256M --error-rate 2e-2");
    assert!((255 << 20..=256 << 20).contains(&by_rate["bytes"].as_u64().unwrap()));
    let by_capacity =
        scratch.json(&format!("plan --memory 256M --capacity {}", by_rate["capacity"]));
    assert_eq!(by_capacity["error_rate"], 0.02);
}

#[test]
fn a_plan_for_a_larger_machine_is_still_shown() {
    let output = Scratch::new().run("plan --capacity 1e13", "");
    assert!(output.status.success() && !output.stdout.is_empty());
    assert!(crate::scratch::text(&output.stderr).contains("On this machine"));
}

#[test]
fn impossible_plans_are_refused() {
    let scratch = Scratch::new();
    scratch.refuses("plan --error-rate 1%", "", &["--capacity", "--memory"]);
    scratch.refuses("plan --capacity 0", "", &["capacity must be"]);
    scratch.refuses("plan --capacity 1e9 --memory 1M", "", &["too few"]);
    scratch.refuses("plan --capacity 1e9 --memory 1G --error-rate 1%", "", &["too few"]);
    for rate in ["0", "1", "NaN"] {
        scratch.refuses(&format!("plan --capacity 1M --error-rate {rate}"), "", &["such as 0.01"]);
    }
}
