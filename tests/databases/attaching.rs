//! `attach` and `detach`.

use crate::harness::{Db, Engine};
use crate::site::{Site, names};

tests!(all: checks_follow_the_table);

fn checks_follow_the_table(engine: Engine) {
    let db = Db::new(engine);
    db.create("users");
    db.insert(&["alice", "bob"]);
    let site = Site::attached(&db);
    let server = site.serve_ready();
    server.expect(&[("alice", "taken"), ("bob", "taken"), ("carol", "available")]);
    db.insert(&["carol"]);
    db.run("UPDATE users SET username = 'alicia' WHERE username = 'alice'");
    db.run("DELETE FROM users WHERE username = 'bob'");
    server.expect(&[
        ("carol", "taken"),
        ("alicia", "taken"),
        ("alice", "available"),
        ("bob", "available"),
    ]);
    server.assert_filtered(&names("unused", 1000));
    assert_eq!(server.claim("dave"), 405);
}
