use std::fs;

use bloomgate_registry::State;

use super::*;

async fn site_with_alice() -> Site {
    let site = Site::new();
    let registry = site.start().await;
    claim(&registry, "alice").await;
    drop(registry);
    site
}

#[tokio::test]
async fn a_restart_reads_the_snapshot_and_the_log_but_not_the_table() {
    let site = site_with_alice().await;
    site.sql("INSERT INTO bloomgate_ids_users (key) VALUES ('bob')");

    let registry = site.start().await;

    assert_eq!(check(&registry, "alice").await, Verdict::Taken);
    assert_eq!(check(&registry, "bob").await, Verdict::Taken);
    assert_eq!(check(&registry, "carl").await, Verdict::AvailableByFilter);
    assert_eq!(registry.stats().await.unwrap().rebuilds, 0);
}

#[tokio::test]
async fn a_missing_or_damaged_snapshot_is_rebuilt() {
    let site = site_with_alice().await;
    let path = &site.settings.snapshot;
    let whole = fs::read(path).unwrap();
    let flipped = (0..160).step_by(4).chain([whole.len() / 2, whole.len() - 1]).map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x10;
        Some(bytes)
    });
    let cut = [0, 20, 60, whole.len() - 1].map(|length| Some(whole[..length].to_vec()));

    for damaged in flipped.chain(cut).chain([None]) {
        match damaged {
            Some(bytes) => fs::write(path, bytes).unwrap(),
            None => fs::remove_file(path).unwrap(),
        }
        let registry = site.start().await;
        assert_eq!(registry.stats().await.unwrap().rebuilds, 1);
        assert_eq!(check(&registry, "alice").await, Verdict::Taken);
        drop(registry);
    }
}

#[tokio::test]
async fn the_database_answers_while_the_filter_loads() {
    let site = site_with_alice().await;
    // The load has to put the trigger back, and waits for this lock.
    site.sql("DROP TRIGGER bloomgate_delete_users");
    let other = site.other_program();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let registry = site.start_loading();

    let unconfirmed = CheckOptions { confirm: false, ..CheckOptions::default() };
    let verdicts = registry.check(&["alice", "bob"], unconfirmed).await.unwrap();

    assert_eq!(verdicts, [Verdict::Taken, Verdict::AvailableByDatabase]);
    assert_eq!(registry.state(), State::Loading);
    other.execute_batch("COMMIT").unwrap();
    registry.loaded().await;
    assert_eq!(check(&registry, "bob").await, Verdict::AvailableByFilter);
}

#[tokio::test]
async fn a_snapshot_of_another_history_is_not_used() {
    // The same schema and the same place in the log, as after restoring a backup and writing on.
    let (site, twin) = (site_with_alice().await, Site::new());
    let registry = twin.start().await;
    claim(&registry, "bob").await;
    drop(registry);
    fs::copy(&site.settings.snapshot, &twin.settings.snapshot).unwrap();

    assert_eq!(check(&twin.start().await, "bob").await, Verdict::Taken);
}

#[tokio::test]
async fn a_snapshot_is_not_used_for_an_edited_copy_of_its_database() {
    let site = site_with_alice().await;
    let copy = site.folder.path().join("copy");
    fs::copy(site.database(), &copy).unwrap();
    let editor = Connection::open(&copy).unwrap();
    editor
        .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)
        .unwrap();
    editor.execute("INSERT INTO bloomgate_ids_users (key) VALUES ('bob')", []).unwrap();
    drop(editor);
    fs::rename(copy, site.database()).unwrap();

    assert_eq!(check(&site.start().await, "bob").await, Verdict::Taken);
}

#[tokio::test]
async fn a_log_that_was_dropped_meanwhile_is_put_back() {
    let site = site_with_alice().await;
    site.sql("DROP TABLE bloomgate_log_users");

    assert_eq!(site.open().unwrap().rows().unwrap(), 1);
    assert_eq!(site.start().await.state(), State::Ready);
}

#[tokio::test]
async fn a_new_error_rate_takes_effect() {
    let mut site = site_with_alice().await;
    site.settings.error_rate = 1e-6;
    assert_eq!(site.start().await.stats().await.unwrap().filter.bytes / 100_000, 3);
}

#[tokio::test]
async fn a_table_that_cannot_be_trusted_is_refused() {
    let mut site = site_with_alice().await;
    let refusal = |site: &Site| site.open().err().unwrap().to_string();

    site.settings.rule = Rule::Exact;
    assert!(refusal(&site).contains("created with the rule \"username\""));
    site.settings.rule = Rule::Username;
    site.sql("DROP TABLE bloomgate_ids_users");
    assert!(refusal(&site).contains("bloomgate_ids_users is missing"));
    site.sql("UPDATE bloomgate_registries SET format = 2");
    assert!(refusal(&site).contains("upgrade bloomgate"));

    let wide = Site::new();
    wide.sql("PRAGMA encoding = 'UTF-16'; CREATE TABLE other (a)");
    assert!(refusal(&wide).contains("UTF-8"));

    let foreign = Site::new();
    fs::write(foreign.database(), "alice\n".repeat(100)).unwrap();
    assert!(refusal(&foreign).contains("not a database"));
}

/// The sample is never made again: it stands for what users have stored.
#[tokio::test]
async fn a_registry_of_format_1_opens_whole() {
    let site = Site::new();
    fs::write(site.database(), include_bytes!("../samples/format-1.sqlite")).unwrap();
    let registry = site.start().await;

    let ids = ["Alice", "홍길동", "асе", "Bob", "carol"].map(String::from);
    assert_eq!(count(&registry, &ids, Verdict::Taken).await, 5);
    assert_eq!(registry.stats().await.unwrap().ids, Some(5));
    assert_eq!(registry.claim("bob", Some("user-2")).await.unwrap(), Claim::Repeated);
    claim(&registry, "dave").await;
    assert_eq!(check(&registry, "dave").await, Verdict::Taken);
}
