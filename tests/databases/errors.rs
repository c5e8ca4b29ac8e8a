//! A wrong set-up is named with its remedy, shows no password, and leaves nothing behind.

use crate::harness::{Db, Engine};
use crate::site::{SERVE, Site};

tests!(all: a_missing_table_column_or_index_is_named);
tests!(servers: a_missing_privilege_is_named, a_wrong_password_is_named, a_standby_is_refused);

#[track_caller]
fn attach_fails(db: &Db, url: &str, [table, column]: [&str; 2], words: &[&str]) {
    let (before, site) = (db.objects(), Site::new());
    site.attach(url, table, column, &[]).failed(words);
    assert_eq!(db.objects(), before);
    assert!(!site.path("bloomgate.toml").exists());
}

#[track_caller]
fn attach_and_serve_fail(db: &Db, url: &str, [table, column]: [&str; 2], words: &[&str]) {
    attach_fails(db, url, [table, column], words);
    let site = Site::new();
    site.configure(&format!("database = '{url}'\ntable = '{table}'\ncolumn = '{column}'"));
    site.outcome(&SERVE).failed(words);
}

fn a_missing_table_column_or_index_is_named(engine: Engine) {
    let db = Db::new(engine);
    db.run("CREATE TABLE users (username varchar(64) UNIQUE, nickname varchar(64))");
    db.run("CREATE INDEX plain ON users (nickname)");
    attach_and_serve_fail(&db, &db.url, ["members", "username"], &["table", "members"]);
    attach_and_serve_fail(&db, &db.url, ["users", "login"], &["column", "login"]);
    attach_and_serve_fail(
        &db,
        &db.url,
        ["users", "nickname"],
        &["nickname", "CREATE UNIQUE INDEX|ADD UNIQUE"],
    );
}

fn a_missing_privilege_is_named(engine: Engine) {
    let db = Db::with_users(engine, &["alice"]);
    let (user, url) = db.user("SELECT", "users");
    let words = ["privilege|permission|denied", "GRANT|owner|administrator"];
    attach_fails(&db, &url, ["users", "username"], &words);

    // Now the log can be made, and only the triggers are refused.
    db.run(&engine.pick(
        String::new(),
        format!(
            "GRANT CREATE ON SCHEMA public TO {user}; GRANT CREATE ON DATABASE {} TO {user}",
            db.name
        ),
        format!("GRANT CREATE, DROP, SELECT, INSERT, UPDATE, DELETE ON * TO {user}"),
    ));
    attach_fails(&db, &url, ["users", "username"], &["TRIGGER|owner", words[1]]);

    let (_, url) = db.user("INSERT", "users");
    attach_and_serve_fail(&db, &url, ["users", "username"], &words);
}

fn a_wrong_password_is_named(engine: Engine) {
    let db = Db::with_users(engine, &["alice"]);
    attach_and_serve_fail(
        &db,
        &db.url_as("admin", "wrong-secret"),
        ["users", "username"],
        &["password"],
    );
}

fn a_standby_is_refused(engine: Engine) {
    let db = Db::private(engine, &[]);
    db.create("users");
    let site = Site::attached(&db);
    let server = site.serve_ready();

    // The same address now leads to a standby, as after a fail-over.
    let instance = db.instance().backend();
    if engine.pick(false, true, false) {
        std::fs::write(instance.folder.join("data/standby.signal"), "").unwrap();
    } else {
        // Its source is itself, and replication is never started.
        let port = instance.port();
        db.run(&match engine {
            Engine::MySql => format!(
                "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}"
            ),
            _ => format!("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}"),
        });
    }
    instance.restart_with(engine.pick(&[][..], &[], &["--read-only", "--skip-slave-start"]));
    db.connect();
    let words = ["standby|replica", "primary"];
    attach_fails(&db, &db.url, ["users", "username"], &words);
    server.wait_for("unreachable");
    assert_eq!(server.check_code("alice"), 503);
}
