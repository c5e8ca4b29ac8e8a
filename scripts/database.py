#!/usr/bin/env python3
"""Throw-away database servers on loopback, for tests and benchmarks.

install [ENGINE...]              fetch postgres, pgbouncer, mysql and mariadb, or those named
start ENGINE FOLDER [OPTION...]  start a server in the new FOLDER and print its URL; it gets the
                                 options, and pgbouncer gets the FOLDER of a postgres instead
sql FOLDER [OPTION...]           run psql or mysql on it
url FOLDER                       print its URL
kill FOLDER                      crash it
halt FOLDER                      shut it down cleanly, and keep FOLDER
restart FOLDER [OPTION...]       crash it if it runs, and start it again on the same port
freeze | thaw FOLDER             make it hang, or go on
stop FOLDER                      end it and delete FOLDER
run PROGRAM [ARGUMENT...]        run a program that comes with the servers, or sysbench
with COMMAND...                  run COMMAND with a folder for servers in BLOOMGATE_TEST_SERVERS,
                                 then stop every server in that folder
"""

import json
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import programs
from programs import CACHE, call, install

ENGINES = ["postgres", "pgbouncer", "mysql", "mariadb"]
USER, PASSWORD, DATABASE = "admin", "admin-secret", "app"

NOBODY = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_SERVER: dict[str, Any] = (
    {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if NOBODY else {}
)


def program(name: str) -> list[str]:
    return ["env", f"PGPASSWORD={PASSWORD}", *programs.program(name)]


def free_port() -> int:
    # Below the range that the kernel hands out, so that no client takes it while the server is down.
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", random.randrange(12_000, 32_000)))
            return int(probe.getsockname()[1])


@dataclass
class Server:
    engine: str
    folder: str
    port: int
    options: list[str]

    @staticmethod
    def at(folder: str | Path) -> "Server":
        record = Path(folder, "server.json")
        if not record.exists():
            sys.exit(f"no server was started in {folder}")
        return Server(**json.loads(record.read_text()))

    def url(self) -> str:
        scheme = "mysql" if self.engine in ("mysql", "mariadb") else "postgres"
        return f"{scheme}://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{DATABASE}"

    def write(self, name: str, *lines: str) -> str:
        Path(self.folder, name).write_text("\n".join(lines) + "\n")
        return f"{self.folder}/{name}"

    def command(self) -> list[str]:
        """Small by default. Of two settings the later wins, so options can change any of them."""
        if self.engine == "pgbouncer":
            return [*program("pgbouncer"), f"{self.folder}/pgbouncer.ini"]
        if self.engine == "postgres":
            address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
            small = ["--shared_buffers=32MB", "--max_connections=300", "--dynamic_shared_memory_type=mmap"]
            return [*program("postgres"), "-D", f"{self.folder}/data", *address, *small, *self.options]
        settings = [f"datadir={self.folder}/data", f"tmpdir={self.folder}", "socket=socket"]
        settings += ["bind-address=127.0.0.1", f"port={self.port}", "skip-name-resolve"]
        settings += ["innodb-buffer-pool-size=64M", "innodb-use-native-aio=0", "max-connections=300"]
        if self.engine == "mysql":
            settings += ["mysqlx=OFF", "performance-schema=OFF", "innodb-redo-log-capacity=32M"]
        else:
            settings += [f"basedir={CACHE}/mariadb/usr", "innodb-log-file-size=32M"]
            settings += ["character-set-server=utf8mb4"]
        flags = [f"--{setting}" for setting in settings]
        return [*program(f"{self.engine}d"), "--no-defaults", *flags, *self.options]

    def client(self, database: str = DATABASE) -> list[str]:
        if self.engine in ("postgres", "pgbouncer"):
            address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", USER, "-d", database]
            return [*program("psql"), "-X", "-v", "ON_ERROR_STOP=1", *address]
        return [*program(self.engine), f"--defaults-file={self.folder}/client.cnf"]

    def create(self) -> None:
        as_server = {"cwd": self.folder, **AS_SERVER}
        if self.engine == "pgbouncer":
            users = self.write("users", f'"{USER}" "{PASSWORD}"')
            behind = f"* = host=127.0.0.1 port={Server.at(self.options[0]).port} auth_user={USER}"
            address = ["listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir ="]
            access = ["auth_type = scram-sha-256", f"auth_file = {users}", "max_client_conn = 500"]
            pool = ["pool_mode = transaction", "server_round_robin = 1", "server_login_retry = 1"]
            self.write("pgbouncer.ini", "[databases]", behind, "[pgbouncer]", *address, *access, *pool)
            self.launch()
        elif self.engine == "postgres":
            access = ["-U", USER, "-A", "scram-sha-256", "--pwfile", self.write("password", PASSWORD)]
            call([*program("initdb"), "data", "--no-sync", "--locale=C.UTF-8", *access], **as_server)
            self.launch(database="postgres")
            call([*self.client("postgres"), "-c", f"CREATE DATABASE {DATABASE}"])
        else:
            address = ["host=127.0.0.1", f"port={self.port}", "default-character-set=utf8mb4"]
            access = [f"user={USER}", f"password={PASSWORD}", f"database={DATABASE}"]
            self.write("client.cnf", "[client]", *address, *access)
            if self.engine == "mysql":
                call([*self.command(), "--initialize-insecure", "--innodb-flush-method=nosync"], **as_server)
            else:
                options = ["--no-defaults", f"--basedir={CACHE}/mariadb/usr", "--skip-test-db", "--force"]
                options += [f"--datadir={self.folder}/data", "--innodb-log-file-size=32M"]
                call([*program("mariadb-install-db"), *options, "--innodb-use-native-aio=0"], **as_server)
            first = self.write(
                "first.sql",
                f"CREATE DATABASE {DATABASE};",
                f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';",
                f"GRANT ALL ON *.* TO {USER} WITH GRANT OPTION;",
            )
            self.launch(f"--init-file={first}")

    def launch(self, *options: str, database: str = DATABASE) -> None:
        """Starts the server and waits until it answers."""
        log = Path(self.folder, "log")
        with log.open("a") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            detached = {"cwd": self.folder, "start_new_session": True, **streams, **AS_SERVER}
            process = subprocess.Popen([*self.command(), *options], **detached)
        self.write("pid", str(process.pid))
        client, deadline = self.client(database), time.monotonic() + 300
        while subprocess.run(client, input=b"SELECT 1;", capture_output=True).returncode != 0:
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{self.engine} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def signal(self, number: int) -> list[int]:
        """Signals the server and its children, and returns those that were still running."""
        record = Path(self.folder, "pid")
        pid = int(record.read_text()) if record.exists() else 0
        with suppress(OSError):
            # The number may since have gone to a stranger, who would not be working in this folder.
            if Path(f"/proc/{pid}/cwd").readlink().is_relative_to(self.folder):
                os.kill(pid, signal.SIGSTOP)
                family = [*(child for child, parent in processes().items() if parent == pid), pid]
                for member in family:
                    with suppress(ProcessLookupError):
                        os.kill(member, number)
                return family
        return []

    def kill(self) -> None:
        family = self.signal(signal.SIGKILL)
        while processes().keys() & family:
            time.sleep(0.01)
        # These name a process that counts as alive for as long as nobody has waited for it.
        for name in ("pid", "data/postmaster.pid", "data/socket.lock"):
            Path(self.folder, name).unlink(missing_ok=True)

    def ask_to_end(self, number: int) -> None:
        family = self.signal(signal.SIGCONT)
        if family:
            os.kill(family[-1], number)
            while family[-1] in processes():
                time.sleep(0.01)

    def halt(self) -> None:
        self.ask_to_end(signal.SIGINT if self.engine == "postgres" else signal.SIGTERM)
        self.kill()

    def stop(self) -> None:
        # PostgreSQL gives its shared memory back only if it is asked to quit.
        if self.engine == "postgres":
            self.ask_to_end(signal.SIGQUIT)
        self.kill()
        shutil.rmtree(self.folder)


def processes() -> dict[int, int]:
    """The parent of every process that still has a thread running."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            fields = (path / "stat").read_text().rsplit(")", 1)[1].split()
            if fields[0] != "Z" or int(fields[17]) > 1:
                parents[int(path.name)] = int(fields[1])
    return parents


def start(engine: str, folder: Path, options: list[str]) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists: name a new folder, which `stop` will delete")
    folder.mkdir(mode=0o700, parents=True)
    if NOBODY:
        os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
    server = Server(engine, str(folder.resolve()), free_port(), options)
    server.write("server.json", json.dumps(asdict(server)))
    try:
        server.create()
    except BaseException:
        server.stop()
        raise
    print(server.url())


def run_with_servers(command: list[str]) -> int:
    # /var/tmp is on a real disk, where /tmp may not be.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="bloomgate-servers-") as folder:
        os.chmod(folder, 0o711)
        try:
            return subprocess.run(command, env={**os.environ, "BLOOMGATE_TEST_SERVERS": folder}).returncode
        finally:
            for record in Path(folder).glob("*/server.json"):
                Server.at(record.parent).stop()


def main(arguments: list[str]) -> None:
    os.umask(0o022)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    match arguments:
        case ["install", *engines] if set(engines) <= set(ENGINES):
            for engine in engines or ENGINES:
                install(engine)
        case ["start", engine, folder, *options] if engine in ENGINES and (options or engine != "pgbouncer"):
            start(engine, Path(folder), options)
        case ["sql", folder, *options]:
            os.execvp("env", [*Server.at(folder).client(), *options])
        case ["url", folder]:
            print(Server.at(folder).url())
        case ["halt", folder]:
            Server.at(folder).halt()
        case ["kill", folder]:
            Server.at(folder).kill()
        case ["restart", folder, *options]:
            Server.at(folder).kill()
            Server.at(folder).launch(*options)
        case ["freeze", folder]:
            Server.at(folder).signal(signal.SIGSTOP)
        case ["thaw", folder]:
            Server.at(folder).signal(signal.SIGCONT)
        case ["stop", folder]:
            Server.at(folder).stop()
        case ["run", name, *rest]:
            os.execvp("env", [*program(name), *rest])
        case ["with", *command] if command:
            sys.exit(run_with_servers(command))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
