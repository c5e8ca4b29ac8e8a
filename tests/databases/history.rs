//! A log that is pruned, and a database that goes back in time.

use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Db, Engine, eventually};
use crate::site::{Site, names};

tests!([postgres, mysql, mariadb]:
    a_server_that_missed_pruned_rows_loads_again,
    the_log_stays_bounded_without_bloomgate,
    a_restored_database_is_noticed,
);
tests!([mysql]: triggers_that_need_an_administrator_can_be_made_by_one);

fn log_rows(db: &Db) -> usize {
    let log = db.engine.pick("", "bloomgate_log_usernames.log", "bloomgate_log_usernames");
    db.column(&format!("SELECT count(*) FROM {log}"))[0].parse().unwrap()
}

/// Makes PostgreSQL's half hour pass, or puts MySQL's stamps two hours back.
fn age_the_log(db: &Db) {
    db.run(db.engine.pick(
        "",
        "UPDATE bloomgate_log_usernames.state SET marked_at = marked_at - interval '1 hour'
         WHERE deleted_to = pruned_to",
        "UPDATE bloomgate_log_usernames SET batch = batch - 7200000000 WHERE batch > 7200000000",
    ));
}

fn a_server_that_missed_pruned_rows_loads_again(engine: Engine) {
    // PostgreSQL prunes nothing that a transaction in any of its databases could still write before.
    let db = Db::private(engine, &[]);
    db.create("users");
    let (absent, present) = (Site::attached(&db), Site::attached(&db));
    absent.serve_ready().stop(Signal::TERM);

    let janitor = present.serve_ready();
    db.insert(&names("missed", 500));
    eventually(|| {
        age_the_log(&db);
        (log_rows(&db) <= 1).then_some(()).ok_or("the log is not pruned".into())
    });
    janitor.assert_all(&names("missed", 500), "taken");

    let server = absent.serve();
    server.assert_all(&names("missed", 500), "taken");
    server.wait_for("ready");
    server.assert_all(&names("missed", 500), "taken");
    assert_eq!(server.stats()["rebuilds"], 1);
}

fn the_log_stays_bounded_without_bloomgate(engine: Engine) {
    let db = Db::private(engine, &[]);
    db.create("users");
    let site = Site::attached(&db);
    site.serve_ready().stop(Signal::TERM);
    db.insert(&names("old", 2_000));
    if engine != Engine::Postgres {
        // As if a million changes had come since those.
        db.run("ALTER TABLE bloomgate_log_usernames AUTO_INCREMENT = 1001000");
    }
    let mut inserted = 2_000;
    eventually(|| {
        if engine == Engine::Postgres {
            age_the_log(&db);
        }
        db.insert(&names(&format!("new{inserted}-"), 1_000));
        inserted += 1_000;
        (log_rows(&db) + 1_500 < inserted).then_some(()).ok_or("the log only grows".into())
    });
    site.serve_ready().assert_all(&names("old", 2_000), "taken");
}

fn a_restored_database_is_noticed(engine: Engine) {
    let db = Db::private(engine, &[]);
    db.create("users");
    db.insert(&["alice"]);
    let site = Site::attached(&db);
    let instance = db.instance();
    let offline = |script: &str| {
        instance.kill();
        let done = Command::new("sh").args(["-ec", script]).current_dir(&instance.folder).status();
        assert!(done.unwrap().success());
        instance.restart();
    };
    offline("cp -a data backup");
    let server = site.serve_ready();
    for name in names("lost", 30) {
        db.insert(&[&name]);
        server.expect(&[(&name, "taken")]);
    }

    // The copy gives the same row and transaction numbers to other rows, before bloomgate looks again.
    server.signal(Signal::STOP);
    offline("rm -r data; mv backup data");
    names("other", 60).iter().for_each(|name| db.insert(&[name]));
    server.signal(Signal::CONT);
    eventually(|| (server.check_code("alice") == 200).then_some(()).ok_or("503".into()));
    server.assert_all(&names("other", 60), "taken");
    server.wait_for("ready");
    server.assert_all(&names("other", 60), "taken");
    server.assert_all(&names("lost", 30), "available");
}

fn triggers_that_need_an_administrator_can_be_made_by_one(engine: Engine) {
    let (db, site) = (Db::with_users(engine, &["alice"]), Site::new());
    let (_, url) = db.user("SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, TRIGGER", "*");
    let before = db.objects();
    site.attach(&url, "users", "username", &[])
        .failed(&["log_bin_trust_function_creators", "--dry-run"]);
    assert_eq!(db.objects(), before);

    db.run_script(&site.attach(&url, "users", "username", &["--dry-run"]).succeeded().stdout);
    site.attach(&url, "users", "username", &[]).succeeded();
    let server = site.serve_ready();
    db.insert(&["bob"]);
    server.expect(&[("alice", "taken"), ("bob", "taken"), ("carol", "available")]);
}
