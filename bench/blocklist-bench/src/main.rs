//! Times checks of real URLs against a list of domains: `blocklist-bench DOMAINS URLS`.

use std::collections::HashSet;
use std::hint::black_box;
use std::time::Instant;
use std::{env, fs};

use adblock::Engine;
use adblock::lists::ParseOptions;
use adblock::request::Request;
use bloomgate_blocklist::{Builder, Role};

const ROUNDS: usize = 15;

/// The best time for a URL, and how many were blocked.
fn time(urls: &[&str], count_blocked: impl Fn(&[&str]) -> usize) -> (f64, usize) {
    let round = |_| {
        let started = Instant::now();
        black_box(count_blocked(black_box(urls)));
        started.elapsed().as_secs_f64() * 1e9 / urls.len() as f64
    };
    ((0..ROUNDS).map(round).fold(f64::MAX, f64::min), count_blocked(urls))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let texts = env::args().skip(1).map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let [domains, urls] = &texts[..] else {
        return Err("usage: blocklist-bench DOMAINS URLS".into());
    };
    let domains: Vec<_> =
        domains.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
    let urls: Vec<_> = urls.trim_start_matches('\u{feff}').lines().collect();

    let builder = || {
        let mut builder = Builder::default();
        domains.iter().for_each(|domain| _ = builder.add_line(Role::Block, domain));
        builder
    };
    let (ours, small) = (builder().build()?, builder().build_filter_only(1e-6)?);
    let [mut file, mut small_file] = [Vec::new(), Vec::new()];
    ours.write_to(&mut file)?;
    small.write_to(&mut small_file)?;
    let rules: String = domains.iter().map(|domain| format!("||{domain}^\n")).collect();
    let mut rule_set = adblock::FilterSet::new(false);
    rule_set.add_filter_list(rules, ParseOptions::default());
    let engine = Engine::new_with_filter_set(rule_set);
    let set: HashSet<&str, foldhash::fast::RandomState> = domains.iter().copied().collect();

    let each = |is_blocked: &dyn Fn(&str) -> bool| {
        time(&urls, |all| all.iter().filter(|url| is_blocked(url)).count())
    };
    let by_adblock = |url: &str| {
        Request::new(url, "", "image", "get")
            .is_ok_and(|it| engine.check_network_request(&it).should_block())
    };
    let by_set = |url: &str| {
        let Ok(url) = url::Url::parse(url) else { return false };
        let host = url.host_str().unwrap_or_default();
        set.contains(host) || host.match_indices('.').any(|(dot, _)| set.contains(&host[dot + 1..]))
    };
    println!(
        "\n| {} URLs, {} domains | ns a URL | blocked | file, MB |",
        urls.len(),
        domains.len()
    );
    println!("| --- | --- | --- | --- |");
    for (name, (nanoseconds, blocked), bytes) in [
        (
            "bloomgate, in one call",
            time(&urls, |all| ours.check_many(all).blocked()),
            Some(file.len()),
        ),
        ("bloomgate, a call for each", each(&|url| ours.check_many(&[url]).is_blocked(0)), None),
        (
            "bloomgate, `--filter-only`",
            time(&urls, |all| small.check_many(all).blocked()),
            Some(small_file.len()),
        ),
        ("`adblock`", each(&by_adblock), Some(engine.serialize().len())),
        ("`url` with a `HashSet`", each(&by_set), None),
    ] {
        let size = bytes.map(|bytes| format!("{:.2}", bytes as f64 / 1e6)).unwrap_or_default();
        println!("| {name} | {nanoseconds:.0} | {blocked} | {size} |");
    }
    Ok(())
}
