"""Reading the keys of each format, beside Polars and DuckDB doing the same."""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

from bench import harness

FOLDER = harness.WORK / "rows"

URL = "'https://' || left(md5(i::text), 5 + i % 9) || '.example/' || left(md5((-i)::text), 4 + i * 7 % 19)"
NAME = " || ".join(f"chr((44032 + hash(i, {place}) % 11172)::int)" for place in range(3))
EVENTS = (
    "hash(i) % 100000000 AS user_id, ['view', 'click', 'purchase'][1 + i % 3] AS event, "
    "TIMESTAMP '2026-01-01' + INTERVAL (i) SECOND AS time, i * 31 % 9973 AS item"
)

# The file, its key column, and the columns and options with which DuckDB writes it.
FILES = [
    ("urls.txt", None, URL, "HEADER false"),
    ("urls.txt.gz", None, URL, "HEADER false"),
    ("urls.txt.zst", None, URL, "HEADER false"),
    ("hangul.txt", None, NAME, "HEADER false"),
    ("events.csv", "user_id", EVENTS, "HEADER true"),
    ("quoted.csv", "user_id", EVENTS, "FORCE_QUOTE *"),
    ("events.jsonl", "user_id", EVENTS, "FORMAT json"),
    ("events.parquet", "user_id", EVENTS, "FORMAT parquet"),
    ("urls.parquet", "url", f"{URL} AS url", "FORMAT parquet"),
]

# Each peer adds up the lengths of the keys, so that it must find them all, and prints its own time.
TIMED = "import time, {module}\nstarted = time.perf_counter()\n{query}\nprint(time.perf_counter() - started)"


# The calls with which Polars and DuckDB read a file, by its suffix.
READERS = {
    ".csv": ("scan_csv({!r}, infer_schema=False)", "read_csv('{}', all_varchar=true)"),
    ".jsonl": ("scan_ndjson({!r})", "read_ndjson('{}')"),
    ".parquet": ("scan_parquet({!r})", "read_parquet('{}')"),
}
LINE_READERS = (
    "scan_csv({!r}, has_header=False, infer_schema=False, quote_char=None)",
    "read_csv('{}', header=false, all_varchar=true, quote='')",
)


def peer_queries(path: Path, column: str | None) -> dict[str, str]:
    frame, source = (reader.format(str(path)) for reader in READERS.get(path.suffix, LINE_READERS))
    key = f"polars.col({column!r})" if column else "polars.first()"
    sql = f"SET enable_progress_bar = false; SELECT sum(strlen({column or 'column0'}::text)) FROM {source}"
    return {
        "polars": f"polars.{frame}.select({key}.cast(str).str.len_bytes().sum()).collect(engine='streaming')",
        "duckdb": f"duckdb.execute({sql!r}).fetchall()",
    }


def python_with_peers() -> Path:
    environment = FOLDER / "python"
    if not (environment / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", "polars", "duckdb"], check=True)
        (environment / "installed").touch()
    return environment / "bin" / "python"


def generate(python: Path, path: Path, rows: int, columns: str, options: str) -> None:
    if not path.exists():
        partial = path.with_name(f"partial-{path.name}")
        copy = f"COPY (SELECT {columns} FROM range({rows}) AS rows(i)) TO '{partial}' ({options})"
        sql = f"SET enable_progress_bar = false; {copy}"
        subprocess.run([python, "-c", f"import duckdb; duckdb.execute({sql!r})"], check=True)
        partial.rename(path)


def measure(command: harness.Command) -> tuple[harness.Timing, float]:
    """The best of three runs, and the mean of their CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    best = min((harness.timed(command) for _ in range(3)), key=lambda timing: timing.seconds)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return best, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / 3


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench rows", description=__doc__)
    parser.add_argument("files", nargs="*", help=f"some of: {' '.join(file[0] for file in FILES)}")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--prepare", action="store_true", help="only build, and write the files")
    options = parser.parse_args(arguments)

    build = ["cargo", "build", "--release", "-q", "-p", "bloomgate-files", "--example", "scan"]
    subprocess.run(build, cwd=harness.ROOT, check=True)
    scan = harness.TARGET / "release" / "examples" / "scan"
    python = python_with_peers()

    table = []
    for name, column, columns, copy_options in FILES:
        if options.files and name not in options.files:
            continue
        path = FOLDER / f"{options.rows}-{name}"
        generate(python, path, options.rows, columns, copy_options)
        if options.prepare:
            continue
        command: harness.Command = [scan, "count", path, *([column] if column else [])]
        if int(subprocess.check_output(command)) != options.rows:
            sys.exit(f"{path} gave the wrong number of keys")
        timing, cpu_seconds = measure(command)
        row = [name, f"{path.stat().st_size / 1e6:.0f}", f"{timing.seconds:.3f}"]
        row += [f"{cpu_seconds / options.rows * 1e9:.1f}", f"{timing.peak_megabytes:.0f}"]
        for module, query in peer_queries(path, column).items():
            peer: harness.Command = [python, "-c", TIMED.format(module=module, query=query)]
            row.append("" if options.no_peers else f"{float(subprocess.check_output(peer)):.2f}")
        table.append(row)
    harness.print_table(["file", "MB", "seconds", "CPU ns a row", "peak MB", "Polars s", "DuckDB s"], table)
