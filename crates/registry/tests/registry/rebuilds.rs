use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_that_outgrew_its_plan_is_replaced_without_losing_a_key() {
    let site = Site::new();
    let registry = site.start().await;
    let ids = names("user", 150_000);
    site.import(&ids);
    assert_eq!(count(&registry, &ids, Verdict::Taken).await, ids.len());

    // Claims go on through the rebuild and the swap.
    let mut claimed = Vec::new();
    let started = Instant::now();
    while registry.stats().await.unwrap().filter.layers > 1 {
        let id = format!("late{}", claimed.len());
        claim(&registry, &id).await;
        assert_eq!(check(&registry, &id).await, Verdict::Taken);
        claimed.push(id);
        assert!(started.elapsed() < Duration::from_secs(60));
    }

    let filter = registry.stats().await.unwrap().filter;
    assert!(filter.layers == 1 && filter.capacity > 150_000, "{filter:?}");
    assert_eq!(count(&registry, &ids, Verdict::Taken).await, ids.len());
    assert_eq!(count(&registry, &claimed, Verdict::Taken).await, claimed.len());
    assert!(count(&registry, &names("free", 50_000), Verdict::AvailableByFilter).await >= 49_450);
}

#[tokio::test]
async fn the_bits_of_released_keys_are_shed() {
    let site = Site::new();
    let gone = names("gone", 500);
    site.import(&[gone.clone(), names("kept", 500)].concat());
    let registry = site.start().await;

    for id in &gone {
        registry.release(id, None).await.unwrap();
    }

    let started = Instant::now();
    while count(&registry, &gone, Verdict::AvailableByFilter).await < 400 {
        assert!(started.elapsed() < Duration::from_secs(60));
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert_eq!(count(&registry, &names("kept", 500), Verdict::Taken).await, 500);
}
