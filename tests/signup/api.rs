use std::sync::Barrier;

use serde_json::json;

use crate::site::*;

#[test]
fn a_sign_up_from_check_to_release() {
    let site = Site::new();
    let server = site.serve();
    let check = |query: &str| server.get(&format!("{USERNAMES}/check?{query}"));

    check("id=Alice")
        .assert(200, json!({"id": "Alice", "status": "available", "decided_by": "filter"}));
    let claim = json!({"id": "Alice", "owner": "user-1"});
    server.post("claim", &claim).assert(201, json!({"id": "Alice", "status": "claimed"}));
    server.post("claim", &claim).assert(200, json!({"id": "Alice", "status": "claimed"}));
    server
        .post("claim", json!({"id": "alice"}))
        .assert(409, json!({"id": "alice", "status": "taken"}));
    check("id=+aLICE%20")
        .assert(200, json!({"id": " aLICE ", "status": "taken", "decided_by": "database"}));
    check("confirm=False&id=alice&max_staleness_ms=5&_=1")
        .assert(200, json!({"id": "alice", "status": "probably_taken", "decided_by": "filter"}));

    server.post("release", json!({"id": "alice"})).assert_problem(409, "owner");
    server.post("release", &claim).assert(200, json!({"id": "Alice", "status": "released"}));
    server.post("release", &claim).assert_problem(404, "not claimed");
    assert_eq!(check("id=alice").json["status"], "available");
}

#[test]
fn an_invalid_id_comes_back_with_its_reason() {
    let site = Site::new();
    let server = site.serve();

    let claim = server.post("claim", json!({"id": "al\u{200b}ice"}));
    let check = server.get(&format!("{USERNAMES}/check?id=al%E2%80%8Bice"));

    let reason = claim.json["reason"].as_str().unwrap();
    assert!(reason.contains("U+200B"), "{reason}");
    claim.assert(422, json!({"id": "al\u{200b}ice", "status": "invalid", "reason": reason}));
    check.assert(200, json!({"id": "al\u{200b}ice", "status": "invalid", "decided_by": "rules", "reason": reason}));
}

#[test]
fn a_batch_gives_each_id_back_as_it_was_sent() {
    let site = Site::new();
    let server = site.serve();
    let ids = ["홍길동", "a\"b\\c", "x');DROP--", "", "free"];
    assert_eq!(ids.map(|id| server.claim(id))[..4], [201, 201, 201, 422]);
    server.post("release", json!({"id": "free"}));

    let results = server.post("check", json!({"ids": ids})).json["results"].take();

    assert_eq!(
        results.as_array().unwrap().iter().map(|result| &result["id"]).collect::<Vec<_>>(),
        ids
    );
    assert_eq!(server.statuses(&ids), ["taken", "taken", "taken", "invalid", "available"]);
    server.post("check", json!({"ids": []})).assert(200, json!({"results": []}));
    for (route, body) in [
        ("check?confirm=false", json!({"ids": ["홍길동"]})),
        ("check", json!({"ids": ["홍길동"], "confirm": false})),
    ] {
        assert_eq!(server.post(route, body).json["results"][0]["status"], "probably_taken");
    }
}

#[test]
fn one_of_64_spellings_wins() {
    let site = Site::new();
    let server = site.serve();
    for round in 0..5 {
        let spelling = |variant: u32| -> String {
            let letters = "ace".chars().enumerate().map(|(place, letter)| {
                match (variant >> (2 * place)) & 3 {
                    0 => letter,
                    1 => letter.to_ascii_uppercase(),
                    2 => char::from_u32(letter as u32 + 0xfee0).unwrap(),
                    _ => char::from_u32(letter.to_ascii_uppercase() as u32 + 0xfee0).unwrap(),
                }
            });
            let letters: String = if variant == 63 { "асе".into() } else { letters.collect() };
            format!("{letters}{round}")
        };
        let start = Barrier::new(64);
        let mut codes: Vec<u16> = std::thread::scope(|scope| {
            let claim = |id: String| {
                let client = Client::new(&server.address);
                client.get("/healthz");
                start.wait();
                client.claim(&id)
            };
            let clients: Vec<_> =
                (0..64).map(spelling).map(|id| scope.spawn(move || claim(id))).collect();
            clients.into_iter().map(|client| client.join().unwrap()).collect()
        });
        codes.sort();
        assert_eq!(codes, [&[201][..], &[409; 63]].concat());
    }
}

#[test]
fn suggestions_can_be_claimed() {
    let site = Site::new();
    let server = site.serve();
    for (query, count) in [("id=alice", 5), ("id=%ED%99%8D&count=12", 12)] {
        let reply = server.get(&format!("{USERNAMES}/suggest?{query}"));
        let suggestions = reply.json["suggestions"].as_array().unwrap();
        let codes: Vec<_> =
            suggestions.iter().map(|id| server.claim(id.as_str().unwrap())).collect();
        assert_eq!(codes, vec![201; count]);
    }
}

#[test]
fn statistics_count_what_happened() {
    let site = Site::new();
    let server = site.serve();
    server.claim("alice");
    server.statuses(&["alice", "bob", "carl", "no good"]);

    let stats = server.get(USERNAMES).json;

    let counts = ["ids", "checks", "decided_by_filter", "database_queries", "claims"]
        .map(|name| &stats[name]);
    assert_eq!(
        (&stats["state"], counts),
        (&json!("ready"), [1, 4, 2, 1, 1].map(|n| json!(n)).each_ref())
    );
    let filter = &stats["filter"];
    assert!(filter["bytes"].as_u64() > Some(0) && filter["fill"].as_f64() > Some(0.0));
    assert!(
        filter["estimated_error_rate"].as_f64().unwrap() < 0.01
            && filter["observed_error_rate"] == 0.0
    );
    assert_eq!(server.get("/v1/registries").json["registries"][0]["name"], "usernames");
    assert_eq!([server.get("/healthz").status, server.get("/readyz").status], [200, 200]);
}
