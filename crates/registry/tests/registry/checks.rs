use std::collections::HashSet;

use super::*;

#[tokio::test]
async fn a_batch_is_answered_in_order_by_rules_filter_and_database() {
    let site = Site::new();
    let registry = site.start().await;
    claim(&registry, "Alice").await;
    claim(&registry, "홍길동").await;

    let ids = ["a b", "ＡＬＩＣＥ", "bob", "ADMIN", "홍길동", "김철수"];
    let verdicts = registry.check(&ids, CheckOptions::default()).await.unwrap();

    use Verdict::*;
    assert!(matches!(verdicts[0], Invalid(_)));
    assert_eq!(verdicts[1..], [Taken, AvailableByFilter, Reserved, Taken, AvailableByFilter]);
    let stats = registry.stats().await.unwrap();
    assert_eq!((stats.checks, stats.decided_by_filter, stats.database_queries), (6, 2, 2));
}

#[tokio::test]
async fn unconfirmed_hits_are_only_probably_taken() {
    let site = Site::new();
    let registry = site.start().await;
    claim(&registry, "alice").await;

    let options = CheckOptions { confirm: false, ..CheckOptions::default() };
    let verdicts = registry.check(&["alice", "bob"], options).await.unwrap();

    assert_eq!(verdicts, [Verdict::ProbablyTaken, Verdict::AvailableByFilter]);
    assert_eq!(registry.stats().await.unwrap().database_queries, 0);
}

#[tokio::test]
async fn false_positives_are_corrected_and_counted() {
    let mut site = Site::new();
    site.settings.error_rate = 0.1;
    site.import(&names("user", 80_000));
    let registry = site.start().await;

    let verdicts = registry.check(&names("free", 50_000), CheckOptions::default()).await.unwrap();

    assert!(verdicts.iter().all(Verdict::is_available));
    let corrected =
        verdicts.iter().filter(|&verdict| *verdict == Verdict::AvailableByDatabase).count();
    assert!((500..5_000).contains(&corrected), "{corrected}");
    assert_eq!(
        registry.stats().await.unwrap().filter.observed_error_rate,
        corrected as f64 / 50_000.0
    );
}

#[tokio::test]
async fn checks_need_no_poll_while_nothing_is_committed() {
    let site = Site::new();
    let registry = site.start().await;
    claim(&registry, "alice").await;
    for id in names("free", 2_000) {
        check(&registry, &id).await;
    }
    assert!(registry.stats().await.unwrap().polls < 200);
}

#[tokio::test]
async fn a_caller_that_accepts_staleness_does_not_wait_for_polls() {
    let site = Site::new();
    let registry = site.start().await;
    check(&registry, "first").await;
    let options =
        CheckOptions { max_staleness: Some(Duration::from_secs(60)), ..CheckOptions::default() };
    for id in names("user", 300) {
        claim(&registry, &id).await;
        registry.check(&["free"], options).await.unwrap();
    }
    assert!(registry.stats().await.unwrap().polls < 150);
}

#[tokio::test]
async fn exact_keys_may_be_any_bytes() {
    let site = Site::with_rule(Rule::Exact);
    let ids: [&[u8]; 5] = [b"", b"a", b"a\0", b"\xff\xfe", b"007"];
    site.import(&ids);
    let registry = site.start().await;

    let verdicts = registry.check(&ids, CheckOptions::default()).await.unwrap();
    assert_eq!(verdicts, vec![Verdict::Taken; 5]);
    for other in ["A", "a\0\0", "7"] {
        claim(&registry, other).await;
    }
}

#[tokio::test]
async fn suggestions_are_valid_available_and_different() {
    let site = Site::new();
    site.import(&[names("alice", 1_000), names("alice_", 1_000)].concat());
    let registry = site.start().await;

    for id in ["alice", "Alice", "홍길동", "hong gildong", &"가".repeat(64)] {
        let suggestions = registry.suggest(id, 20).await.unwrap();
        assert_eq!(suggestions.iter().collect::<HashSet<_>>().len(), 20, "{id}");
        for suggestion in suggestions {
            claim(&registry, &suggestion).await;
        }
    }
    assert!(registry.suggest("😀", 5).await.unwrap().is_empty());
}

#[tokio::test]
async fn suggested_addresses_keep_their_domain() {
    let site = Site::with_rule(Rule::Email);
    let suggestions = site.start().await.suggest("kim@example.kr", 5).await.unwrap();
    assert_eq!(suggestions.len(), 5);
    assert!(suggestions.iter().all(|id| id.starts_with("kim") && id.ends_with("@example.kr")));
}
