"""A running `bloomgate serve`, and load for it from wrk."""

import http.client
import json
import os
import random
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench import harness

REGISTRY = "/v1/registries/usernames"
CONNECTIONS = 64


class Server:
    def __init__(self, process: subprocess.Popen[str], address: str, token: str) -> None:
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.process = process
        self.address = address
        self.seconds_to_ready = 0.0

    def request(self, path: str, body: object = None) -> bytes:
        connection = http.client.HTTPConnection(self.address)
        content = json.dumps(body).encode() if body else None
        connection.request("POST" if body else "GET", path, content, self.headers)
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {response.read()!r}")
        return response.read()

    def stats(self) -> Any:
        return json.loads(self.request(REGISTRY))

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    def rate(self, load: str, threads: int, seconds: int, ids: Path) -> float:
        """Requests a second under one of the loads in load.lua. Every one of them must succeed."""
        wrk: harness.Command = [
            harness.debian_program("wrk", "wrk"),
            f"-t{threads}",
            f"-c{CONNECTIONS}",
            f"-d{seconds}s",
            *(f"-H{name}: {value}" for name, value in self.headers.items()),
        ]
        script: harness.Command = ["-s", Path(__file__).with_name("load.lua"), f"http://{self.address}"]
        command: harness.Command = [*wrk, *script, "--", load, str(random.getrandbits(31)), ids]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        requests, failures, microseconds = map(int, report.splitlines()[-1].split())
        # A random claim now and then meets an earlier one.
        if failures > (requests // 1_000 if load == "claim" else 0):
            raise RuntimeError(f"{failures} of {requests} requests failed:\n{report}")
        return requests / microseconds * 1e6


@contextmanager
def running(binary: Path, folder: Path, token: str = "") -> Iterator[Server]:
    started = time.perf_counter()
    command: harness.Command = [binary, "serve", "--http", "127.0.0.1:0", "--resp", "127.0.0.1:0"]
    environment = os.environ | ({"BLOOMGATE_TOKEN": token} if token else {})
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (line.split("http://")[1] for line in process.stderr or () if "http://" in line)
            server = Server(process, next(addresses).strip(), token)
            while server.stats()["state"] != "ready":
                time.sleep(0.005)
            server.seconds_to_ready = time.perf_counter() - started
            yield server
        finally:
            process.terminate()
            process.communicate()
