"""The peer: a PostgreSQL table with a UNIQUE index, tuned so that all of it stays in memory."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.signup.database import Database, script
from bench.signup.ids import BATCH, SPAN

UNUSED = f"\\set n random(0, {SPAN - 1}) * 2 + 1\n"
LOOK_UP = "SELECT 1 FROM users WHERE name = 'u' || :n;"


def batch_look_ups(next_id: Callable[[], str]) -> list[str]:
    """pgbench cannot make an array, so each is written into a statement. That spares it the parsing."""
    arrays = (",".join(next_id() for _ in range(BATCH)) for _ in range(100))
    return [f"SELECT name FROM users WHERE name = ANY('{{{array}}}');" for array in arrays]


class Postgres(Database):
    engine = "postgres"
    server_options = ("--shared_buffers=2GB", "--max_wal_size=16GB", "--jit=off")
    client_options = ("-qAt",)

    def rate(self, scripts: Sequence[str], clients: int, seconds: int) -> float:
        """pgbench's transactions a second, with prepared statements. One that fails is an error."""
        files: list[str | Path] = []
        for number, text in enumerate(scripts):
            path = self.folder / f"{number}.sql"
            path.write_text(text)
            files += ["-f", path]
        options = ["-n", "-M", "prepared", "-c", str(clients), "-j", "2", "-T", str(seconds)]
        report = script("run", "pgbench", *options, *files, self.url)
        if re.search(r"failed transactions: [1-9]", report):
            raise RuntimeError(report)
        return float(re.findall(r"^tps = ([\d.]+)", report, re.MULTILINE)[0])
