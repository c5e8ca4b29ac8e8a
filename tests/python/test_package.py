"""The package as users get it."""

import os
import re
import subprocess
import sys

import pytest
from conftest import ROOT, TARGET

USE = "import bloomgate; f = bloomgate.BloomFilter(9); f.add('a'); print('a' in f, f.contains_many({'b'}))"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_into_a_clean_environment(source, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    wanted = f"git+file://{ROOT}" if source == "git" else next(TARGET.glob("tools/python/wheels/*.whl"))
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    # Without optimisation, and beside what is compiled already.
    quick = {"MATURIN_PEP517_ARGS": "--profile dev", "CARGO_TARGET_DIR": str(TARGET)}
    subprocess.run([tmp_path / "bin/pip", "install", "-q", wanted], env=os.environ | quick, check=True)
    assert subprocess.check_output([tmp_path / "bin/python", "-c", USE], cwd=tmp_path) == b"True [False]\n"


def test_the_stubs_match_the_module(tmp_path):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "bloomgate._native"], cwd=tmp_path, check=True)


def test_the_first_example_of_the_manual_runs(tmp_path):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[0]
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True)
