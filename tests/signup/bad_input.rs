use std::io::Write;

use serde_json::json;

use crate::site::*;

#[test]
fn malformed_requests_name_their_cause_and_change_nothing() {
    let site = Site::new();
    let server = site.serve();
    let deep = format!(r#"{{"id": {}}}"#, "[".repeat(100_000));
    for (route, body, cause) in [
        ("claim", r#"{"id": "alice""#, "line 1 column 14"),
        ("claim", "", "must be JSON"),
        ("claim", "id=alice", "must be JSON"),
        ("claim", "{}", "missing field `id`"),
        ("claim", r#"["alice", "bob"]"#, "it is an array"),
        ("claim", r#"{"id": 7}"#, "expected a string"),
        ("claim", r#"{"id": "alice", "ownr": "1"}"#, "unknown field `ownr`"),
        ("claim", r#"{"id": "alice", "owner": ""}"#, "owner is empty"),
        ("claim", r#"{"id": "alice", "id": "bob"}"#, "duplicate field"),
        ("claim", r#"{"id": "\ud800"}"#, "must be JSON"),
        ("claim", &deep, "expected a string"),
        ("claim?owner=1", r#"{"id": "alice"}"#, "belongs in the body"),
        ("check", r#"{"ids": "alice"}"#, "an array of strings"),
        ("check", r#"{"ids": ["alice", null]}"#, "expected a string"),
    ] {
        server.post(route, body).assert_problem(400, cause);
    }
    for (query, cause) in [
        ("check", "needs an id"),
        ("check?id=a&id=b", "more than once"),
        ("check?id=%C8%AB%B1%E6", "UTF-8"),
        ("check?id=a&confirm=maybe", "true or false"),
        ("check?id=a&max_staleness_ms=-1", "whole number"),
        ("suggest?id=a&count=0", "from 1 to 100"),
        ("suggest?id=a&count=101", "from 1 to 100"),
    ] {
        server.get(&format!("{USERNAMES}/{query}")).assert_problem(400, cause);
    }
    server.get("/v1/registries/nobody/check?id=a").assert_problem(404, "usernames");
    server.get("/v2").assert_problem(404, "no such route");
    server.get(&format!("{USERNAMES}/claim")).assert_problem(405, "Allow");
    assert_eq!(server.get(USERNAMES).json["ids"], 0);
}

#[test]
fn each_limit_holds_from_both_sides() {
    let site = Site::new();
    let server = site.serve();
    let padded = |bytes: usize| format!(r#"{{"ids": []{}}}"#, " ".repeat(bytes - 11));

    assert_eq!(server.post("check", json!({"ids": names("a", 10_000)})).status, 200);
    server.post("check", json!({"ids": names("a", 10_001)})).assert_problem(413, "10000 keys");
    assert_eq!(server.post("check", json!({"ids": ["a".repeat(65_536)]})).status, 200);
    server.post("check", json!({"ids": ["a".repeat(65_537)]})).assert_problem(413, "64 KiB");
    server.post("claim", json!({"id": "a".repeat(65_537)})).assert_problem(413, "64 KiB");
    server
        .post("claim", json!({"id": "a", "owner": "a".repeat(65_537)}))
        .assert_problem(413, "64 KiB");
    assert_eq!(server.post("check", padded(8 << 20)).status, 200);
    server.post("check", padded((8 << 20) + 1)).assert_problem(413, "8 MiB");
    server.post("check", padded(40 << 20)).assert_problem(413, "8 MiB");
}

#[test]
fn an_oversized_request_is_refused_before_it_ends() {
    let site = Site::new();
    let server = site.serve();
    let head = format!("POST {USERNAMES}/check HTTP/1.1\r\nHost: localhost\r\n");

    for expectation in ["", "Expect: 100-continue\r\n"] {
        let mut declared =
            server.raw(&format!("{head}{expectation}Content-Length: 9999999999\r\n\r\n"));
        assert!(next_line(&mut declared).starts_with("HTTP/1.1 413"));
    }

    let mut endless = server.raw(&format!("{head}Transfer-Encoding: chunked\r\n\r\n"));
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    endless.get_mut().write_all(chunk.repeat(9).as_bytes()).unwrap();
    assert!(next_line(&mut endless).starts_with("HTTP/1.1 413"));
}
