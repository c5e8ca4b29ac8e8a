use crate::site::*;

const CLAIM: &[u8] = br#"{"id": "alice"}"#;

#[test]
fn a_page_on_another_site_can_neither_read_nor_claim() {
    let site = Site::new();
    let server = site.serve();
    let claim = |header: (&str, &str)| {
        server.send("POST", &format!("{USERNAMES}/claim"), &[header], CLAIM).unwrap()
    };

    for host in ["rebound.example", "localhost.example:8407", "127.0.0.1.example"] {
        server.send("GET", USERNAMES, &[("Host", host)], b"").unwrap().assert_problem(403, "Host");
    }
    for origin in ["https://other.example", "null", "http://127.0.0.1:1"] {
        claim(("Origin", origin)).assert_problem(403, "another site");
    }
    assert_eq!(claim(("Origin", &format!("http://{}", server.address))).status, 201);
    for host in ["LocalHost:8407", "[::1]:8407"] {
        assert_eq!(claim(("Host", host)).status, 409);
    }
}

#[test]
fn each_token_allows_its_own_routes() {
    let site = Site::new();
    let tokens = [("BLOOMGATE_TOKEN", "full-token"), ("BLOOMGATE_READ_TOKEN", "read-token")];
    let server = Server::start(site.command(&SERVE).envs(tokens));
    let route = |name: &str| format!("{USERNAMES}{name}");
    for (method, path, body, expected) in [
        ("GET", "/healthz".into(), &b""[..], [200, 200, 200, 200]),
        ("GET", "/readyz".into(), b"", [200, 200, 200, 200]),
        ("GET", "/v1/registries".into(), b"", [401, 401, 200, 200]),
        ("GET", route(""), b"", [401, 401, 200, 200]),
        ("GET", route("/check?id=a"), b"", [401, 401, 200, 200]),
        ("POST", route("/check"), br#"{"ids": []}"#, [401, 401, 200, 200]),
        ("GET", route("/suggest?id=a"), b"", [401, 401, 200, 200]),
        ("POST", route("/claim"), CLAIM, [401, 401, 403, 201]),
        ("POST", route("/release"), CLAIM, [401, 401, 403, 200]),
    ] {
        let codes = ["", "Bearer full", "Bearer read-token", "bearer full-token"].map(|token| {
            server.send(method, &path, &[("Authorization", token)], body).unwrap().status
        });
        assert_eq!(codes, expected, "{method} {path}");
    }
}

#[test]
fn an_address_beyond_loopback_needs_a_real_token() {
    let site = Site::new();
    assert!(site.fail(&["serve", "--http", "0.0.0.0:0"]).contains("set BLOOMGATE_TOKEN"));
    assert!(
        finish(site.command(&SERVE).env("BLOOMGATE_TOKEN", ""), 2)
            .contains("BLOOMGATE_TOKEN must be")
    );
}
