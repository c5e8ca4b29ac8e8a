use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::site::*;

#[test]
fn without_a_file_there_is_one_empty_private_registry() {
    let site = Site::new();
    let server = site.serve();
    let data = site.path("bloomgate-data").canonicalize().unwrap();

    assert!(server.greeting.contains(data.to_str().unwrap()), "{}", server.greeting);
    assert!(server.greeting.contains("usernames: created an empty registry"));
    assert_eq!(data.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn registries_have_their_own_rules_lists_and_files() {
    let site = Site::new();
    site.write("etc/reserved.txt", "\u{feff}Admin  # staff\r\n\r\n# names of our own\r\n운영자\r\n").write(
        "etc/gate.toml",
        "\u{feff}[registries.usernames]\r\nreserved = ['reserved.txt']\r\n\
         [registries.phones]\r\nrule = 'digits'\r\ndatabase = 'env:PHONES'\r\nerror_rate = 1e-4\r\n",
    );
    let mut serve = site.command(&SERVE);
    let server =
        Server::start(serve.args(["--config", "etc/gate.toml"]).env("PHONES", "sqlite:phones.db"));

    let check = server.get(&format!("{USERNAMES}/check?id=ADMIN"));
    check.assert(200, json!({"id": "ADMIN", "status": "taken", "decided_by": "rules"}));
    assert_eq!(server.claim("운영자"), 409);
    let claim_phone = |id: &str| {
        let body = json!({ "id": id }).to_string();
        server.send("POST", "/v1/registries/phones/claim", &[], body.as_bytes()).unwrap().status
    };
    assert_eq!(
        ["010-1234-5678", "０１０１２３４５６７８", "1012345678", "a"].map(claim_phone),
        [201, 409, 201, 422]
    );
    assert!(site.path("etc/phones.db").exists());
    server.assert_all(&["01012345678"], "available");
}

#[test]
fn a_bad_setting_is_named_and_nothing_is_created() {
    let site = Site::new();
    for (setting, cause) in [
        ("rul = 'text'", "line 2: unknown field `rul`"),
        ("rule = 'name'", "kr-business-number"),
        ("rule = text", "line 2"),
        ("error_rate = 0.0", "error_rate"),
        ("error_rate = 1.5", "error_rate"),
        ("error_rate = nan", "error_rate"),
        ("max_staleness_ms = -1", "line 2"),
        ("reserved = ['missing.txt']", "missing.txt"),
        ("database = 'env:NO_SUCH_VARIABLE'", "NO_SUCH_VARIABLE is not set"),
        ("error_rate = 'postgres://app:hunter2@localhost/shop'", "line 2"),
        ("table = 'users'", "all of database, table and column"),
        ("database = 'sqlite://users.db'", "sqlite:PATH"),
        ("database = 'oracle://app:hunter2@localhost/shop'", "sqlite:PATH"),
        ("database = 'oracle://app:hunter2@localhost/shop", "line 2"),
        ("[registries.'../up']", "cannot name a registry"),
        ("[registry.users]", "unknown field `registry`"),
    ] {
        let said = site
            .write("bloomgate.toml", format!("[registries.usernames]\n{setting}\n"))
            .fail(&SERVE);
        assert!(said.contains(cause) && !said.contains("hunter2"), "{setting}: {said}");
    }
    assert!(site.fail(&["serve", "--config", "absent.toml"]).contains("absent.toml"));
    assert!(!site.path("bloomgate-data").exists());
}

#[test]
fn another_rule_than_the_tables_is_refused() {
    let site = Site::new();
    site.serve().claim("alice");

    let said = site.write("bloomgate.toml", "[registries.usernames]\nrule = 'exact'").fail(&SERVE);

    assert!(said.contains("created with the rule \"username\""), "{said}");
    site.write("bloomgate.toml", "[registries.usernames]").serve().assert_all(&["ALICE"], "taken");
}

#[test]
fn a_lost_database_is_not_replaced_by_an_empty_one() {
    let site = Site::new();
    let server = site.serve();
    server.claim("alice");
    server.stop(rustix::process::Signal::TERM);
    std::fs::remove_file(site.path("bloomgate-data/usernames.sqlite")).unwrap();

    assert!(site.fail(&SERVE).contains("usernames held 1 IDs"));
    std::fs::remove_file(site.path("bloomgate-data/usernames.snapshot")).unwrap();
    site.serve().assert_all(&["alice"], "available");
}

#[test]
fn a_port_in_use_is_named() {
    let (first, second) = (Site::new(), Site::new());
    let server = first.serve();

    let said = second.fail(&["serve", "--http", &server.address]);

    assert!(said.contains(&server.address) && said.contains("in use"), "{said}");
    assert!(!second.path("bloomgate-data").exists());
}
