"""The installed package, beside the real binary. Run by scripts/test-python."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()


@pytest.fixture
def command(tmp_path):
    """Runs bloomgate in the test's folder, and gives its output."""

    def run(*arguments, input=""):
        line = [TARGET / "debug" / "bloomgate", *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
