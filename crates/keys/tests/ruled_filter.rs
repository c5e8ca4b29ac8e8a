//! A filter paired with its rule.

use bloomgate_filter::BloomFilter;
use bloomgate_keys::{Error, Rejection, Rule, RuledFilter};

fn filter_of(rule: Rule, spellings: &[&str]) -> RuledFilter {
    let mut filter = RuledFilter::new(10_000, 1e-9, rule).unwrap();
    filter.insert_many(spellings).unwrap();
    filter
}

#[test]
fn single_and_batch_calls_apply_the_same_rule() {
    let spellings: Vec<String> = (0..1000).map(|number| format!("Kim철수{number}")).collect();
    for (rule, ignores_case) in [(Rule::Exact, false), (Rule::Username, true)] {
        let mut filter = filter_of(rule, &[]);
        assert_eq!(filter.insert_many(&spellings[..700]).unwrap(), 700);
        assert!(filter.insert(&spellings[700]).unwrap());

        let mut found = vec![false; 1000];
        filter.contains_many(&spellings, &mut found).unwrap();
        for (number, spelling) in spellings.iter().enumerate() {
            assert_eq!(found[number], number <= 700);
            assert_eq!(filter.contains(spelling), Ok(number <= 700));
        }
        let mut new = [false; 2];
        filter.insert_many_new(&["KIM철수1", "lee"], &mut new).unwrap();
        assert_eq!(new, [!ignores_case, true]);
    }
}

#[test]
fn a_batch_with_an_invalid_spelling_adds_nothing() {
    let mut filter = filter_of(Rule::Username, &[]);
    let mut spellings = vec!["alice"; 1000];
    spellings[600] = "al ice";
    assert!(matches!(
        filter.insert_many(&spellings),
        Err(Error::RejectedInBatch(bloomgate_keys::RejectedInBatch {
            index: 600,
            rejection: Rejection::Space(' ')
        }))
    ));
    assert_eq!(filter.contains("alice"), Ok(false));
    assert_eq!(filter.contains(""), Err(Rejection::Empty));
}

#[test]
fn a_file_keeps_its_rule() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys.bloom");
    for rule in Rule::ALL {
        filter_of(rule, &[]).save(&path).unwrap();
        assert_eq!(RuledFilter::open(&path).unwrap().rule(), rule);
        assert_eq!(BloomFilter::open(&path).is_ok(), rule == Rule::Exact);
    }
    let mut bytes = Vec::new();
    filter_of(Rule::Digits, &["010-1234"]).write_to(&mut bytes).unwrap();
    assert_eq!(RuledFilter::read_from(&bytes[..]).unwrap().contains("０１０ 1234"), Ok(true));
}

#[test]
fn a_rule_from_a_later_release_is_refused() {
    let mut bytes = Vec::new();
    BloomFilter::new(1, 0.01).unwrap().write_with_rule(&mut bytes, "phone").unwrap();
    assert!(matches!(RuledFilter::read_from(&bytes[..]), Err(Error::UnknownRule(_))));
}

#[test]
fn only_filters_of_one_rule_merge() {
    let mut filter = filter_of(Rule::Username, &["alice"]);
    filter.union(&filter_of(Rule::Username, &["Bob"])).unwrap();
    let unlike = filter.union(&filter_of(Rule::Text, &["carol"]));
    assert!(matches!(unlike, Err(Error::UnlikeRules { ours: Rule::Username, theirs: Rule::Text })));
    assert_eq!(
        ["alice", "bob", "carol"].map(|name| filter.contains(name)),
        [true, true, false].map(Ok)
    );
}
