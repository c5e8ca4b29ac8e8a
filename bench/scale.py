"""Filters of 1e9 and 1e10 keys, filled for real on all cores and then questioned."""

import argparse
import json
import math
import subprocess
import sys

from bench import harness


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench scale", description=__doc__)
    parser.add_argument("--keys", nargs="+", type=float, default=[1e9, 1e10], help="1e10 needs 13 GB")
    parser.add_argument("--error-rate", type=float, default=0.01)
    options = parser.parse_args(arguments)

    binary = harness.cargo_build("filter-bench")
    rows, failed = [], False
    for keys in options.keys:
        command: harness.Command = [binary, "scale", f"{keys:.0f}", str(options.error_rate)]
        process = subprocess.run(command, stdout=subprocess.PIPE)
        if process.returncode != 0:
            print(f"{keys:.0e} keys did not run")
            failed = True
            continue
        run = json.loads(process.stdout)
        sampling_error = 4 * math.sqrt(options.error_rate / run["absent"])
        failed |= (
            run["lost"] > 0 or run["layers"] > 1 or run["measured"] > options.error_rate + sampling_error
        )
        rows.append(
            [
                f"{keys:,.0f}",
                f"{run['bytes'] / 1e9:.3f}",
                str(run["layers"]),
                f"{run['seconds']:.1f}",
                f"{run['lost']} of {run['sample']:,}",
                f"{run['measured']:.4g} of {run['absent']:,}",
                f"{run['estimated']:.4g}",
                f"{run['estimated_keys']:,}",
            ]
        )
    header = ["keys", "GB", "layers", "seconds to fill", "false negatives", "measured rate"]
    harness.print_table([*header, "estimated rate", "estimated keys"], rows)
    if failed:
        sys.exit("a filter did not run, lost a key, grew or broke its rate")
