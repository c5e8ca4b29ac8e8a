use std::fs;
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::site::*;

#[test]
fn every_acknowledged_claim_survives_kill_9() {
    let site = Site::new();
    let acknowledged = Mutex::new(Vec::new());
    for round in 1..=4 {
        let server = site.serve();
        server.assert_all(&acknowledged.lock().unwrap(), "taken");
        std::thread::scope(|scope| {
            for client in 0..16 {
                let (connection, acknowledged) = (Client::new(&server.address), &acknowledged);
                scope.spawn(move || {
                    for id in (0..).map(|number| format!("r{round}c{client}n{number}")) {
                        let Ok(reply) = connection.try_post("claim", json!({ "id": id })) else {
                            break;
                        };
                        assert_eq!(reply.status, 201);
                        acknowledged.lock().unwrap().push(id);
                    }
                });
            }
            let enough = || acknowledged.lock().unwrap().len() >= round * 1_500;
            let reached = (0..60_000).any(|_| {
                std::thread::sleep(Duration::from_millis(1));
                enough()
            });
            server.signal(Signal::KILL);
            assert!(reached);
        });
    }
    site.serve().assert_all(&acknowledged.lock().unwrap(), "taken");
}

#[test]
fn a_signal_saves_the_filter_for_the_next_start() {
    for signal in [Signal::INT, Signal::TERM] {
        let site = Site::new();
        let server = site.serve();
        server.claim("alice");
        assert!(server.stop(signal).contains("stopped"));
        // Without the log's older rows, only a snapshot from after the claim can be used.
        let prune = "DELETE FROM bloomgate_log_usernames WHERE seq < (SELECT max(seq) FROM bloomgate_log_usernames)";
        assert_eq!(site.database().execute(prune, []), Ok(1));

        let server = site.serve();
        assert!(server.greeting.contains("usernames: 1 IDs"), "{}", server.greeting);
        assert_eq!(server.statuses(&["alice", "bob"]), ["taken", "available"]);
        assert!(!(server.greeting.clone() + &server.stop(signal)).contains("built the filter"));
    }
}

#[test]
fn a_request_under_way_is_finished_after_the_signal() {
    let site = Site::new();
    let mut server = site.serve();
    let head = "HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 14\r\n\r\n";
    let mut connection = server.raw(&format!("POST {USERNAMES}/claim {head}"));
    assert_eq!(
        [next_line(&mut connection), next_line(&mut connection)],
        ["HTTP/1.1 100 Continue", ""]
    );

    server.signal(Signal::TERM);
    std::thread::sleep(Duration::from_millis(200));
    connection.get_mut().write_all(br#"{"id":"alice"}"#).unwrap();

    assert_eq!(next_line(&mut connection), "HTTP/1.1 201 Created");
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn a_full_disk_fails_claims_and_nothing_else() {
    let site = Site::new();
    let Some(on_small_disk) = site.small_disk(4) else { return };
    let server = Server::start(&mut on_small_disk(
        "\"$0\" serve --http 127.0.0.1:0 --resp 127.0.0.1:0 --data small",
    ));
    let filler = format!("/proc/{}/cwd/small/filler", server.process.id());
    let mut claimed = names("before", 10);
    assert!(claimed.iter().all(|id| server.claim(id) == 201));

    assert!(fs::write(&filler, vec![1; 4 << 20]).is_err());
    let (refused, reply) = (names("after", 5_000).into_iter())
        .find_map(|id| match server.post("claim", json!({ "id": id })) {
            reply if reply.status == 201 => {
                claimed.push(id);
                None
            }
            reply => Some((id, reply)),
        })
        .unwrap();

    reply.assert_problem(507, "is full");
    server.assert_all(&claimed, "taken");
    server.assert_all(&[&refused], "available");
    fs::remove_file(filler).unwrap();
    assert_eq!(server.claim(&refused), 201);
    server.assert_all(&claimed, "taken");
}
