//! Real clients with their default options, and the examples. `scripts/redis-clients` installs them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::connection::{Connection, FULL, address, encode, port, serve_with_tokens};
use crate::site::Site;

fn clients() -> Option<PathBuf> {
    let folder = std::env::var_os("BLOOMGATE_TEST_CLIENTS").map(PathBuf::from);
    if folder.is_none() {
        eprintln!(
            "skipped: set BLOOMGATE_TEST_CLIENTS to the folder that scripts/redis-clients prints"
        );
    }
    folder
}

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a client, which must succeed without a warning, and gives what it printed.
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.is_empty(), "{command:?}: {said}");
    String::from_utf8(output.stdout).unwrap()
}

fn assert_passes_with_and_without_a_token(script: impl Fn() -> Command) {
    let sites = [Site::new(), Site::new()];
    let (open, guarded) = (sites[0].serve(), serve_with_tokens(&sites[1]));
    assert_eq!(output_of(script().arg(port(&open))), "ok\n");
    assert_eq!(output_of(script().args([port(&guarded), FULL])), "ok\n");
}

#[test]
fn redis_py_works() {
    let Some(clients) = clients() else { return };
    assert_passes_with_and_without_a_token(|| {
        let mut python = Command::new(clients.join("python/bin/python"));
        python.arg(source("tests/redis/clients/redis_py.py"));
        python
    });
}

#[test]
fn node_redis_and_ioredis_work() {
    let Some(clients) = clients() else { return };
    assert_passes_with_and_without_a_token(|| {
        let mut node = Command::new(clients.join("bin/node"));
        node.env("NODE_PATH", clients.join("node/node_modules"));
        node.arg(source("tests/redis/clients/node.cjs"));
        node
    });
}

#[test]
fn redis_cli_and_redis_benchmark_work() {
    let Some(clients) = clients() else { return };
    let site = Site::new();
    let server = site.serve();
    let tool = |name: &str, arguments: &str| {
        let mut command = Command::new(clients.join("bin").join(name));
        command.args(["-p", port(&server)]).args(arguments.split(' '));
        command
    };
    let cli = |arguments| output_of(&mut tool("redis-cli", arguments));

    assert_eq!(cli("BF.MADD f a a"), "1\n0\n");
    assert_eq!(cli("-3 --no-raw BF.EXISTS f a"), "(true)\n");
    assert_eq!(cli("--scan --pattern f*"), "f\n");
    site.write("commands", [&b"BF.ADD f b\r\n"[..], &encode(&["BF.ADD", "f", "c"])].concat());
    let piped =
        output_of(tool("redis-cli", "--pipe").stdin(File::open(site.path("commands")).unwrap()));
    assert!(piped.contains("errors: 0, replies: 2"), "{piped}");

    for load in ["-t ping", "-P 16 -r 50 BF.ADD load __rand_int__", "-3 BF.MEXISTS load a b"] {
        let report = output_of(&mut tool("redis-benchmark", &format!("-q -n 2000 {load}")));
        assert!(report.contains("requests per second"), "{report}");
    }
    assert_eq!(cli("BF.EXISTS load 000000000049"), "1\n");
}

#[test]
fn the_examples_run() {
    let Some(clients) = clients() else { return };
    let site = Site::new();
    let server = site.serve();
    let run = |name: &str| {
        let mut python = Command::new(clients.join("python/bin/python"));
        python.env("REDIS_URL", format!("redis://{}", address(&server)));
        output_of(python.arg(source(&format!("examples/{name}.py"))))
    };

    assert_eq!(run("drop_repeated_events"), "handled order-1\nhandled order-2\nhandled order-3\n");
    assert_eq!(Connection::to(&server).say("BF.INFO events WINDOW"), "[3600]");
    let pages = ["", "tea", "cups"].map(|page| format!("fetched https://shop.example/{page}\n"));
    assert_eq!([run("crawl_once"), run("crawl_once")], [pages.concat(), String::new()]);
    assert_eq!(run("guard_cache"), "found green tea\n1000 unknown products; queries in all: 1\n");
}
