"""An attached registry, beside asking the database directly."""

import argparse
import importlib
import tempfile
from pathlib import Path

from bench import harness
from bench.attach.engine import Engine
from bench.attach.figures import Bench

ENGINES = ["postgres", "mysql"]
PARTS = ["checks", "load", "trigger"]


def run(name: str, folder: Path, options: argparse.Namespace) -> None:
    binary = options.binary.resolve() if options.binary else harness.cargo_build("bloomgate")
    peer: Engine = importlib.import_module(f"bench.attach.{name}").Peer(folder / "server")
    bench = Bench(binary, folder, peer, options.seconds, options.rounds)
    folder.mkdir(parents=True, exist_ok=True)
    with peer:
        if not (folder / "filled").exists():
            peer.sql("DROP TABLE IF EXISTS users")
            peer.fill(options.rows)
            (folder / "filled").touch()
        if options.prepare:
            return
        peer.warm()
        bench.attach()
        try:
            rows = [row for part in options.only for row in getattr(bench, part)()]
        finally:
            bench.bloomgate("detach", "usernames")
    harness.print_table([f"{name}, {options.rows:,} rows", "bloomgate", "peer", "ratio", "target"], rows)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench attach", description=__doc__)
    parser.add_argument("--engine", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rows", type=int, default=10_000_000, help="at most 50 million")
    parser.add_argument("--seconds", type=int, default=5, help="the length of each timed run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side, taken in turn")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the data there, for later runs")
    parser.add_argument("--prepare", action="store_true", help="only build, and fill the tables in --keep")
    parser.add_argument("--binary", type=Path, help="a bloomgate to time, in place of a new build")
    options = parser.parse_args(arguments)
    if options.prepare and not options.keep:
        parser.error("--prepare needs --keep")

    # /var/tmp is on a real disk, where /tmp may not be.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        Path(scratch).chmod(0o711)
        for name in options.engine:
            run(name, Path(options.keep or scratch).resolve() / f"{name}-{options.rows}", options)
