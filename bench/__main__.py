"""Runs the suite named on the command line, or every suite."""

import importlib
import pkgutil
import sys
from pathlib import Path

from bench import harness

SUITES = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("__main__", "harness")
]


def main(arguments: list[str]) -> None:
    if arguments and arguments[0] not in SUITES:
        sys.exit(f"usage: scripts/bench [{' | '.join(SUITES)}] [--help]")
    print(harness.hardware())
    for name in arguments[:1] or SUITES:
        importlib.import_module(f"bench.{name}").main(arguments[1:])


main(sys.argv[1:])
