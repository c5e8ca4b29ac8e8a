use std::path::Path;

use crate::scratch::{Scratch, text};

#[test]
fn a_list_is_built_and_prints_the_blocked_rows() {
    let scratch = Scratch::new();
    scratch.write(
        "hosts",
        "0.0.0.0 ads.example\r\n||track.example^$third-party\r\nhttp://shop.example/bad\r\n",
    );
    scratch.write("allow.txt", "ok.ads.example\n");
    let said = text(&scratch.run("blocklist build hosts --allow allow.txt -o list", "").stderr);
    assert!(said.contains("1 line unsupported") && said.contains("2 entries, 1 allowed"), "{said}");

    let urls =
        "https://a.ads.example/\nok.ads.example\ntrack.example\nshop.example/bad/1\nshop.example\n";
    assert_eq!(
        scratch.ok("blocklist check list", urls),
        "https://a.ads.example/\nshop.example/bad/1\n"
    );
    assert_eq!(
        scratch.ok("blocklist check list --url a.ads.example --explain", ""),
        "a.ads.example\tads.example\n"
    );
    scratch.write("headless.csv", "ads.example\nb.example\n");
    assert_eq!(scratch.ok("blocklist check list headless.csv -v", ""), "b.example\n");
    assert_eq!(scratch.exits(1, "blocklist check list --url shop.example", ""), "");
    assert_eq!(
        scratch.ok("blocklist check list --column url", "id,url\n1,ads.example\n2,b.example\n"),
        "id,url\n1,ads.example\n"
    );
    scratch.refuses(
        "blocklist check list",
        "https://\nads.example\n",
        &["line 1", "no host", "--skip-invalid"],
    );
    assert_eq!(
        scratch.ok("blocklist check list --skip-invalid --count", "https://\nads.example\n"),
        "1\n"
    );
    scratch.refuses("blocklist check hosts --url a.example", "", &["not a bloomgate blocklist"]);
    scratch.refuses("blocklist build -o list", "<!DOCTYPE html>\nads.example\n", &["web page"]);
    scratch.refuses("blocklist build -o list", "# nothing\n", &["no entry"]);
}

#[test]
fn a_filter_only_list_states_its_rate_and_allow_mends_its_mistakes() {
    let scratch = Scratch::new();
    let hosts = |name: &str| {
        (0..5_000).map(|number| format!("{name}{number}.example\n")).collect::<String>()
    };
    let said = text(
        &scratch.run("blocklist build --filter-only --error-rate 5% -o list", hosts("bad")).stderr,
    );
    assert!(said.contains("5% per URL"), "{said}");
    let mistakes = scratch.ok("blocklist check list", hosts("good"));
    assert!((1..300).contains(&mistakes.lines().count()));
    scratch.write("allow.txt", mistakes);
    assert_eq!(
        scratch.ok("blocklist check list --allow allow.txt", hosts("good") + &hosts("bad")),
        hosts("bad")
    );
}

#[test]
fn the_public_lists_give_their_counts() {
    let lists = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/public/blocklists");
    if !lists.exists() {
        return eprintln!("skipped: {} is missing", lists.display());
    }
    let scratch = Scratch::new();
    for (name, count) in [
        ("tracking-nl.txt", "143,876"),
        ("tracking-ags.txt.gz", "143,876"),
        ("redirect.txt", "108,685"),
        ("adaway-hosts.txt", "6,540"),
        ("disposable_email_blocklist.conf", "8,335"),
    ] {
        scratch.write(name, std::fs::read(lists.join(name)).unwrap());
        let said = text(&scratch.run(&format!("blocklist build {name} -o {name}.list"), "").stderr);
        assert!(said.starts_with(&format!("{name}.list: {count} entries, 0 allowed")), "{said}");
    }
    assert!(scratch.read("tracking-nl.txt.list") == scratch.read("tracking-ags.txt.gz.list"));
}
