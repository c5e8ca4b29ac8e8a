"""MySQL with its defaults for durability and its binary log, asked by sysbench."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from bench.attach.engine import Engine
from bench.signup.database import script
from bench.signup.ids import BATCH, SPAN, STRIDE

CHUNK = 1_000_000


class Peer(Engine):
    engine = "mysql"
    server_options = ("--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=1G")
    client_options = ("--batch", "--raw", "--quick", "--skip-column-names", "--ssl-mode=DISABLED")
    scan = "SELECT name FROM users"

    def __enter__(self) -> Self:
        super().__enter__()
        # sysbench does without TLS too.
        self.url += "?ssl-mode=DISABLED"
        return self

    def fill(self, rows: int) -> None:
        chunks = (
            f"INSERT INTO users SELECT i + 1, CONCAT('u', i * {STRIDE} % {SPAN} * 2) FROM "
            f"(SELECT {start} + a.n * 1000 + b.n AS i FROM thousand a STRAIGHT_JOIN thousand b) numbers "
            f"WHERE i < {rows} ORDER BY i"
            for start in range(0, rows, CHUNK)
        )
        self.sql(
            "SET sql_log_bin = 0, innodb_ddl_buffer_size = 512 << 20",
            "CREATE OR REPLACE VIEW thousand AS WITH RECURSIVE numbers (n) AS "
            "(SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999) SELECT n FROM numbers",
            "CREATE TABLE users (id bigint AUTO_INCREMENT PRIMARY KEY, name varchar(64) NOT NULL)",
            *chunks,
            "DROP VIEW thousand",
            "ALTER TABLE users ADD UNIQUE (name)",
            "ANALYZE TABLE users",
        )

    def warm(self) -> None:
        self.sql("SELECT COUNT(*) FROM users", "SELECT COUNT(*) FROM users WHERE name > ''")

    def statements(self) -> int:
        return int(self.sql("SHOW GLOBAL STATUS LIKE 'Questions'").split()[1])

    def rate(self, load: str, clients: int, seconds: int) -> float:
        """Statements a second under one of the loads in mysql.lua. One that fails is an error."""
        url = urlsplit(self.url)
        server = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
        options = [f"--mysql-{name}={value}" for name, value in server.items()]
        options += [f"--mysql-db={url.path[1:]}", "--mysql-ignore-errors=0", "--db-driver=mysql"]
        options += [f"--threads={clients}", f"--time={seconds}", f"--load={load}", f"--batch={BATCH}"]
        report = script("run", "sysbench", Path(__file__).with_suffix(".lua"), *options, "run")
        return float(re.findall(r"queries: +\d+ +\(([\d.]+) per sec", report)[0])

    def look_ups(self, clients: int, seconds: int) -> float:
        return self.rate("look_up", clients, seconds)

    def batch_look_ups(self, clients: int, seconds: int) -> float:
        return self.rate("batch", clients, seconds)

    def inserts(self, clients: int, seconds: int) -> float:
        return self.rate("insert", clients, seconds)
