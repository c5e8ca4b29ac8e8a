"""What every suite needs: builds, peers, timing and tables."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
WORK = TARGET / "bench"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_megabytes: float


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "CPU")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{model}, {os.cpu_count()} cores, {memory:.0f} GiB"


def cargo_build(package: str) -> Path:
    """Builds a package for release and returns the binary of the same name."""
    subprocess.run(["cargo", "build", "--release", "-q", "-p", package], cwd=ROOT, check=True)
    return TARGET / "release" / package


def debian_program(program: str, package: str) -> Path:
    """Finds a program, installing its Debian package first if need be."""
    if shutil.which(program) is None:
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        for action in (["update"], ["install", "-y", package]):
            subprocess.run([*sudo, "apt-get", "-qq", *action], check=True, stdout=sys.stderr)
    return Path(shutil.which(program) or sys.exit(f"{package} did not install {program}"))


def conda_prefix(package: str) -> Path:
    """Installs a conda-forge package in a folder of its own and returns the folder."""
    prefix = WORK / "conda" / package
    if not (prefix / "conda-meta").exists():
        micromamba = shutil.which("micromamba") or sys.exit(f"install micromamba to get {package}")
        create: Command = [micromamba, "create", "-qy", "-p", prefix, "-c", "conda-forge", package]
        subprocess.run(create, check=True, stdout=sys.stderr)
    return prefix


def timed(command: Command, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None) -> Timing:
    """Runs a command to its end, which must be a success."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdin=stdin, stdout=stdout or subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Timing(seconds, usage.ru_maxrss * 1024 / 1e6)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints a Markdown table, ready for docs/performance.md."""
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |", flush=True)
