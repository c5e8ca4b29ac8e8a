//! Either side going down, and coming back.

use rustix::process::Signal;

use crate::harness::{Db, Engine};
use crate::site::{Site, names};

tests!(all: a_restart_reads_only_the_tail_of_the_log, a_snapshot_of_a_replaced_table_is_not_used);
tests!(servers: a_database_that_is_down_gives_503_until_it_is_back, a_frozen_database_gives_503);

fn a_restart_reads_only_the_tail_of_the_log(engine: Engine) {
    let db = Db::with_users(engine, &names("early", 500));
    let site = Site::attached(&db);
    let server = site.serve_ready();
    assert_eq!(server.stats()["rebuilds"], 1);
    db.insert(&names("served", 500));
    server.stop(Signal::TERM);

    // The second server is killed, so the third starts from an older snapshot.
    for prefix in ["stopped", "killed"] {
        db.insert(&names(prefix, 500));
        let server = site.serve_ready();
        for prefix in ["early", "served", "stopped", prefix] {
            server.assert_all(&names(prefix, 500), "taken");
        }
        server.assert_filtered(&names("unused", 500));
        assert_eq!(server.stats()["rebuilds"], 0);
    }
}

fn a_snapshot_of_a_replaced_table_is_not_used(engine: Engine) {
    let (old, new) = (Db::with_users(engine, &["alice"]), Db::with_users(engine, &["bob"]));
    let (site, _other) = (Site::attached(&old), Site::attached(&new));
    site.serve_ready().stop(Signal::TERM);
    site.write("bloomgate.toml", site.read("bloomgate.toml").replace(&old.url, &new.url));
    site.serve_ready().expect(&[("bob", "taken"), ("alice", "available")]);
}

fn a_database_that_is_down_gives_503_until_it_is_back(engine: Engine) {
    let db = Db::private(engine, &[]);
    db.create("users");
    db.insert(&["alice"]);
    let site = Site::attached(&db);
    let server = site.serve_ready();
    db.instance().kill();
    assert_eq!(["alice", "bob"].map(|id| server.check_code(id)), [503, 503]);
    let stats = server.wait_for("unreachable");
    assert!(!stats.to_string().contains("-secret"), "{stats}");
    assert_eq!([server.get("/readyz").status, server.get("/healthz").status], [503, 200]);

    let other_site = Site::new();
    other_site.attach(&db.url, "users", "username", &[]).failed(&["127.0.0.1"]);
    let started_meanwhile = other_site.write("bloomgate.toml", site.read("bloomgate.toml")).serve();
    assert_eq!(started_meanwhile.check_code("bob"), 503);

    db.instance().restart();
    db.insert(&["bob"]);
    for server in [server, started_meanwhile] {
        server.wait_for("ready");
        server.expect(&[("alice", "taken"), ("bob", "taken"), ("carol", "available")]);
        assert_eq!(server.get("/readyz").status, 200);
        let log = server.greeting.clone() + &server.stop(Signal::TERM);
        assert!(!log.contains("-secret"), "{log}");
    }
}

fn a_frozen_database_gives_503(engine: Engine) {
    let db = Db::private(engine, &[]);
    db.create("users");
    let site = Site::attached(&db);
    let server = site.serve_ready();
    db.instance().backend().freeze();
    assert_eq!(server.check_code("alice"), 503);
    db.instance().backend().thaw();
    db.insert(&["alice"]);
    server.wait_for("ready");
    server.expect(&[("alice", "taken"), ("bob", "available")]);
}
