use crate::scratch::{Scratch, text};

const LOG: &str = "user_id,event\n7,view\n8,click\n,view\n7,\"two\nlines\"\n";

#[test]
fn rows_are_chosen_by_keys_in_any_format() {
    let scratch = Scratch::new();
    scratch.write("log.csv", LOG);
    scratch.write("keys.txt", "7\n\n9\n");
    scratch.write("keys.csv", "Users\n\nname;USER_ID\r\n김;7\r\n");
    scratch.write("keys.jsonl", "{\"id\": 7}\n{\"id\": null}\n");
    for keys in ["keys.txt", "keys.csv", "keys.jsonl --keys-column id", "-"] {
        let command = format!("join log.csv --column user_id --keys {keys}");
        assert_eq!(scratch.ok(&command, "7"), "user_id,event\n7,view\n7,\"two\nlines\"\n");
        assert_eq!(
            scratch.ok(&format!("{command} --anti"), "7"),
            "user_id,event\n8,click\n,view\n"
        );
    }
    let said = text(&scratch.run("join --column user_id --keys keys.txt", LOG).stderr);
    assert!(
        said.starts_with("4 rows") && said.contains("2 passed by the filter, 2 confirmed"),
        "{said}"
    );
}

#[test]
fn a_join_that_could_match_nothing_by_mistake_is_refused() {
    let scratch = Scratch::new();
    scratch.write("log.csv", LOG);
    scratch.write("table.txt", "user_id,name\n7,kim\n");
    scratch.write("other.csv", "id,name\n7,kim\n");
    let refuses = |flags: &str, causes| {
        scratch.refuses(&format!("join --column user_id {flags}"), "", causes)
    };
    refuses("log.csv --keys table.txt", &["looks like a table", "--keys-column"]);
    refuses("log.csv --keys other.csv", &["other.csv", "id", "name"]);
    refuses("log.csv --keys other.csv --keys-column id --keys-column name", &["same number"]);
    refuses("log.csv --keys missing.txt", &["missing.txt"]);
    refuses("--keys -", &["both be standard input"]);
}
