//! Ways in which rows get past the triggers. A second later, none of them is called available.

use rustix::process::Signal;

use crate::harness::{Db, Engine, after_the_limit};
use crate::site::{Site, names};

tests!(all: rows_that_slip_past_a_running_server_are_taken, rows_that_slip_past_a_stopped_server_are_taken, a_looser_index_is_followed);
tests!([postgres, pgbouncer]: an_attached_partition_is_noticed);
tests!([mysql, mariadb]: a_column_that_a_cascade_can_update_is_bypassed);

/// Gets `names` into `users (username)`, and no trigger sees them.
pub type Bypass = fn(db: &Db, names: &[String]);

pub fn of(engine: Engine) -> &'static [Bypass] {
    engine.pick(
        &[drop_the_triggers, swap_the_table, copy_and_rename],
        &[drop_the_triggers, swap_the_table, disable_the_triggers_for_a_while, rewrite_the_column],
        &[drop_the_triggers, swap_the_table],
    )
}

fn drop_the_triggers(db: &Db, names: &[String]) {
    db.drop_triggers("users");
    db.insert(names);
}

fn fill_a_copy(db: &Db, names: &[String]) {
    db.create("copy");
    db.run("INSERT INTO copy SELECT username FROM users");
    db.run(&db.insertion("copy", names));
}

/// As online schema-change tools do. The old table stays, and keeps the triggers.
fn swap_the_table(db: &Db, names: &[String]) {
    fill_a_copy(db, names);
    let renames =
        "BEGIN; ALTER TABLE users RENAME TO old; ALTER TABLE copy RENAME TO users; COMMIT";
    db.run(db.engine.pick(renames, renames, "RENAME TABLE users TO old, copy TO users"));
}

fn copy_and_rename(db: &Db, names: &[String]) {
    fill_a_copy(db, names);
    db.run("BEGIN; DROP TABLE users; ALTER TABLE copy RENAME TO users; COMMIT");
}

fn disable_the_triggers_for_a_while(db: &Db, names: &[String]) {
    let enable = "SELECT format('ALTER TABLE users ENABLE ALWAYS TRIGGER %I', tgname) FROM pg_trigger WHERE tgrelid = 'users'::regclass";
    let (insert, enable) = (db.insertion("users", names), db.column(enable).join(";"));
    db.run(&format!("BEGIN; ALTER TABLE users DISABLE TRIGGER USER; {insert}; {enable}; COMMIT"));
}

fn rewrite_the_column(db: &Db, names: &[String]) {
    db.insert(&names.iter().map(|name| format!("~{name}")).collect::<Vec<_>>());
    db.run("ALTER TABLE users ALTER username TYPE varchar(64) USING ltrim(username, '~')");
}

/// Few rows among many, so that the audit would not find them in time.
fn table(engine: Engine) -> Db {
    Db::with_users(engine, &names("early", 5000))
}

fn rows_that_slip_past_a_running_server_are_taken(engine: Engine) {
    let db = table(engine);
    let site = Site::attached(&db);
    let server = site.serve_ready();
    for (number, bypass) in of(engine).iter().enumerate() {
        let slipped = format!("slipped{number}");
        bypass(&db, std::slice::from_ref(&slipped));
        after_the_limit();
        let expected = [(&*slipped, "taken"), ("early7", "taken"), ("unused", "available")];
        server.expect(&expected);
        site.attach(&db.url, "users", "username", &[]).succeeded();
        server.wait_for("ready");
        server.expect(&expected);
    }
}

/// Attaching again puts everything back as it was, so only the cursor can tell.
fn rows_that_slip_past_a_stopped_server_are_taken(engine: Engine) {
    let db = table(engine);
    let site = Site::attached(&db);
    let mut server = site.serve_ready();
    for (number, bypass) in of(engine).iter().enumerate() {
        server.stop(Signal::TERM);
        let slipped = format!("slipped{number}");
        bypass(&db, std::slice::from_ref(&slipped));
        Site::attached(&db);
        server = site.serve_ready();
        server.expect(&[(&slipped, "taken"), ("early7", "taken"), ("unused", "available")]);
    }
}

fn a_looser_index_is_followed(engine: Engine) {
    let db = Db::new(engine);
    let strict = engine.pick("", "", "COLLATE utf8mb4_bin");
    db.run(&format!("CREATE TABLE users (username varchar(64) {strict} UNIQUE)"));
    db.insert(&["Alice"]);
    let site = Site::attached(&db);
    let server = site.serve_ready();
    server.expect(&[("ALICE", "available")]);
    db.run(engine.pick(
        "CREATE UNIQUE INDEX looser ON users (username COLLATE NOCASE)",
        "CREATE UNIQUE INDEX looser ON users (lower(username))",
        "ALTER TABLE users MODIFY username varchar(64) COLLATE utf8mb4_general_ci",
    ));
    db.insert(&["Bob"]);
    after_the_limit();
    let expected = [("ALICE", "taken"), ("bob", "taken"), ("carol", "available")];
    server.expect(&expected);
    site.attach(&db.url, "users", "username", &[]).succeeded();
    server.wait_for("ready");
    db.insert(&["Dave"]);
    server.expect(&[&expected[..], &[("DAVE", "taken")]].concat());
}

fn an_attached_partition_is_noticed(engine: Engine) {
    let db = Db::new(engine);
    db.run("CREATE TABLE users (username varchar(64) UNIQUE) PARTITION BY RANGE (username)");
    db.run("CREATE TABLE early PARTITION OF users FOR VALUES FROM (MINVALUE) TO ('m')");
    db.insert(&names("early", 5000));
    let site = Site::attached(&db);
    let server = site.serve_ready();
    db.create("late");
    db.run(&db.insertion("late", &["slipped"]));
    db.run("ALTER TABLE users ATTACH PARTITION late FOR VALUES FROM ('m') TO (MAXVALUE)");
    after_the_limit();
    server.expect(&[("slipped", "taken"), ("unused", "available")]);
    server.wait_for("ready");
    db.run(&db.insertion("late", &["straight"]));
    server.expect(&[("slipped", "taken"), ("straight", "taken")]);
}

fn a_column_that_a_cascade_can_update_is_bypassed(engine: Engine) {
    let db = Db::with_users(engine, &["alice"]);
    db.run(
        "CREATE TABLE people (name varchar(64) PRIMARY KEY); INSERT INTO people VALUES ('alice')",
    );
    let site = Site::attached(&db);
    let server = site.serve_ready();
    db.run(
        "ALTER TABLE users ADD FOREIGN KEY (username) REFERENCES people (name) ON UPDATE CASCADE",
    );
    db.run("UPDATE people SET name = 'alicia'");
    after_the_limit();
    server.expect(&[("alicia", "taken"), ("alice", "available")]);
    let stats = server.wait_for("bypassed");
    assert!(stats["reason"].as_str().unwrap().to_lowercase().contains("cascade"), "{stats}");
}
