"""The measurements, the same for every engine."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import harness
from bench.attach.engine import Engine
from bench.signup import server
from bench.signup.ids import BATCH, taken_id

Row = list[str]


@dataclass(frozen=True)
class Cost:
    """Checks a second, and what one costs the database."""

    rate: float
    statements: float
    cpu_microseconds: float


def medians(runs: list[Cost]) -> Cost:
    return Cost(*(median(figures) for figures in zip(*(vars(run).values() for run in runs), strict=True)))


def fastest(runs: list[Cost]) -> Cost:
    return max(runs, key=lambda run: run.rate)


def compared(name: str, ours: float, theirs: float, form: str, target: str) -> Row:
    return [name, form.format(ours), form.format(theirs), f"{ours / theirs:.3g}", target]


@dataclass
class Bench:
    binary: Path
    folder: Path
    peer: Engine
    seconds: int
    rounds: int

    def bloomgate(self, *arguments: str) -> None:
        command: harness.Command = [self.binary, *arguments]
        done = subprocess.run(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)

    def attach(self) -> None:
        self.bloomgate("attach", "usernames", "--database", self.peer.url, "--table=users", "--column=name")

    def direct(self, ask: Callable[[int, int], float], clients: int) -> Cost:
        before = self.peer.cpu_seconds()
        rate = ask(clients, self.seconds)
        return Cost(rate, 1, (self.peer.cpu_seconds() - before) * 1e6 / (rate * self.seconds))

    def gated(self, load: str, threads: int) -> Cost:
        """Each run has a server of its own, whose start counts against it."""
        statements, cpu = self.peer.statements(), self.peer.cpu_seconds()
        with server.running(self.binary, self.folder) as gate:
            rate = gate.rate(load, threads, self.seconds, Path())
            stats = gate.stats()
        if stats["rebuilds"] > 0:
            raise RuntimeError(f"the filter was built again during a run: {stats}")
        statements, cpu = self.peer.statements() - statements, self.peer.cpu_seconds() - cpu
        return Cost(rate, statements / stats["checks"], cpu * 1e6 / stats["checks"])

    def checks(self) -> list[Row]:
        with server.running(self.binary, self.folder) as gate:
            ids = [taken_id(row) for row in range(BATCH)]
            if gate.request(f"{server.REGISTRY}/check", {"ids": ids}).count(b'"taken"') != BATCH:
                raise RuntimeError("names of the table are not taken")
        rounds = [
            [
                fastest([self.direct(self.peer.look_ups, clients) for clients in (16, 64)]),
                fastest([self.gated("unused", threads) for threads in (1, 2)]),
                fastest([self.gated("unused_stale", threads) for threads in (1, 2)]),
                self.direct(self.peer.batch_look_ups, 4),
                self.gated("unused_batch", 1),
            ]
            for _ in range(self.rounds)
        ]
        direct, fresh, stale, direct_batch, batch = (medians(list(r)) for r in zip(*rounds, strict=True))
        whole, fine, micro = "{:,.0f}", "{:.3f}", "{:.2f} µs"
        return [
            compared("checks of unused IDs, a second", fresh.rate, direct.rate, whole, "≥ 1.3"),
            compared("… statements a check", fresh.statements, 1, fine, "≤ 0.1"),
            compared(
                "… database CPU a check", fresh.cpu_microseconds, direct.cpu_microseconds, micro, "≤ 0.1"
            ),
            compared("with `max_staleness_ms=100`, a second", stale.rate, direct.rate, whole, "≥ 1.5"),
            compared("… statements a check", stale.statements, 1, fine, "≤ 0.02"),
            compared("… database CPU a check", stale.cpu_microseconds, direct.cpu_microseconds, micro, ""),
            compared("IDs in batches, a second", batch.rate * BATCH, direct_batch.rate * BATCH, whole, "≥ 8"),
        ]

    def load(self) -> list[Row]:
        loads, scans, peaks = [], [], []
        for _ in range(self.rounds):
            scans.append(self.peer.seconds(self.peer.scan))
            (self.folder / "bloomgate-data" / "usernames.snapshot").unlink(missing_ok=True)
            with server.running(self.binary, self.folder) as gate:
                loads.append(gate.seconds_to_ready)
                peaks.append(gate.peak_megabytes())
                filter_megabytes = gate.stats()["filter"]["bytes"] / 1e6

        tail = round(self.peer.inserts(16, 1))
        with server.running(self.binary, self.folder) as gate:
            restart, rebuilds = gate.seconds_to_ready, gate.stats()["rebuilds"]
        return [
            compared(
                "first load, against reading the column", median(loads), median(scans), "{:.2f} s", "≤ 2"
            ),
            ["… peak memory", f"{max(peaks):.0f} MB", "", "", f"≤ {filter_megabytes + 100:.0f} MB"],
            [f"restart, about {tail:,} INSERTs later", f"{restart:.3f} s", "", "", ""],
            ["… reads of the table", str(rebuilds), "", "", "0"],
        ]

    def trigger(self) -> list[Row]:
        """The first INSERTs after a checkpoint are the slowest, so they are left out."""
        self.peer.inserts(16, self.seconds)
        with_it, without = [], []
        for _ in range(self.rounds):
            self.bloomgate("detach", "usernames")
            without.append(self.peer.inserts(16, self.seconds))
            self.attach()
            with_it.append(self.peer.inserts(16, self.seconds))
        name = "durable INSERTs by 16 clients, a second, with the trigger and without"
        return [compared(name, median(with_it), median(without), "{:,.0f}", "≥ 0.7")]
