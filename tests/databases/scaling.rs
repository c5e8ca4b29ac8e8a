//! Several replicas on one table, and one registry over several tables.

use rustix::process::Signal;

use crate::harness::{Db, Engine};
use crate::site::{Site, names};

tests!(all: replicas_follow_one_table, a_name_in_any_shard_is_taken);
tests!(servers: a_shard_that_is_down_gives_503);

fn replicas_follow_one_table(engine: Engine) {
    let db = Db::with_users(engine, &["alice"]);
    let sites = [Site::attached(&db), Site::attached(&db)];
    let replicas = sites.each_ref().map(Site::serve_ready);
    for name in names("user", 40) {
        db.insert(&[&name]);
        replicas.iter().for_each(|replica| replica.expect(&[(&name, "taken")]));
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    replicas.iter().for_each(|replica| assert_eq!(replica.stats()["rebuilds"], 1));
}

fn sharded(shards: &[Db]) -> Site {
    shards.iter().for_each(|shard| drop(Site::attached(shard)));
    let urls: Vec<_> = shards.iter().map(|shard| &shard.url).collect();
    let site = Site::new();
    site.configure(&format!("database = {urls:?}\ntable = 'users'\ncolumn = 'username'"));
    site
}

fn a_name_in_any_shard_is_taken(engine: Engine) {
    let shards = [Db::with_users(engine, &["alice"]), Db::with_users(engine, &["bob"])];
    let site = sharded(&shards);
    let server = site.serve_ready();
    shards[0].insert(&["carol"]);
    shards[1].insert(&["dave"]);
    server.assert_all(&["alice", "bob", "carol", "dave"], "taken");
    server.assert_filtered(&names("unused", 1000));
    server.stop(Signal::TERM);

    shards[1].insert(&["erin"]);
    let server = site.serve_ready();
    server.expect(&[
        ("alice", "taken"),
        ("dave", "taken"),
        ("erin", "taken"),
        ("frank", "available"),
    ]);
    assert_eq!(server.stats()["rebuilds"], 0);

    site.detach().succeeded();
    let untouched = Db::with_users(engine, &["alice"]).objects();
    shards.iter().for_each(|shard| assert_eq!(shard.objects(), untouched));
}

fn a_shard_that_is_down_gives_503(engine: Engine) {
    let shards = [Db::with_users(engine, &["alice"]), Db::private(engine, &[])];
    shards[1].create("users");
    shards[1].insert(&["bob"]);
    let site = sharded(&shards);
    let server = site.serve_ready();
    shards[1].instance().kill();
    assert_eq!(["bob", "carol"].map(|id| server.check_code(id)), [503, 503]);
}
