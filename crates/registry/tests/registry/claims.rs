use std::collections::HashMap;

use bloomgate_registry::Release;

use super::*;

#[tokio::test]
async fn only_the_owner_can_repeat_or_release_a_claim() {
    let site = Site::new();
    let registry = site.start().await;

    assert_eq!(registry.claim("Alice", Some("1")).await.unwrap(), Claim::Won);
    assert_eq!(registry.claim("alice", Some("1")).await.unwrap(), Claim::Repeated);
    assert_eq!(registry.claim("alice", Some("01")).await.unwrap(), Claim::Taken);
    assert_eq!(registry.claim("alice", None).await.unwrap(), Claim::Taken);
    assert_eq!(registry.claim("Admin", None).await.unwrap(), Claim::Taken);
    assert_eq!(registry.release("alice", None).await.unwrap(), Release::NotOwner);
    assert_eq!(registry.release("alice", Some("2")).await.unwrap(), Release::NotOwner);
    assert_eq!(registry.release("ALICE", Some("1")).await.unwrap(), Release::Released);
    assert_eq!(registry.release("alice", Some("1")).await.unwrap(), Release::NotClaimed);
    assert_eq!(check(&registry, "alice").await, Verdict::AvailableByDatabase);
}

/// Two registries on one file, restarts and a plain SQL writer, against a map.
#[tokio::test]
async fn random_histories_agree_with_a_model() {
    let site = Site::new();
    let mut registries = [site.start().await, site.start().await];
    let other = site.other_program();
    let mut model: HashMap<String, Option<&str>> = HashMap::new();
    let mut random = fastrand::Rng::with_seed(7);

    for step in 0..4_000 {
        let key = format!("user{}", random.u32(..step / 4 + 10));
        let id = if random.bool() { key.to_uppercase() } else { key.clone() };
        let owner = [None, Some("a"), Some("b")][random.usize(..3)];
        let registry = &mut registries[random.usize(..2)];
        match random.u32(..200) {
            0 => {
                *registry = site.start_loading();
            }
            1..=70 => {
                let expected = match model.get(&key) {
                    None => Claim::Won,
                    Some(holder) if holder.is_some() && *holder == owner => Claim::Repeated,
                    Some(_) => Claim::Taken,
                };
                assert_eq!(registry.claim(&id, owner).await.unwrap(), expected);
                model.entry(key.clone()).or_insert(owner);
            }
            71..=130 => {
                let expected = match model.get(&key) {
                    None => Release::NotClaimed,
                    Some(holder) if holder.is_some() && *holder != owner => Release::NotOwner,
                    Some(_) => model.remove(&key).map(|_| Release::Released).unwrap(),
                };
                assert_eq!(registry.release(&id, owner).await.unwrap(), expected);
            }
            131..=170 => {
                other
                    .execute("INSERT OR REPLACE INTO bloomgate_ids_users (key) VALUES (?1)", [&key])
                    .unwrap();
                model.insert(key.clone(), None);
            }
            _ => {
                other.execute("DELETE FROM bloomgate_ids_users WHERE key = ?1", [&key]).unwrap();
                model.remove(&key);
            }
        }
        for registry in &registries {
            assert_eq!(
                check(registry, &id).await.is_available(),
                !model.contains_key(&key),
                "step {step}"
            );
        }
    }
    assert_eq!(registries[0].stats().await.unwrap().ids, Some(model.len() as u64));
}

#[tokio::test]
async fn nothing_is_acknowledged_into_a_file_that_was_deleted() {
    for name in ["users.sqlite", "users.sqlite-wal", "users.sqlite-shm"] {
        let site = Site::new();
        let registry = site.start().await;
        std::fs::remove_file(site.folder.path().join(name)).unwrap();

        let error = registry.claim("alice", None).await.unwrap_err();

        assert!(
            error.to_string().contains(&format!("{name} was moved, replaced or deleted")),
            "{error}"
        );
        wait_for(&registry, |stats| {
            matches!(stats.state, bloomgate_registry::State::Unreachable(_))
        })
        .await;
        assert!(registry.check(&["bob"], CheckOptions::default()).await.is_err());
    }
}

#[tokio::test]
async fn the_write_ahead_log_starts_afresh_while_serving() {
    let site = Site::new();
    let registry = site.start().await;
    let other = site.other_program();
    let pages =
        || other.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| row.get::<_, i64>(1)).unwrap();

    let mut before = 0;
    for id in names("user", 3_000) {
        claim(&registry, &id).await;
        if pages() < before {
            return;
        }
        before = pages();
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the log only grew");
}
