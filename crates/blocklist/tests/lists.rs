//! What entries cover, against examples and against a plain search, and the list file.

use bloomgate_blocklist::{Blocklist, Builder, Error, Role, Unsupported, Verdict};
use fastrand::Rng;

fn builder(lines: &str) -> Builder {
    let mut builder = Builder::default();
    for line in lines.lines() {
        assert_eq!(builder.add_line(Role::Block, line).unsupported, None, "{line}");
    }
    builder
}

fn matched(list: &Blocklist, url: &str) -> Option<String> {
    list.check_many(&[url]).get(0).matched().map(String::from)
}

#[test]
fn an_entry_covers_every_spelling_that_a_browser_would_follow_and_no_other() {
    // The line, the entry's name, what it blocks, and what it leaves alone.
    let cases = [
        (
            "Evil.Example.",
            "evil.example",
            r"evil.example A.b.EVIL.example. ftp://evil.example:21/x https://good.example@evil.example
              https://evil.example\@good.example https:evil.example //evil.example http://%65vil.example
              http://ｅvil。example view-source:https://evil.example http://evil.example?@good.example",
            r"notevil.example evil.example.org example https://evil.example@good.example about:blank
              https://good.example\evil.example https://good.example/?evil.example good.example#@evil.example",
        ),
        ("0.0.0.0\tx.example 한국.kr # note", "xn--3e0b707e.kr", "www.한국.kr XN--3E0B707E.kr", "한국.com note"),
        ("*.cdn.example", "*.cdn.example", "a.cdn.example a.b.cdn.example", "cdn.example"),
        ("||zip^$important", "zip", "a.zip", "zip.example"),
        (
            "192.0.2.1",
            "192.0.2.1",
            "http://3221225985 http://0xc0.0.2.1/ http://0300.0.513 http://[::ffff:c000:201] 192.0.2.1:81",
            "192.0.2.11 1.192.0.2",
        ),
        ("2001:DB8::1", "[2001:db8::1]", "http://[2001:db8:0::0001]:81/x", "http://[2001:db8::2]"),
        (
            "https://shop.example/a/악성/",
            "shop.example/a/%EC%95%85%EC%84%B1",
            r"shop.example/a/악성 http://SHOP.example:8080/%61/%ec%95%85%ec%84%b1/x?y#z shop.example/b/../a/./악성
              shop.example\a\악성 shop.example//a//악성?x shop.example/a/b/%2e%2e/악성",
            "shop.example shop.example/a shop.example/a/악성코드 shop.example/A/악성 www.shop.example/a/악성
             shop.example/a/악성/../b shop.example/a%2f악성",
        ),
        ("http://v.example/watch?v=1", "v.example/watch?v=1", "v.example/watch?v=1&t=2", "v.example/watch?v=12 v.example/watch"),
        ("http://p.example:8080/x", "p.example:8080/x", "https://p.example:8080/x/y", "p.example/x p.example:81/x"),
    ];
    for (line, entry, blocked, clear) in cases {
        let list = builder(line).build().unwrap();
        blocked
            .split_whitespace()
            .for_each(|url| assert_eq!(matched(&list, url).as_deref(), Some(entry), "{url}"));
        for url in clear.split_whitespace() {
            assert_eq!(list.check_many(&[url]).get(0), Verdict::Clear, "{url}");
        }
    }
}

#[test]
fn a_rule_that_cannot_be_honoured_is_counted_and_never_widened() {
    use Unsupported::*;
    for (line, reason) in [
        ("shop.example##.banner", Some(Cosmetic)),
        ("||shop.example^$third-party", Some(Options)),
        ("@@||shop.example^$script", Some(Options)),
        ("||shop.example/ads/*", Some(Pattern)),
        ("||shop.example", Some(Pattern)),
        ("/ads[0-9]/", Some(Pattern)),
        ("192.0.2.7 shop.example", Some(Redirect)),
        ("192.0.2.0/24", Some(Range)),
        ("https://shop.example/#/bad", Some(Fragment)),
        ("domain", Some(OneWord)),
        ("bob@shop.example", Some(Unreadable)),
        ("127.0.0.1 localhost", None),
        ("! shop.example", None),
        ("[Adblock Plus 2.0]", None),
    ] {
        let read = Builder::default().add_line(Role::Block, line);
        assert_eq!((read.entries, read.unsupported), (0, reason), "{line}");
    }
}

