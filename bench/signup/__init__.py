"""Sign-up checks, claims, import and restart, beside a PostgreSQL table of the same IDs."""

import argparse
import random
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import harness
from bench.signup import server
from bench.signup.ids import BATCH, SPAN, STRIDE, taken_id, unused_id
from bench.signup.postgres import LOOK_UP, UNUSED, Postgres, batch_look_ups

INSERT = "INSERT INTO users VALUES ('u' || :n) ON CONFLICT DO NOTHING;"

Row = list[str]


def verify(gate: server.Server, count: int) -> list[Row]:
    def answers(ids: list[str], field: bytes) -> int:
        return gate.request(f"{server.REGISTRY}/check", {"ids": ids}).count(field)

    starts = range(0, count, 10_000)
    batches = ([taken_id(row) for row in range(start, min(start + 10_000, count))] for start in starts)
    taken = sum(answers(ids, b'"status":"taken"') for ids in batches)
    if taken != count:
        raise RuntimeError(f"only {taken} of {count} imported IDs are taken")
    by_filter = sum(answers([unused_id() for _ in range(10_000)], b'"filter"') for _ in range(100))
    return [
        ["imported IDs that are `taken`", f"{taken:,}", "", "", "all"],
        ["unused IDs decided by the filter", f"{by_filter / 1e6:.2%}", "", "", "98.9%"],
    ]


def rates(gate: server.Server, peer: Postgres, ids: Path, options: argparse.Namespace) -> list[Row]:
    def ours(load: str, keys: int = 1) -> Callable[[], float]:
        thread_counts = [1, 2] if keys == 1 else [1]
        return lambda: max(gate.rate(load, threads, options.seconds, ids) for threads in thread_counts) * keys

    def theirs(scripts: list[str], clients: list[int], keys: int = 1) -> Callable[[], float]:
        return lambda: max(peer.rate(scripts, count, options.seconds) for count in clients) * keys

    taken = f"\\set n random(0, {options.ids - 1}) * {STRIDE} % {SPAN} * 2\n"
    unused_batches = batch_look_ups(unused_id)
    taken_batches = batch_look_ups(lambda: taken_id(random.randrange(options.ids)))
    races = [
        ("checks of unused IDs", ours("unused"), theirs([UNUSED + LOOK_UP], [16, 64]), "1.5"),
        ("the same, against our own `/healthz`", ours("unused"), ours("healthz"), "0.8"),
        ("checks of taken IDs", ours("taken"), theirs([taken + LOOK_UP], [16, 64]), ""),
        ("unused IDs in batches", ours("unused_batch", BATCH), theirs(unused_batches, [4], BATCH), "10"),
        ("taken IDs in batches", ours("taken_batch", BATCH), theirs(taken_batches, [4], BATCH), ""),
        ("durable claims", ours("claim"), theirs([UNUSED + INSERT], [16, 64]), "2"),
    ]
    rows = []
    for name, first, second, target in races:
        pairs = [(first(), second()) for _ in range(options.rounds)]
        a, b = (statistics.median(side) for side in zip(*pairs, strict=True))
        rows.append([f"{name}, a second", f"{a:,.0f}", f"{b:,.0f}", f"{a / b:.2f}", target])
    return rows


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench signup", description=__doc__)
    parser.add_argument("--ids", type=int, default=10_000_000, help="at most 50 million")
    parser.add_argument("--seconds", type=int, default=5, help="the length of each timed run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each side, taken in turn")
    options = parser.parse_args(arguments)
    binary = harness.cargo_build("bloomgate")

    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Postgres(Path(name, "peer")) as peer:
        folder = Path(name)
        ids = folder / "ids.txt"
        with ids.open("w") as file:
            file.writelines(f"{taken_id(row)}\n" for row in range(options.ids))

        imported = harness.timed([binary, "import", "usernames", ids, "--data", folder / "bloomgate-data"])
        peer.sql('CREATE TABLE users (name text COLLATE "C" PRIMARY KEY)')
        copied = peer.seconds(f"\\copy users FROM '{ids}'")
        peer.sql("VACUUM ANALYZE", "CHECKPOINT")

        with server.running(binary, folder) as gate:
            rebuild = gate.seconds_to_ready
        with server.running(binary, folder) as gate:
            restart = gate.seconds_to_ready
            rows = verify(gate, options.ids) + rates(gate, peer, ids, options)
            memory = gate.peak_megabytes()

    ratio = copied / imported.seconds
    rows += [
        ["import, against `COPY`", f"{imported.seconds:.1f} s", f"{copied:.1f} s", f"{ratio:.2f}", "1"],
        [
            "restart, against a rebuild",
            f"{restart:.3f} s",
            f"{rebuild:.3f} s",
            f"{rebuild / restart:.1f}",
            "10",
        ],
        ["peak memory of `serve`", f"{memory:.0f} MB", "", "", f"{options.ids * 3 / 1e6 + 100:.0f} MB"],
        ["peak memory of `import`", f"{imported.peak_megabytes:.0f} MB", "", "", ""],
    ]
    harness.print_table([f"{options.ids:,} IDs", "bloomgate", "peer", "ratio", "target"], rows)
