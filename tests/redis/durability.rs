use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;

use crate::connection::{Connection, codes, repeated};
use crate::site::{SERVE, Server, Site, names};

#[test]
fn every_acknowledged_add_survives_kill_9() {
    let site = Site::new();
    let mut acknowledged: Vec<String> = Vec::new();
    for life in 0..4 {
        let server = site.serve();
        let mut client = Connection::to(&server);
        client.say("BF.RESERVE f 1e-9 1000");
        for items in acknowledged.chunks(10_000) {
            assert!(!client.say(&format!("BF.MEXISTS f {}", items.join(" "))).contains('0'));
        }

        let count = AtomicUsize::new(0);
        let write = |writer: usize| {
            let (mut client, mut items) = (Connection::to(&server), Vec::new());
            loop {
                // Writers send the same items in pairs: "already there" is an acknowledgement too.
                let batch = names(&format!("{life}-{}-{}-", writer / 2, items.len()), 20);
                let adds = repeated(20, |index| format!("BF.ADD f {}", batch[index]));
                let commands = if writer == 0 { format!("MULTI; {adds}; EXEC") } else { adds };
                let Ok(replies) = client.try_say(&commands) else { return items };
                assert!(!replies.contains('-'), "{replies}");
                items.extend(batch);
                count.fetch_add(1, Relaxed);
            }
        };
        thread::scope(|scope| {
            let writers = [0, 1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
            while count.load(Relaxed) < 50 + 37 * life && !writers[0].is_finished() {
                thread::sleep(Duration::from_millis(1));
            }
            server.signal(Signal::KILL);
            acknowledged.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
        });
    }
    assert!(acknowledged.len() >= 4_000);
}

#[test]
fn every_kind_of_change_survives_kill_9() {
    let site = Site::new();
    let server = site.serve();
    let changes = "BF.ADD gone a; FLUSHALL; BF.ADD a 1; BF.ADD b 2; BF.MERGE m a b; COPY m c; \
        RENAME a r; DEL b; EXPIREAT c 4102444800; BF.RESERVE w 1e-9 9 WINDOW 3600; BF.ADD w 3";
    assert!(!Connection::to(&server).say(changes).contains('-'));
    drop(server);

    let server = site.serve();
    let checks = "EXISTS gone a b; BF.MEXISTS m 1 2; BF.EXISTS r 1; EXPIRETIME c; BF.EXISTS w 3";
    assert_eq!(Connection::to(&server).say(checks), "0; [1 1]; 1; 4102444800; 1");
}

#[test]
fn a_second_server_cannot_use_the_same_filters() {
    let site = Site::new();
    let _first = site.serve();
    let said = site.fail(&SERVE);
    assert!(said.contains("another"), "{said}");
}

#[test]
fn a_full_disk_fails_writes_and_keeps_reads_working() {
    let site = Site::new();
    let Some(on_small_disk) = site.small_disk(8) else { return };
    let server =
        Server::start(&mut on_small_disk(&format!("\"$0\" {} --data small", SERVE.join(" "))));
    let mut client = Connection::to(&server);
    assert_eq!(client.say("BF.RESERVE f 1e-9 1000; BF.ADD f before"), "OK; 1");
    assert!(
        fs::write(format!("/proc/{}/cwd/small/filler", server.process.id()), vec![1; 8 << 20])
            .is_err()
    );

    let failed = (0..2_000).find_map(|round| {
        let items = names(&format!("{round}-"), 1_000).join(" ");
        let replies =
            client.say(&format!("BF.MADD f {items}; PING; BF.ADD f {round}; BF.EXISTS f before"));
        replies.starts_with('-').then_some(replies)
    });
    assert_eq!(codes(&failed.unwrap()), ["-ERR", "PONG", "-ERR", "1"]);
    assert_eq!(
        codes(&client.say("BF.ADD f before; DEL f; BF.EXISTS f before")),
        ["-ERR", "-ERR", "1"]
    );
    assert!(client.say("INFO persistence").contains("aof_last_write_status:err"));
    assert_eq!(
        server.send("POST", "/v1/filters/f/add", &[], br#"{"keys": ["a"]}"#).unwrap().status,
        503
    );
}

#[test]
fn a_backup_taken_under_load_has_all_that_was_acknowledged_before_it() {
    let site = Site::new();
    let server = site.serve();
    let mut client = Connection::to(&server);
    // The copy has a file of its own.
    client.say("BF.RESERVE f 1e-9 1000000; BF.ADD f first; COPY f large");
    let count = AtomicUsize::new(0);
    let before = thread::scope(|scope| {
        let backup = scope.spawn(|| {
            while count.load(Relaxed) < 20 {
                thread::sleep(Duration::from_millis(1));
            }
            (count.load(Relaxed), site.run(&["backup", "copy"])).0
        });
        while !backup.is_finished() {
            let name = format!("user{}", count.load(Relaxed));
            assert_eq!(
                (server.claim(&name), &*client.say(&format!("BF.ADD f {name}"))),
                (201, "1")
            );
            count.fetch_add(1, Relaxed);
        }
        backup.join().unwrap()
    });
    assert!(site.fail(&["backup", "copy"]).contains("copy exists"));
    drop(server);

    fs::remove_dir_all(site.path("bloomgate-data")).unwrap();
    assert!(site.fail(&["backup", "other"]).contains("no data directory"));
    fs::rename(site.path("copy"), site.path("bloomgate-data")).unwrap();
    let (server, names) = (site.serve(), names("user", before));
    server.assert_all(&names, "taken");
    let found = Connection::to(&server)
        .say(&format!("BF.MEXISTS f {}; BF.EXISTS large first", names.join(" ")));
    assert!(!found.contains(['0', '-']), "{found}");
}

#[test]
fn a_damaged_log_stops_the_server_and_is_named() {
    let site = Site::new();
    let server = site.serve();
    Connection::to(&server).say("BF.ADD f a");
    server.stop(Signal::TERM);
    let log = site.path("bloomgate-data/filters/0000000000000000.log");
    let mut bytes = fs::read(&log).unwrap();
    bytes[30] ^= 1;
    fs::write(&log, bytes).unwrap();
    assert!(site.fail(&SERVE).contains("0000000000000000.log is damaged"));
}

#[test]
fn a_backup_that_could_not_be_restored_is_not_made() {
    let site = Site::new();
    let server = site.serve();
    Connection::to(&server).say("BF.ADD f a; BF.ADD f b; BF.ADD f c");
    server.claim("alice");
    server.stop(rustix::process::Signal::TERM);
    let refused = |arguments: &[&str], cause| {
        let said = site.fail(&[&["backup"], arguments].concat());
        assert!(said.contains(cause) && !site.path(arguments[0]).exists(), "{said}");
    };
    refused(&["bloomgate-data/monday"], "inside the data directory");
    fs::create_dir(site.path("other")).unwrap();
    refused(&["copy", "--data", "other"], "holds no bloomgate data");

    let snapshot = site.path("bloomgate-data/filters/snapshot");
    let mut bytes = fs::read(&snapshot).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(snapshot, bytes).unwrap();
    refused(&["copy"], "snapshot is damaged");
    fs::remove_file(site.path("bloomgate-data/usernames.sqlite")).unwrap();
    refused(&["copy"], "held 1 IDs");
}
