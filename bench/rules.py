"""The cost of each key rule, on ASCII and Korean spellings of mixed length."""

import argparse
import random
import string
import subprocess
import unicodedata
from collections.abc import Callable

from bench import harness

RANDOM = random.Random(1)


def word(shortest: int = 5, longest: int = 16, alphabet: str = string.ascii_lowercase) -> str:
    return "".join(RANDOM.choices(alphabet, k=RANDOM.randint(shortest, longest)))


def hangul() -> str:
    return "".join(chr(RANDOM.randint(ord("가"), ord("힣"))) for _ in range(RANDOM.randint(2, 5)))


def digits(count: int) -> str:
    return word(count, count, string.digits)


def business_number() -> str:
    nine = digits(9)
    total = sum(int(digit) * int(weight) for digit, weight in zip(nine, "137137135", strict=True))
    return f"{nine[:3]}-{nine[3:5]}-{nine[5:]}{-(total + int(nine[8]) // 2) % 10}"


def full_width(text: str) -> str:
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


CASES: list[tuple[str, str, Callable[[], str]]] = [
    ("exact", "ASCII", word),
    ("text", "ASCII", word),
    ("text", "Hangul", hangul),
    ("text", "decomposed Hangul", lambda: unicodedata.normalize("NFD", hangul())),
    ("username", "ASCII", word),
    ("username", "ASCII with capitals", lambda: word().title()),
    ("username", "Hangul", hangul),
    ("username", "ASCII and Hangul", lambda: word(2, 5) + hangul()),
    ("username", "decomposed Hangul", lambda: unicodedata.normalize("NFD", hangul())),
    ("email", "ASCII", lambda: f"{word()}@{word(4, 9)}.com"),
    ("email", "Hangul domain", lambda: f"{word()}@{hangul()}.kr"),
    ("digits", "plain", lambda: f"010{digits(8)}"),
    ("digits", "with dashes", lambda: f"010-{digits(4)}-{digits(4)}"),
    ("digits", "full width", lambda: full_width(f"010{digits(8)}")),
    ("kr-business-number", "with dashes", business_number),
    ("url", "ASCII", lambda: f"https://{word()}.com/{word()}?id={digits(6)}"),
    ("url", "Hangul path", lambda: f"https://{word()}.kr/{hangul()}"),
]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench rules", description=__doc__)
    parser.add_argument("--spellings", type=int, default=100_000)
    count = parser.parse_args(arguments).spellings

    build = ["cargo", "build", "--release", "-q", "-p", "bloomgate-keys", "--example", "time_rules"]
    subprocess.run(build, cwd=harness.ROOT, check=True)
    timer = harness.TARGET / "release" / "examples" / "time_rules"

    rows = []
    for rule, kind, spell in CASES:
        spellings = "\n".join(spell() for _ in range(count)).encode()
        nanoseconds = float(subprocess.check_output([timer, rule], input=spellings))
        rows.append([f"`{rule}`", kind, f"{nanoseconds:.1f}"])
    harness.print_table(["rule", "spellings", "ns each, with the key copied out"], rows)
