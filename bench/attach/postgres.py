"""PostgreSQL, asked by pgbench."""

from bench.attach.engine import Engine
from bench.signup import postgres
from bench.signup.ids import SPAN, STRIDE, unused_id

INSERT = f"\\set n random(0, {2**62})\nINSERT INTO users (name) VALUES ('n' || :n);"


class Peer(postgres.Postgres, Engine):
    scan = "COPY users (name) TO STDOUT"

    def fill(self, rows: int) -> None:
        self.sql(
            # The collation in which PostgreSQL searches fastest.
            'CREATE TABLE users (id bigserial, name varchar(64) COLLATE "C" NOT NULL)',
            f"INSERT INTO users (name) SELECT 'u' || i * {STRIDE} % {SPAN} * 2 "
            f"FROM (SELECT generate_series(0, {rows - 1}::bigint) i) numbers",
            "SET maintenance_work_mem = '1GB'",
            "ALTER TABLE users ADD PRIMARY KEY (id), ADD UNIQUE (name)",
            "CREATE EXTENSION pg_prewarm",
            "VACUUM (FREEZE, ANALYZE) users",
        )

    def warm(self) -> None:
        self.sql("SELECT pg_prewarm('users'), pg_prewarm('users_name_key')")

    def statements(self) -> int:
        """bloomgate sends each statement as a transaction of its own."""
        return int(self.sql("SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database"))

    def look_ups(self, clients: int, seconds: int) -> float:
        return self.rate([postgres.UNUSED + postgres.LOOK_UP], clients, seconds)

    def batch_look_ups(self, clients: int, seconds: int) -> float:
        return self.rate(postgres.batch_look_ups(unused_id), clients, seconds)

    def inserts(self, clients: int, seconds: int) -> float:
        return self.rate([INSERT], clients, seconds)
