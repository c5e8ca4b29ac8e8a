//! Each test ends by showing that others are still served, and that memory stayed bounded.

use std::fs;

use crate::connection::{Connection, codes, encode};
use crate::site::{Server, Site, names};

#[track_caller]
fn assert_healthy(server: &Server, most_megabytes: u64) {
    assert_eq!(Connection::to(server).say("PING; BF.EXISTS none a"), "PONG; 0");
    let Ok(status) = fs::read_to_string(format!("/proc/{}/status", server.process.id())) else {
        return eprintln!("skipped: there is no /proc to tell the server's memory");
    };
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    let megabytes = peak.parse::<u64>().unwrap() >> 10;
    assert!(megabytes < most_megabytes, "it took {megabytes} MiB");
}

#[test]
fn a_length_that_is_only_announced_takes_no_memory() {
    let site = Site::new();
    let server = site.serve();
    for huge in ["*1\r\n$9999999999\r\n", "*2147483647\r\n", "*1\r\n$99999999999999999999999\r\n"] {
        let mut client = Connection::to(&server);
        client.send(huge).unwrap();
        assert!(client.rest().starts_with("-ERR Protocol error"));
    }
    let announce = |_| {
        let mut client = Connection::to(&server);
        client.send("PING\n*1000000\r\n$60000000\r\nabc").unwrap();
        assert_eq!(client.reply().unwrap(), "PONG");
        client
    };
    let _waiting: Vec<_> = (0..100).map(announce).collect();
    assert_healthy(&server, 100);
}

#[test]
fn filters_stay_within_the_memory_limit() {
    let site = Site::new();
    let server = site.write("bloomgate.toml", "[filters]\nmemory_limit = '2M'").serve();
    let mut client = Connection::to(&server);
    let too_large =
        client.say("BF.RESERVE f 0.01 1000000000; EXISTS f; BF.RESERVE f 0.01 1000000; COPY f g");
    assert_eq!(codes(&too_large), ["-OOM", "0", "OK", "-OOM"]);
    server
        .send("PUT", "/v1/filters/g", &[], br#"{"capacity": 1e9}"#)
        .unwrap()
        .assert_problem(507, "limit");

    // The next layer would be 3 million keys.
    let items = names("", 101).join(" ");
    let reply =
        client.say(&format!("BF.INSERT g CAPACITY 100 ERROR 1e-9 EXPANSION 30000 ITEMS {items}"));
    assert!(reply.starts_with(&format!("[{}-OOM", "1 ".repeat(100))), "{reply}");
    assert_eq!(client.say("BF.ADD g 99; DEL f; BF.RESERVE h 0.01 1000000"), "0; 1; OK");
    assert_healthy(&server, 100);
}

#[test]
fn growth_by_a_factor_of_one_comes_to_an_end() {
    let site = Site::new();
    let server = site.serve();
    let mut client = Connection::to(&server);
    client.say("BF.RESERVE f 0.01 1 EXPANSION 1");
    let mut add =
        |round| client.say(&format!("BF.MADD f {}", names(&format!("{round}-"), 1_000).join(" ")));
    assert!((0..1_000).any(|round| add(round).contains("-ERR")));
    assert_eq!(client.say("BF.EXISTS f 0-0"), "1");
    assert_healthy(&server, 100);
}

#[test]
fn a_client_that_never_reads_is_cut_off() {
    let site = Site::new();
    let server = site.serve();
    let (mut deaf, mut other) = (Connection::to(&server), Connection::to(&server));
    let echo = encode(&["ECHO", &"x".repeat(1 << 20)]);
    let cut_off = (0..1_000).find_map(|_| {
        assert_eq!(other.say("PING"), "PONG");
        deaf.send(&echo).err()
    });
    // Not our own timeout.
    assert_ne!(cut_off.unwrap().kind(), std::io::ErrorKind::WouldBlock);
    assert_healthy(&server, 200);
}

#[test]
fn unfinished_commands_share_a_budget_and_have_a_deadline() {
    let site = Site::new();
    let server = site
        .write("bloomgate.toml", "[server]\nrequest_memory = '32M'\nrequest_seconds = 2")
        .serve();
    let (mut idle, mut slow, mut large) = [(); 3].map(|()| Connection::to(&server)).into();
    assert_eq!(idle.say(&format!("BF.ADD f {}", "x".repeat(1 << 20))), "1");
    slow.send("*2\r\n$4\r\nPING\r\n").unwrap();

    // The server may close the connection before all is sent.
    let _ = large.send(&encode(&["ECHO", &"x".repeat(40 << 20)])[..34 << 20]);
    assert!(large.reply().unwrap().contains("busy"));
    assert_eq!(slow.rest(), "");
    assert_eq!(idle.say("BF.ADD f b"), "1");
    assert_healthy(&server, 150);
}
