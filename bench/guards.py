"""What metrics and tokens cost the rate of checks."""

import argparse
import statistics
import tempfile
from pathlib import Path

from bench import harness
from bench.signup import server

SETUPS = {
    "neither": ("[server]\nmetrics = false", ""),
    "metrics": ("", ""),
    "metrics and a token": ("", "0123456789abcdef" * 4),
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench guards", description=__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="the length of each timed run")
    parser.add_argument("--rounds", type=int, default=9, help="runs of each set-up, taken in turn")
    options = parser.parse_args(arguments)
    binary = harness.cargo_build("bloomgate")

    rates: dict[str, list[float]] = {name: [] for name in SETUPS}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(options.rounds):
            for name, (settings, token) in SETUPS.items():
                Path(folder, "bloomgate.toml").write_text(f"[registries.usernames]\n{settings}")
                with server.running(binary, Path(folder), token) as gate:
                    rates[name].append(gate.rate("unused", 1, options.seconds, Path()))
    medians = {name: statistics.median(runs) for name, runs in rates.items()}
    rows = [[name, f"{rate:,.0f}", f"{rate / medians['neither']:.3f}"] for name, rate in medians.items()]
    harness.print_table(["with", "checks a second", "ratio"], rows)
