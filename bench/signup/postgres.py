"""The peer: a PostgreSQL table with a UNIQUE index, tuned so that all of it stays in memory."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench import harness

SETTINGS = "-c shared_buffers=2GB -c max_wal_size=16GB -c listen_addresses=127.0.0.1 -c jit=off"


class Postgres:
    def __init__(self, programs: Path, port: int, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.connection = ["-h", "127.0.0.1", "-p", str(port), "-U", "bench"]

    def sql(self, *statements: str) -> float:
        """Runs the statements and returns the seconds that they took."""
        commands = [word for statement in statements for word in ("-c", statement)]
        psql: harness.Command = [self.programs / "psql", "-qXv", "ON_ERROR_STOP=1"]
        return harness.timed([*psql, *self.connection, *commands, "postgres"]).seconds

    def best_rate(self, scripts: Sequence[str], client_counts: Sequence[int], seconds: int) -> float:
        """pgbench's transactions a second, with prepared statements, at its best number of clients."""
        files: list[str | Path] = []
        for number, script in enumerate(scripts):
            path = self.folder / f"{number}.sql"
            path.write_text(script)
            files += ["-f", path]
        rates = []
        for clients in client_counts:
            options = ["-n", "-M", "prepared", "-c", str(clients), "-j", "2", "-T", str(seconds)]
            pgbench = self.programs / "pgbench"
            command: harness.Command = [pgbench, *self.connection, *options, *files, "postgres"]
            report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            rates.append(float(re.findall(r"^tps = ([\d.]+)", report, re.MULTILINE)[0]))
        return max(rates)


@contextmanager
def running() -> Iterator[Postgres]:
    installed = Path("/usr/lib/postgresql")
    if not any(installed.glob("*/bin/initdb")):
        harness.debian_program("pg_ctlcluster", "postgresql")
    programs = max(installed.glob("*/bin/initdb")).parent
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # PostgreSQL refuses to run as root. /var/tmp is on a real disk, where /tmp may not be.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale=C")
        run("pg_ctl", "-l", f"{folder}/log", "-o", f"-p {port} -k {folder} {SETTINGS}", "start")
        try:
            yield Postgres(programs, port, Path(folder))
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
