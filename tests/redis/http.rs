use std::collections::BTreeSet;
use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::connection::{Connection, FULL, READ, repeated, serve_with_tokens};
use crate::site::{Reply, Server, Site, names, next_line};

fn send(server: &Server, method: &str, path: &str, body: Value) -> Reply {
    server.send(method, &format!("/v1/filters/{path}"), &[], body.to_string().as_bytes()).unwrap()
}

fn upload(server: &Server, name: &str, file: &[u8]) -> Reply {
    server.send("PUT", &format!("/v1/filters/{name}/file"), &[], file).unwrap()
}

fn download(server: &Server, name: &str) -> Vec<u8> {
    let mut response = server.raw(&format!("GET /v1/filters/{name}/file HTTP/1.0\r\n\r\n"));
    assert!(next_line(&mut response).contains("200"));
    while !next_line(&mut response).is_empty() {}
    let mut file = Vec::new();
    response.read_to_end(&mut file).unwrap();
    file
}

fn build(site: &Site, keys: &str) -> Vec<u8> {
    let shape = ["--capacity", "500000", "--error-rate", "1e-9", "--rule", "username"];
    site.write("keys.txt", keys)
        .run(&[&["build", "keys.txt", "-o", "built.bloom"], &shape[..]].concat());
    std::fs::read(site.path("built.bloom")).unwrap()
}

#[test]
fn a_filter_is_created_filled_described_and_removed() {
    let site = Site::new();
    let server = site.serve();
    let shape =
        json!({"capacity": 1e3, "error_rate": 1e-9, "rule": "username", "window_seconds": 3600});
    let name = "%ED%9A%8C%EC%9B%90%2F1";

    assert_eq!(send(&server, "PUT", name, shape.clone()).status, 201);
    send(&server, "PUT", name, shape).assert_problem(409, "exists");
    let post = |route: &str, keys: Value| {
        send(&server, "POST", &format!("{name}/{route}"), json!({"keys": keys}))
    };
    post("add", json!(["Alice", "홍길동", "ALICE"]))
        .assert(200, json!({"added": [true, true, false]}));
    post("add", json!(["bob", "no good"])).assert_problem(422, "space");
    post("check", json!(["alice", "bob"])).assert(200, json!({"might_contain": [true, false]}));
    post("add", json!([])).assert(200, json!({"added": []}));
    assert_eq!(Connection::to(&server).say("BF.MEXISTS 회원/1 ＡＬＩＣＥ bob"), "[1 0]");

    let found = server.get(&format!("/v1/filters/{name}")).json;
    let fields =
        ["name", "capacity", "rule", "window_seconds", "keys_added"].map(|field| &found[field]);
    assert_eq!(json!(fields), json!(["회원/1", 1000, "username", 3600, 2]));
    assert!(found["fill"].as_f64().unwrap() > 0.0 && found.get("seed").is_none());

    assert_eq!(send(&server, "DELETE", name, json!({})).status, 204);
    assert_eq!(send(&server, "DELETE", name, json!({})).status, 404);
    assert_eq!([post("add", json!(["a"])).status, post("check", json!(["a"])).status], [404; 2]);
}

#[test]
fn bad_requests_name_their_cause() {
    let site = Site::new();
    let server = site.serve();
    for (body, cause) in [
        (json!({}), "capacity"),
        (json!({"capacity": 1.5}), "capacity"),
        (json!({"capacity": 1e30}), "capacity"),
        (json!({"capacity": 9, "error_rate": 2}), "rate"),
        (json!({"capacity": 9, "rule": "nosuch"}), "nosuch"),
        (json!({"capacity": 9, "window_seconds": 0}), "window"),
        (json!({"capacity": 9, "window": 5}), "window"),
    ] {
        send(&server, "PUT", "f", body).assert_problem(400, cause);
    }
    send(&server, "PUT", "registry:x", json!({"capacity": 9})).assert_problem(400, "registry:");
    send(&server, "POST", "f/add", json!({"keys": names("", 10_001)})).assert_problem(413, "10000");
    assert_eq!(server.get("/v1/filters").json["total"], 0);
}

#[test]
fn an_add_that_is_cut_short_says_which_keys_went_in() {
    let site = Site::new();
    let server = site.serve();
    send(&server, "PUT", "f", json!({"capacity": 2, "error_rate": 1e-9, "grows": false}));
    let reply = send(&server, "POST", "f/add", json!({"keys": ["a", "a", "b", "c", "a"]}));
    reply.assert_problem(409, "full");
    assert_eq!(reply.json["added"], json!([true, false, true]));
}

