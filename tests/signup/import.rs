use std::fs::File;

use crate::site::*;

#[test]
fn an_import_is_seen_by_the_next_check_while_claims_go_on() {
    let site = Site::new();
    let server = site.serve();
    let ids = names("User", 120_000);
    site.write("ids.txt", ids.join("\n"));

    let mut import = site.command(&["import", "usernames", "ids.txt"]).spawn().unwrap();
    let mut claimed = Vec::new();
    while import.try_wait().unwrap().is_none() {
        claimed.push(format!("during{}", claimed.len()));
        assert_eq!(server.claim(claimed.last().unwrap()), 201);
    }

    assert!(import.wait().unwrap().success());
    server.assert_all(&ids, "taken");
    server.assert_all(&claimed, "taken");
    assert_eq!(server.get(USERNAMES).json["ids"], ids.len() + claimed.len());
}

#[test]
fn a_row_from_another_program_is_seen_by_the_next_check() {
    let site = Site::new();
    let (server, database) = (site.serve(), site.database());
    for id in names("사용자", 200) {
        server.assert_all(&[&id], "available");
        database.execute("INSERT INTO bloomgate_ids_usernames (key) VALUES (?1)", [&id]).unwrap();
        server.assert_all(&[&id], "taken");
    }
}

#[test]
fn a_rejected_row_stores_nothing_unless_it_is_skipped() {
    let site = Site::new();
    site.write("ids.txt", "Alice\r\n\r\n=1 +1\r\nalice\r\nbob\r\nbob\r\nc d\r\n");
    let server = site.serve();
    let import = ["import", "usernames", "ids.txt"];

    let said = site.fail(&import);
    assert!(
        said.contains("ids.txt") && said.contains("line 3") && said.contains("--skip-invalid"),
        "{said}"
    );
    site.fail(&[&import[..], &["--rejects", "rejects.csv"]].concat());
    assert_eq!(site.read("rejects.csv").lines().count(), 3);
    server.assert_all(&["alice", "bob"], "available");

    let skipping = [&import[..], &["--skip-invalid", "--rejects", "rejects.csv"]].concat();
    let said = site.run(&skipping);
    assert!(said.contains("2 imported, 1 already there, 1 colliding, 2 invalid"), "{said}");
    server.assert_all(&["alice", "bob"], "taken");
    let rejects = site.read("rejects.csv");
    let rows: Vec<_> = rejects.lines().collect();
    assert_eq!(rows[0], "\u{feff}file,line,id,reason");
    assert!(
        rows[1].starts_with("ids.txt,3,'=1 +1,") && rows[2].starts_with("ids.txt,7,c d,"),
        "{rejects}"
    );
    assert_eq!(rows[3..], ["ids.txt,4,alice,collides with Alice"]);

    assert!(site.run(&skipping).contains("0 imported, 3 already there, 1 colliding"));
    assert_eq!(site.read("rejects.csv"), rejects);
}

#[test]
fn ids_come_from_stdin_or_from_a_column() {
    let site = Site::new();
    site.write("more", "carl\n").write("users.csv", "Members\nNo;Login\n1;홍길동\n2;\"Bob\"\n");

    finish(site.command(&["import", "usernames"]).stdin(File::open(site.path("more")).unwrap()), 0);
    site.run(&["import", "usernames", "users.csv", "--column", "login"]);

    assert_eq!(
        site.serve().statuses(&["carl", "홍길동", "bob", "login"]),
        ["taken", "taken", "taken", "available"]
    );
}

#[test]
fn an_import_that_cannot_mean_what_it_says_is_refused() {
    let site = Site::new();
    site.write("users.csv", "a,b\nx,y\n");
    for (arguments, cause) in [
        (&["members", "users.csv"][..], "the configuration has: usernames"),
        (&["usernames", "absent.txt"], "absent.txt"),
        (&["usernames", "users.csv", "--column", "a", "--rule", "exact"], "has the rule username"),
        (&["usernames", "users.csv", "--column", "a", "--column", "b"], "one column"),
        (
            &["usernames", "users.csv", "--column", "a", "--rejects", "users.csv"],
            "holds something else",
        ),
    ] {
        let said = site.fail(&[&["import"], arguments].concat());
        assert!(said.contains(cause), "{arguments:?}: {said}");
    }
    assert_eq!(site.read("users.csv"), "a,b\nx,y\n");
}
