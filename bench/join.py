"""`join` of an activity log with a tenth as many keys, beside Polars and DuckDB. All write the result."""

from pathlib import Path

from bench import commands, dedup, harness, rows
from bench.dedup import Contender

# How DuckDB and Polars write each format.
FORMATS = {
    "csv": ("FORMAT csv, HEADER true", "sink_csv"),
    "parquet": ("FORMAT parquet", "sink_parquet"),
    "jsonl": ("FORMAT json", "sink_ndjson"),
}


def contenders(bloomgate: Path, events: Path, keys: Path) -> list[Contender]:
    copy_options, sink = FORMATS[events.suffix[1:]]
    ours: harness.Command = [bloomgate, "join", events, "--column", "user_id", "--keys", keys]
    # The peers read the key as a number, which is faster for them, and leave the other columns as text.
    frame, source = (reader.format(str(events)) for reader in rows.READERS[events.suffix])
    if events.suffix == ".csv":
        frame = frame[:-1] + ", schema_overrides={'user_id': polars.Int64})"
        source = f"read_csv('{events}', types=['BIGINT', 'VARCHAR', 'VARCHAR', 'VARCHAR'])"
    semi_join = f"polars.{frame}.join(polars.scan_csv('{keys}'), on='user_id', how='semi')"
    written = f"{sink}('{dedup.OUTPUT}'" + (", compression='snappy')" if events.suffix == ".parquet" else ")")
    return [
        Contender("`join`", ours),
        Contender("`join --memory 256M`", [*ours, *dedup.LIMITED]),
        dedup.python_peer("Polars, unordered", "polars", f"{semi_join}.{written}"),
        dedup.duckdb(f"SELECT * FROM {source} WHERE user_id IN (FROM read_csv('{keys}'))", copy_options),
    ]


def main(arguments: list[str]) -> None:
    parser = dedup.parser_for("join", __doc__)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    options = parser.parse_args(arguments)
    bloomgate, python = harness.cargo_build("bloomgate"), rows.python_with_peers()
    for count in options.rows:
        # With five users for each row, one row in fifty matches.
        users = f"% {5 * count})::BIGINT AS user_id"
        keys = rows.FOLDER / f"{count}-users.csv"
        rows.generate(python, keys, count // 10, f"(hash(i, 1) {users}", "HEADER true")
        for name in options.formats:
            events = rows.FOLDER / f"{count}-activity.{name}"
            columns = f"(hash(i) {users}, {rows.EVENTS.split(', ', 1)[1]}"
            rows.generate(python, events, count, columns, FORMATS[name][0])
            if not options.prepare:
                with commands.summaries_logged():
                    title = f"{count:,} rows of {name}"
                    dedup.compare(title, events, contenders(bloomgate, events, keys), options)