#[test]
fn the_listing_has_each_filter_once_with_a_path_that_works() {
    let site = Site::new();
    let server = site.serve();
    let mut client = Connection::to(&server);
    client.say(&repeated(250, |number| format!("BF.ADD f{number} a")));
    client.call(&[b"BF.ADD", b"\xff/?", b"a"]);

    let (mut paths, mut cursor, mut pages) = (Vec::new(), Some("0".to_owned()), 0);
    while let Some(at) = cursor {
        let page = server.get(&format!("/v1/filters?cursor={at}&count=40")).json;
        paths.extend(page["filters"].as_array().unwrap().iter().map(|it| it["path"].to_string()));
        (cursor, pages) = (page["next"].as_str().map(str::to_owned), pages + 1);
    }
    assert_eq!((paths.len(), paths.iter().collect::<BTreeSet<_>>().len()), (251, 251));
    assert!(pages > 2 && paths.contains(&json!("/v1/filters/%FF%2F%3F").to_string()));
    assert_eq!(server.get("/v1/filters/%FF%2F%3F").json["keys_added"], 1);
}

#[test]
fn a_built_file_goes_in_and_comes_out_the_same() {
    let site = Site::new();
    let server = site.serve();
    let file = build(&site, "Alice\n");
    assert_eq!(upload(&server, "f", &file).status, 201);
    assert!(download(&server, "f") == file);
    assert_eq!(Connection::to(&server).say("BF.MADD f ALICE Bob"), "[0 1]");
    drop(server);

    site.write("served.bloom", download(&site.serve(), "f"));
    let check = site.command(&["check", "served.bloom", "--key", "bob", "--key", "eve"]).output();
    assert_eq!(check.unwrap().stdout, b"bob\n");
}

#[test]
fn an_upload_replaces_a_filter_whole_or_not_at_all() {
    let site = Site::new();
    let server = site.serve();
    let mut client = Connection::to(&server);
    client.say("BF.INSERT f ERROR 1e-9 ITEMS old");
    let file = build(&site, "new\n");
    let mut flipped = file.clone();
    flipped[file.len() / 2] ^= 1;
    for bad in [&flipped, &file[..file.len() - 1], &[&file[..], b"x"].concat(), b"a,b\n", b""] {
        assert_eq!(upload(&server, "f", bad).status, 400);
    }

    let head = format!("PUT /v1/filters/f/file HTTP/1.0\r\nContent-Length: {}\r\n\r\n", file.len());
    let mut slow = server.raw(&head);
    slow.get_mut().write_all(&file[..file.len() - 1]).unwrap();
    assert_eq!(client.say("BF.MEXISTS f old new"), "[1 0]");
    slow.get_mut().write_all(&file[file.len() - 1..]).unwrap();
    assert!(next_line(&mut slow).contains("200"));
    assert_eq!(client.say("BF.MEXISTS f old new"), "[0 1]");
}

#[test]
fn an_upload_over_the_memory_limit_is_refused() {
    let site = Site::new();
    let server = site.write("bloomgate.toml", "[filters]\nmemory_limit = '1M'").serve();
    upload(&server, "f", &build(&site, "a\n")).assert_problem(507, "limit");
}

#[test]
fn the_read_token_only_checks_and_describes() {
    let site = Site::new();
    let server = serve_with_tokens(&site);
    Connection::to(&server).say(&format!("AUTH {FULL}; BF.ADD f a"));
    let reads = ["GET ", "GET /f", "POST /f/check"].map(|route| (route, 200));
    let writes = ["PUT /g", "DELETE /f", "POST /f/add", "GET /f/file", "PUT /f/file"]
        .map(|route| (route, 403));
    for (route, status) in reads.into_iter().chain(writes) {
        let (method, path) = route.split_once(' ').unwrap();
        let status_with = |token: &str| {
            let header = [("Authorization", &*format!("Bearer {token}"))];
            server
                .send(method, &format!("/v1/filters{path}"), &header, br#"{"keys": []}"#)
                .unwrap()
                .status
        };
        assert_eq!([status_with("wrong"), status_with(READ)], [401, status], "{route}");
    }
}
