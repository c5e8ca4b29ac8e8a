"""A database server on loopback, run by scripts/database.py."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self

from bench import harness

SCRIPT = harness.ROOT / "scripts" / "database.py"


def script(*arguments: str | Path, stdin: str = "") -> str:
    command: harness.Command = [SCRIPT, *arguments]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


class Database:
    """Runs within a `with`. Its folder is left behind, and a later run starts it there again."""

    engine: ClassVar[str]
    server_options: ClassVar[Sequence[str]]
    # They make the client print bare values.
    client_options: ClassVar[Sequence[str]]

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __enter__(self) -> Self:
        if self.folder.exists():
            script("restart", self.folder)
        else:
            # As root, the server runs as nobody.
            self.folder.parent.chmod(0o711)
            script("start", self.engine, self.folder, *self.server_options)
        self.url = script("url", self.folder).strip()
        return self

    def __exit__(self, *_: object) -> None:
        script("halt", self.folder)

    def sql(self, *statements: str) -> str:
        return script("sql", self.folder, *self.client_options, stdin=";\n".join(statements))

    def seconds(self, statement: str) -> float:
        """How long the client takes to run a statement and discard its rows, less its own start."""

        def run(text: str) -> float:
            command: harness.Command = [SCRIPT, "sql", self.folder, *self.client_options]
            started = time.perf_counter()
            subprocess.run(command, input=text, stdout=subprocess.DEVNULL, text=True, check=True)
            return time.perf_counter() - started

        return run(statement) - run("SELECT 1")

    def cpu_seconds(self) -> float:
        """The CPU time so far of the server and its children, living or not."""
        server, ticks = (self.folder / "pid").read_text().strip(), 0
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                fields = path.read_text().rsplit(")", 1)[1].split()
                if server in (path.parent.name, fields[1]):
                    ticks += sum(map(int, fields[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")
