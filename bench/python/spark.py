"""Wide rows in Parquet, of which one in a hundred matches. Broadcast joins are switched off."""

import sys
import tempfile
import time
from pathlib import Path

import spark_cluster
from bloomgate.spark import build_filter, semi_join

from bench import harness

RUNTIME = "spark.sql.optimizer.runtime.bloomFilter."
# Text that packs about as well as real text does, 150 bytes a row.
WIDE = [
    f"concat('https://shop.example/{name}/', hex(xxhash64(id, '{name}'))) as {name}"
    for name in ["a", "b", "c"]
]
WIDE += ["xxhash64(id, 1) as session", "timestamp_seconds(id) as time", "id % 9973 as item"]


def main(count: int) -> None:
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        spark_cluster.session(Path(folder), "4g") as spark,
    ):
        spark.conf.set("spark.sql.shuffle.partitions", 32)
        # Every tenth key is one of the log's users, of whom there is one for each two rows.
        log = spark.range(count).selectExpr(f"pmod(xxhash64(id), {count // 2}) * 10 as user_id", *WIDE)
        log.write.parquet(f"{folder}/log")
        keys = spark.range(count // 20).selectExpr("id * 100 + id % 10 as user_id", "id % 2 as is_kept")
        keys.unionAll(keys.selectExpr("-user_id - 1", "2")).write.parquet(f"{folder}/keys")
        # Spark uses its own filter only behind a WHERE.
        log, keys = (
            spark.read.parquet(f"{folder}/log"),
            spark.read.parquet(f"{folder}/keys").where("is_kept < 2"),
        )
        semi_join(log.limit(1000), keys.limit(1000), "user_id").count()

        tuned = {"applicationSideScanSizeThreshold": "1MB", "creationSideThreshold": "1GB"}
        tuned |= {"expectedNumItems": str(count // 20), "numBits": str(count // 2), "enabled": "true"}
        rows, counts = [], set()
        for name, settings in [
            ("plain join", {"enabled": "false"}),
            ("`semi_join`", {}),
            ("runtime filter", tuned),
        ]:
            for setting, value in settings.items():
                spark.conf.set(RUNTIME + setting, value)
            before, started = spark_cluster.shuffled_bytes(spark), time.perf_counter()
            joined = log.join(keys, "user_id", "left_semi") if settings else semi_join(log, keys, "user_id")
            joined.write.mode("overwrite").parquet(f"{folder}/joined")
            seconds, shuffled = time.perf_counter() - started, spark_cluster.shuffled_bytes(spark) - before
            counts.add(written := spark.read.parquet(f"{folder}/joined").count())
            rows.append([name, f"{seconds:.0f}", f"{shuffled / 1e6:,.0f}", f"{written:,}"])

        before, started = spark_cluster.shuffled_bytes(spark), time.perf_counter()
        build_filter(log, "session")
        seconds, shuffled = time.perf_counter() - started, spark_cluster.shuffled_bytes(spark) - before
        rows.append(["`build_filter` of all rows", f"{seconds:.0f}", f"{shuffled / 1e6:,.0f}", ""])
    harness.print_table([f"{count:,} rows, {count // 20:,} keys", "seconds", "MB shuffled", "rows out"], rows)
    if len(counts) > 1:
        sys.exit("the results differ")


main(int(sys.argv[1]))
