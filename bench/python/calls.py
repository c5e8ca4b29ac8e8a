"""Nanoseconds a key for each call, with the loop's own time included."""

import random
import sys
import time
from collections.abc import Callable
from typing import Any

import abloom
import bloomgate
import numpy
import polars
import pyarrow
import rbloom

from bench import harness

ROUNDS = 5
LIBRARIES: dict[str, Callable[[int], Any]] = {
    "bloomgate": lambda count: bloomgate.BloomFilter(count, 0.01),
    "abloom": lambda count: abloom.BloomFilter(count, 0.01, serializable=True),
    "rbloom": lambda count: rbloom.Bloom(count, 0.01),
}


def add_each(seen: Any, keys: Any) -> None:
    for key in keys:
        seen.add(key)


def check_each(seen: Any, keys: Any) -> None:
    for key in keys:
        key in seen  # noqa: B015


def update(seen: Any, keys: Any) -> None:
    seen.update(keys)


def check_many(seen: Any, keys: Any) -> None:
    seen.contains_many(keys)


def best(library: str, call: Callable[[Any, Any], None], keys: Any, members: list[Any]) -> float:
    """Look-ups meet a full filter that holds half of their keys."""
    times = []
    for _ in range(ROUNDS):
        seen = LIBRARIES[library](len(keys))
        if call in (check_each, check_many):
            seen.update(members)
        started = time.perf_counter()
        call(seen, keys)
        times.append((time.perf_counter() - started) * 1e9 / len(keys))
    return min(times)


def main(count: int) -> None:
    luck = random.Random(1)
    numbers = [luck.getrandbits(luck.randrange(24, 54)) for _ in range(count * 3 // 2)]
    rows = []
    for kind, prefix in [("names", "user"), ("Hangul", "홍길동"), ("integers", "")]:
        values: list[Any] = [f"{prefix}{number}" if prefix else number for number in numbers]
        keys, members = values[:count], values[count // 2 :]
        for name, call in [("`add`", add_each), ("`in`", check_each), ("`update` of a list", update)]:
            rows.append([kind, name, *(f"{best(it, call, keys, members):.1f}" for it in LIBRARIES)])
        columns = {"a list": keys, "Arrow": pyarrow.array(keys), "Polars": polars.Series(keys)}
        for form, column in (columns | {"NumPy": numpy.array(keys)}).items():
            for name, call in [("`update`", update), ("`contains_many`", check_many)][column is keys :]:
                rows.append(
                    [kind, f"{name} of {form}", f"{best('bloomgate', call, column, members):.1f}", "", ""]
                )
    harness.print_table([f"{count:,} keys", "ns a key", *LIBRARIES], rows)


main(int(sys.argv[1]))
