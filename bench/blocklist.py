"""Real URLs against a real list of domains, on one core, beside the adblock crate."""

import argparse
import gzip
import subprocess
import sys
from pathlib import Path

from bench import harness

PUBLIC = harness.ROOT.parent / "shared" / "data" / "public"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench blocklist", description=__doc__)
    parser.add_argument("--domains", type=Path, default=PUBLIC / "blocklists" / "tracking-nl.txt")
    parser.add_argument("--urls", type=Path, default=PUBLIC / "urls" / "kasztp.txt.gz")
    options = parser.parse_args(arguments)
    if not (options.domains.exists() and options.urls.exists()):
        print("blocklist: skipped, as it needs --domains and --urls", file=sys.stderr)
        return
    urls = options.urls.read_bytes()
    manifest = harness.ROOT / "bench" / "blocklist-bench" / "Cargo.toml"
    run: harness.Command = ["cargo", "run", "--release", "-q", "--manifest-path", manifest, "--target-dir"]
    subprocess.run(
        [*run, harness.WORK / "blocklist", options.domains, "/dev/stdin"],
        input=gzip.decompress(urls) if options.urls.suffix == ".gz" else urls,
        check=True,
    )
