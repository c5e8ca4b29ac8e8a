"""The filter library beside Boost.Bloom, sbbf-rs-safe, fastbloom and the memory limit.

The limit is one prefetched touch of a random line of as much memory. The limit with keys also reads
the keys from memory, and does nothing with them.
"""

import argparse
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench import harness

OPERATIONS = ("insert", "hit", "miss")

# Nanoseconds a key, by library and call.
Times = dict[tuple[str, str], float]


def build_boost() -> list[Path]:
    """Compiles Boost.Bloom for this very CPU, once with its own hash and once with XXH3."""
    compiler = harness.debian_program("g++", "g++")
    includes = [f"-I{harness.conda_prefix(name) / 'include'}" for name in ("libboost-headers", "xxhash")]
    source = harness.ROOT / "bench/filter-bench/boost.cpp"
    flags = ["-std=c++20", "-O3", "-march=native", "-DNDEBUG", "-shared", "-fPIC", *includes]
    builds = {harness.WORK / "boost.so": [], harness.WORK / "boost-xxh3.so": ["-DUSE_XXH3"]}
    for library, defines in builds.items():
        if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
            subprocess.run([compiler, *flags, *defines, source, "-o", library], check=True)
    return list(builds)


def measure(command: harness.Command) -> dict[tuple[str, str, str], Times]:
    """Times by size, kind of key and operation. A peer timed with two hashes keeps its better time."""
    cases: dict[tuple[str, str, str], Times] = {}
    for line in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines():
        size, kind, library, call, *figures = line.split("\t")
        for operation, figure in zip(OPERATIONS, map(float, figures), strict=True):
            times = cases.setdefault((f"{int(size):.0e}".replace("e+0", "e"), kind.lower(), operation), {})
            times[library, call] = min(figure, times.get((library, call), figure))
    return cases


def batch_row(times: Times) -> list[str]:
    libraries = ("bloomgate", "boost", "limit", "keyed limit")
    ours, boost, limit, keyed = (times[library, "Batch"] for library in libraries)
    fastbloom, two_cores = times["fastbloom", "Single"], times["bloomgate", "TwoCores"]
    ratios: tuple[float, ...] = (boost / ours, ours / limit, ours / keyed, fastbloom / ours, ours / two_cores)
    ratios += (limit / times["limit", "TwoCores"],)
    return [f"{figure:.2f}" for figure in (ours, boost, limit, keyed, fastbloom, two_cores, *ratios)]


def single_row(times: Times) -> list[str]:
    ours, *peers = (times[library, "Single"] for library in ("bloomgate", "sbbf", "fastbloom", "boost"))
    return [f"{figure:.2f}" for figure in (ours, *peers, min(peers) / ours)]


TABLES: list[tuple[str, list[str], Callable[[Times], list[str]]]] = [
    (
        "Batch calls",
        ["bloomgate", "Boost", "limit", "limit with keys", "fastbloom", "two cores"]
        + ["× Boost", "÷ limit", "÷ with keys", "× fastbloom", "× one core", "the limit's × one core"],
        batch_row,
    ),
    ("Single calls", ["bloomgate", "sbbf-rs-safe", "fastbloom", "Boost", "× best peer"], single_row),
]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench filter", description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=float, default=[1e5, 1e7, 2e8, 1e9], help="capacities")
    kinds = ["short", "uuid", "url"]
    parser.add_argument("--keys", nargs="+", choices=kinds, default=kinds)
    options = parser.parse_args(arguments)

    command: list[str | Path] = [harness.cargo_build("filter-bench"), "compare", "--boost", *build_boost()]
    cases = measure([*command, "--keys", *options.keys, "--sizes", *(f"{n:.0f}" for n in options.sizes)])
    for title, columns, row in TABLES:
        print(f"\n{title} at 1%, in nanoseconds a key, hashing included")
        rows = [[*case, *row(times)] for case, times in cases.items()]
        harness.print_table(["capacity", "keys", "operation", *columns], rows)
