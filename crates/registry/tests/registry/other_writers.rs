use bloomgate_registry::State;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_row_is_seen_by_the_first_check_after_its_commit() {
    let site = Arc::new(Site::new());
    let registry = Arc::new(site.start().await);
    let writers: Vec<_> = (0..3)
        .map(|writer| {
            let (other, registry) = (site.other_program(), registry.clone());
            other.execute_batch("PRAGMA synchronous = OFF; PRAGMA busy_timeout = 60000").unwrap();
            let runtime = tokio::runtime::Handle::current();
            tokio::task::spawn_blocking(move || {
                for id in names(&format!("writer{writer}_"), 2_000) {
                    other
                        .execute("INSERT INTO bloomgate_ids_users (key) VALUES (?1)", [&id])
                        .unwrap();
                    assert_eq!(runtime.block_on(check(&registry, &id)), Verdict::Taken, "{id}");
                }
            })
        })
        .collect();
    for writer in writers {
        writer.await.unwrap();
    }
    assert_eq!(registry.stats().await.unwrap().rebuilds, 1);
}

#[tokio::test]
async fn renames_and_numbers_are_followed() {
    let site = Site::new();
    let registry = site.start().await;
    claim(&registry, "alice").await;

    site.sql("UPDATE bloomgate_ids_users SET key = '홍길동'; INSERT INTO bloomgate_ids_users (key) VALUES (42)");

    assert_eq!(check(&registry, "홍길동").await, Verdict::Taken);
    assert_eq!(check(&registry, "42").await, Verdict::Taken);
    assert!(check(&registry, "alice").await.is_available());
    assert_eq!(registry.stats().await.unwrap().ids, Some(2));
}

#[tokio::test]
async fn a_spelling_that_no_check_could_find_is_refused() {
    let site = Site::new();
    site.open().unwrap();
    for key in [
        "'Alice'",
        "'Émile'",
        "'асе'",
        "'bob' || char(13)",
        "'ａlice'",
        "char(0x1112, 0x1169, 0x11bc)",
        "x'61'",
    ] {
        let insert = format!("INSERT INTO bloomgate_ids_users (key) VALUES ({key})");
        let error = site.other_program().execute_batch(&insert).unwrap_err();
        assert!(error.to_string().contains("username rule"), "{key}: {error}");
    }
}

#[tokio::test]
async fn changes_that_go_around_the_trigger_are_never_missed() {
    let bypasses = [
        "DROP TRIGGER bloomgate_insert_users; INSERT INTO bloomgate_ids_users (key) VALUES ('hidden')",
        "INSERT INTO bloomgate_ids_users (key) VALUES ('hidden'); DELETE FROM bloomgate_log_users",
        "INSERT INTO bloomgate_ids_users (key) VALUES ('hidden'); DROP TABLE bloomgate_log_users",
        "CREATE TABLE copy (key TEXT PRIMARY KEY, spelling TEXT, owner TEXT, claimed_at INTEGER);
         INSERT INTO copy SELECT * FROM bloomgate_ids_users;
         INSERT INTO copy (key) VALUES ('hidden');
         DROP TABLE bloomgate_ids_users;
         ALTER TABLE copy RENAME TO bloomgate_ids_users",
    ];
    for bypass in bypasses {
        let site = Site::new();
        let registry = site.start().await;
        claim(&registry, "alice").await;

        site.sql(&format!("BEGIN IMMEDIATE; {bypass}; COMMIT"));
        assert_eq!(check(&registry, "hidden").await, Verdict::Taken, "{bypass}");

        wait_for(&registry, |stats| stats.state == State::Ready && stats.rebuilds > 1).await;
        site.sql("INSERT INTO bloomgate_ids_users (key) VALUES ('later')");
        assert_eq!(
            count(&registry, &["alice", "hidden", "later"].map(String::from), Verdict::Taken).await,
            3
        );
        assert_eq!(registry.stats().await.unwrap().ids, Some(3), "{bypass}");
    }
}

#[tokio::test]
async fn a_second_unique_index_stops_all_answers_until_it_is_dropped() {
    for index in ["key COLLATE RTRIM", "lower(key)", "owner"] {
        let site = Site::with_rule(Rule::Text);
        let registry = site.start().await;
        claim(&registry, "Alice").await;

        site.sql(&format!("CREATE UNIQUE INDEX extra ON bloomgate_ids_users ({index})"));

        let refusal = registry.check(&["alice"], CheckOptions::default()).await.unwrap_err();
        assert!(refusal.to_string().contains("no other UNIQUE index"), "{refusal}");
        assert!(registry.claim("alice", None).await.is_err());
        site.sql("DROP INDEX extra");
        wait_for(&registry, |stats| stats.state == State::Ready).await;
        claim(&registry, "alice").await;
    }
}

#[tokio::test]
async fn the_audit_finds_a_row_that_no_trigger_saw() {
    let site = Site::new();
    let registry = site.start().await;
    let other = site.other_program();
    other.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false).unwrap();
    other.execute("INSERT INTO bloomgate_ids_users (key) VALUES ('hidden')", []).unwrap();

    wait_for(&registry, |stats| stats.state == State::Ready && stats.rebuilds == 2).await;

    assert_eq!(check(&registry, "hidden").await, Verdict::Taken);
}

#[tokio::test]
async fn the_log_is_pruned_and_a_filter_that_it_left_behind_is_rebuilt() {
    let site = Site::with_rule(Rule::Exact);
    drop(site.start().await);

    // Moving the log on stands in for a million writes.
    site.sql(
        "INSERT INTO bloomgate_ids_users (key) VALUES ('early');
         INSERT INTO bloomgate_log_users (seq, row_count) VALUES (65536 * 20 - 1, 1);
         INSERT INTO bloomgate_ids_users (key) VALUES ('late')",
    );

    let kept = "SELECT count(*) FROM bloomgate_log_users";
    assert_eq!(site.other_program().query_row(kept, [], |row| row.get(0)), Ok(2));
    let registry = site.start().await;
    assert_eq!(check(&registry, "early").await, Verdict::Taken);
    assert_eq!(registry.stats().await.unwrap().rebuilds, 1);
}
