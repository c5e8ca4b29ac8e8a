"""A standalone Spark master with two workers on loopback, for tests and benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyspark
from database import free_port
from pyspark.sql import SparkSession


@contextmanager
def session(folder: Path, memory: str = "1g") -> Iterator[Any]:
    """Each worker has one core, and `memory` for its executor. All their files go in `folder`."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_DIRS=str(folder))
    os.environ["SPARK_HOME"], port = pyspark.__path__[0], str(free_port())
    master = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("w"))

        def start(kind: str, *options: str) -> None:
            program = [f"{pyspark.__path__[0]}/bin/spark-class", f"org.apache.spark.deploy.{kind}"]
            command = [*program, "--host", "127.0.0.1", "--webui-port", "0", *options]
            quiet = os.environ | {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, env=quiet))
            stack.callback(process.terminate)

        start("master.Master", "--port", port)
        for name in ["first", "second"]:
            start(
                "worker.Worker", "--cores", "1", "--memory", memory, "--work-dir", str(folder / name), master
            )
        settings = {
            "spark.executor.memory": memory,
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
            "spark.sql.shuffle.partitions": "4",
            "spark.sql.autoBroadcastJoinThreshold": "-1",
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        # The master may not listen yet, and a client that finds it so waits 20 seconds.
        while "Successfully registered" not in (folder / "daemons.log").read_text():
            if "Exception in thread" in (folder / "daemons.log").read_text():
                raise RuntimeError((folder / "daemons.log").read_text())
            time.sleep(0.2)
        spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
        stack.callback(spark.stop)
        yield spark


def shuffled_bytes(spark: Any) -> int:
    """All that the executors have written to shuffles so far."""
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(True)
    return sum(executors.apply(index).totalShuffleWrite() for index in range(executors.size()))