/// A host and a path, from so few names that many cover each other.
fn place(random: &mut Rng) -> (String, Vec<String>) {
    let mut names = |least, most| {
        (0..random.usize(least..=most))
            .map(|_| "abcdefg"[random.usize(..6)..][..2].to_owned())
            .collect::<Vec<_>>()
    };
    (names(3, 5).join("."), names(0, 3))
}

#[test]
fn verdicts_are_those_of_a_plain_search() {
    for seed in 0..10 {
        let (mut random, mut builder, mut entries) =
            (Rng::with_seed(seed), Builder::default(), Vec::new());
        for _ in 0..random.usize(50..400) {
            let ((host, path), is_domain, allows) =
                (place(&mut random), random.u8(..4) == 0, random.u8(..5) == 0);
            let line = if is_domain {
                format!("||{host}^")
            } else {
                format!("http://{host}/{}", path.join("/"))
            };
            builder.add_line(if allows { Role::Allow } else { Role::Block }, &line);
            entries.push((host, (!is_domain).then_some(path), allows));
        }
        let mut file = Vec::new();
        builder.build().unwrap().write_to(&mut file).unwrap();
        let places: Vec<_> = (0..2_000).map(|_| place(&mut random)).collect();
        let urls: Vec<_> = places
            .iter()
            .map(|(host, path)| format!("https://{host}/{}", path.join("/")))
            .collect();
        let answers = Blocklist::read_from(&*file).unwrap().check_many(&urls);

        for (index, (host, path)) in places.iter().enumerate() {
            let covering = entries.iter().filter(|(name, below, _)| match below {
                Some(below) => name == host && path.starts_with(below),
                None => name == host || host.ends_with(&format!(".{name}")),
            });
            let allows: Vec<_> = covering.map(|entry| entry.2).collect();
            assert_eq!(
                answers.is_blocked(index),
                !allows.is_empty() && !allows.contains(&true),
                "{}",
                urls[index]
            );
        }
        assert!((20..1_900).contains(&answers.blocked()));
    }
}

#[test]
fn the_rate_of_a_filter_only_list_is_for_a_whole_url() {
    let deep = |depth: usize, name: &str| format!("{}{name}.example", "a.".repeat(depth));
    let lines: Vec<_> =
        (0..20_000).map(|number| deep(number % 8, &format!("bad{number}"))).collect();
    let list = builder(&lines.join("\n")).build_filter_only(0.01).unwrap();
    assert_eq!(list.check_many(&lines).blocked(), lines.len());
    let others: Vec<_> = (0..50_000).map(|number| deep(12, &format!("good{number}"))).collect();
    assert!((100..560).contains(&list.check_many(&others).blocked()));
}

/// Both were written by the first release, and are never made again.
const FORMAT_1: [&[u8]; 2] =
    [include_bytes!("exact-1.blocklist"), include_bytes!("filter-only-1.blocklist")];

#[test]
fn files_of_format_1_open_whole_and_any_damage_is_refused() {
    for file in FORMAT_1 {
        let list = Blocklist::read_from(file).unwrap();
        let urls = [
            "x.ads.example",
            "ok.ads.example",
            "a.cdn.example",
            "shop.example:81/a/b",
            "shop.example",
            "한국.kr",
        ];
        let entries = [
            Some("ads.example"),
            None,
            Some("*.cdn.example"),
            Some("shop.example:81/a"),
            None,
            Some("xn--3e0b707e.kr"),
        ];
        assert_eq!(
            urls.map(|url| matched(&list, url)),
            entries.map(|entry| entry.map(String::from))
        );
        assert!((1..=20).all(|number| matched(&list, &format!("host{number}.example")).is_some()));

        for place in 0..file.len() {
            let mut damaged = file.to_vec();
            damaged[place] ^= 1 << (place % 8);
            assert!(
                matches!(Blocklist::read_from(&*damaged), Err(Error::Damaged(_) | Error::NotAList)),
                "{place}"
            );
            assert!(
                matches!(Blocklist::read_from(&file[..place]), Err(Error::Truncated)),
                "{place}"
            );
        }
    }
}
