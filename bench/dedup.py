"""`dedup` of URLs beside DuckDB, Polars and huniq. Everyone writes the result to a file."""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bench import commands, harness, rows

OUTPUT = rows.FOLDER / "output"
LIMITED = ["--memory", "256M"]

# As many draws as there are URLs to draw from, which makes 63% of the rows distinct.
URL = (
    "'https://' || left(hex(hash({n}, 1)), 5 + ({n} % 9)::int) || '.example/' "
    "|| right(hex(hash({n}, 2)) || hex(hash({n}, 3)), 4 + ({n} * 7 % 19)::int)"
)


@dataclass(frozen=True)
class Contender:
    name: str
    command: harness.Command
    stdin: Path | None = None
    # A Python peer writes the output itself and prints its own time, which leaves out its start.
    is_python: bool = False


def python_peer(name: str, module: str, query: str) -> Contender:
    script = rows.TIMED.format(module=module, query=query)
    return Contender(name, [rows.python_with_peers(), "-c", script], is_python=True)


def duckdb(select: str, options: str) -> Contender:
    settings = (
        "SET enable_progress_bar = false; SET preserve_insertion_order = false; "
        f"SET temp_directory = '{rows.FOLDER / 'duckdb'}'"
    )
    sql = f"{settings}; COPY ({select}) TO '{OUTPUT}' ({options})"
    return python_peer("DuckDB, unordered", "duckdb", f"duckdb.execute({sql!r})")


def run_once(contender: Contender, limit: int) -> harness.Timing:
    OUTPUT.unlink(missing_ok=True)
    printed = rows.FOLDER / "seconds" if contender.is_python else OUTPUT
    # Should memory run out, the system is to end this process and no other.
    command: harness.Command = ["choom", "-n", "1000", "--", "timeout", str(limit), *contender.command]
    with printed.open("wb") as stdout, (contender.stdin or Path(os.devnull)).open("rb") as stdin:
        timing = harness.timed(command, stdin, stdout)
    seconds = float(printed.read_text()) if contender.is_python else timing.seconds
    return harness.Timing(seconds, timing.peak_megabytes)


def rows_written(is_parquet: bool) -> int:
    if is_parquet:
        count = f"import polars; print(polars.scan_parquet('{OUTPUT}').select(polars.len()).collect().item())"
        return int(subprocess.check_output([rows.python_with_peers(), "-c", count]))
    return int(subprocess.check_output(["wc", "-l", OUTPUT]).split()[0])


def compare(title: str, source: Path, contenders: list[Contender], options: argparse.Namespace) -> None:
    """Prints each contender's best run, and the rows that it wrote, on which the exact ones must agree."""
    harness.print_table(
        [f"{title}, {source.stat().st_size / 1e6:,.0f} MB", "seconds", "peak MB", "rows out"], []
    )
    counts = set()
    for contender in contenders:
        if options.only and not any(part in contender.name for part in options.only):
            continue
        # Everyone starts with the input in the page cache, and with nothing left to write back.
        subprocess.run(["cat", source], stdout=subprocess.DEVNULL, check=True)
        try:
            timings = [run_once(contender, options.limit) for _ in range(options.times)]
            best, count = min(timings, key=lambda run: run.seconds), rows_written(source.suffix == ".parquet")
            cells = [f"{best.seconds:.2f}", f"{best.peak_megabytes:,.0f}", f"{count:,}"]
            if "--approx" not in contender.name:
                counts.add(count)
        except subprocess.CalledProcessError as failure:
            timed_out = failure.returncode == 124
            cells = [f"over {options.limit}" if timed_out else f"failed ({failure.returncode})", "", ""]
        OUTPUT.unlink(missing_ok=True)
        print("| " + " | ".join([contender.name, *cells]) + " |", flush=True)
    if len(counts) > 1:
        sys.exit("the results differ")


def parser_for(suite: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"scripts/bench {suite}", description=description)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000_000, 200_000_000])
    parser.add_argument("--only", action="append", help="run the contenders whose name holds this")
    parser.add_argument("--times", type=int, default=1, help="take the best of so many runs")
    parser.add_argument("--limit", type=int, default=240, help="the seconds after which a run is stopped")
    parser.add_argument("--prepare", action="store_true", help="only build, and write the files")
    return parser


def huniq() -> Path:
    root = harness.WORK / "huniq"
    if not (root / "bin" / "huniq").exists():
        subprocess.run(["cargo", "install", "-q", "--root", root, "huniq"], check=True)
    return root / "bin" / "huniq"


def contenders(bloomgate: Path, urls: Path) -> list[Contender]:
    frame, source = (reader.format(str(urls)) for reader in rows.LINE_READERS)
    sink = f"sink_csv('{OUTPUT}', include_header=False, quote_style='never')"
    ours: harness.Command = [bloomgate, "dedup", urls]
    piped = ["sh", "-c", 'cat "$0" | "$@"', str(urls), str(bloomgate), "dedup"]
    return [
        Contender("`dedup`", ours),
        Contender("`dedup -o`, which syncs", [*ours, "-o", OUTPUT]),
        Contender("`dedup --memory 256M`", [*ours, *LIMITED]),
        Contender("`dedup`, from a pipe", piped),
        Contender("`dedup --memory 256M`, from a pipe", [*piped, *LIMITED]),
        Contender("`dedup --approx`", [*ours, "--approx"]),
        duckdb(f"SELECT DISTINCT * FROM {source}", "FORMAT csv, HEADER false, QUOTE ''"),
        python_peer("Polars, ordered", "polars", f"polars.{frame}.unique(maintain_order=True).{sink}"),
        python_peer("Polars, unordered", "polars", f"polars.{frame}.unique().{sink}"),
        Contender("huniq, hashes only", [huniq()], stdin=urls),
    ]


def main(arguments: list[str]) -> None:
    options = parser_for("dedup", __doc__).parse_args(arguments)
    bloomgate = harness.cargo_build("bloomgate")
    for count in options.rows:
        urls = rows.FOLDER / f"{count}-repeated-urls.txt"
        column = URL.format(n=f"(hash(i) % {count})")
        rows.generate(rows.python_with_peers(), urls, count, column, "HEADER false")
        everyone = contenders(bloomgate, urls)
        if not options.prepare:
            with commands.summaries_logged():
                compare(f"{count:,} URLs", urls, everyone, options)
