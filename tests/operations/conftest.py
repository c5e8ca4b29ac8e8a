"""The real binary in a scratch directory. Run by scripts/test-operations."""

import os
import re
import subprocess
import threading
import time
from pathlib import Path

import pytest
import requests

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug" / "bloomgate"
PROGRAMS = ROOT / "scripts" / "programs.py"
TOKENS = {"BLOOMGATE_TOKEN": "full-token", "BLOOMGATE_READ_TOKEN": "read-token"}
USERNAMES = "/v1/registries/usernames"
EVERYTHING = """
[registries.usernames]
[blocklists.malware]
sources = ["malware.txt"]
"""

os.environ["no_proxy"] = "*"
for variable in TOKENS:
    os.environ.pop(variable, None)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Server:
    def __init__(self, folder, arguments, environment, port):
        command = [BINARY, "serve", "--http", f"127.0.0.1:{port}", "--resp", "127.0.0.1:0", *arguments]
        self.process = subprocess.Popen(
            command, cwd=folder, env=os.environ | environment, stderr=subprocess.PIPE, text=True
        )
        self.log = []
        for line in self.process.stderr:
            self.log.append(line)
            if found := re.search(r"listening on (https?://[\d.]+:(\d+))", line):
                self.url, self.port = found.groups()
                break
        else:
            pytest.fail("".join(self.log))
        self.reader = threading.Thread(target=self.log.extend, args=[self.process.stderr])
        self.reader.start()

    def call(self, method, path, token=None, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return requests.request(method, self.url + path, headers=headers, timeout=60, **options)

    def claim(self, name, **options):
        return self.call("POST", f"{USERNAMES}/claim", json={"id": name}, **options).status_code

    def stop(self):
        self.process.terminate()
        self.reader.join()
        assert self.process.wait() == 0, self.log


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(*arguments, config=None, environment=None, port=0):
        if config is not None:
            (tmp_path / "bloomgate.toml").write_text(config)
        servers.append(Server(tmp_path, arguments, environment or {}, port))
        return servers[-1]

    yield start
    for server in servers:
        server.process.kill()
        server.process.wait()
        server.reader.join()
        assert "panicked" not in "".join(server.log)


@pytest.fixture
def serve_everything(serve, tmp_path):
    """A server with one thing of each kind."""

    def start(**options):
        (tmp_path / "malware.txt").write_text("".join(f"ads{number}.example\n" for number in range(5000)))
        server = serve(config=EVERYTHING, **options)
        assert server.call("PUT", "/v1/filters/seen", "full-token", json={"capacity": 1000}).ok
        return server

    return start


@pytest.fixture
def run(tmp_path):
    """Runs a command, which must succeed, and gives its output."""

    def run(*command, **options):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
