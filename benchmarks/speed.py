#!/usr/bin/env python3
"""Compare `restitch check` with parsing alone, on each of the given clones.

Build both first:
cargo build --release -p restitch -p restitch-syntax --bins --example parse_only
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    cpu: float
    wall: float
    peak_megabytes: float
    stdout: str
    stderr: str


def run(command: list[str], folder: Path) -> Run:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.monotonic()
        child = subprocess.Popen(command, cwd=folder, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - start
        stdout.seek(0)
        stderr.seek(0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"{command[0]} failed in {folder}: {stderr.read()}")
        cpu = usage.ru_utime + usage.ru_stime
        return Run(cpu, wall, usage.ru_maxrss / 1024, stdout.read(), stderr.read())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--rounds", type=int, default=3, help="the fastest of each counts")
    args = parser.parse_args()

    build = args.build.resolve()
    commands = [[str(build / "examples/parse_only"), "."], [str(build / "restitch"), "check", "."]]
    for clone in args.clones:
        rounds = [[run(command, clone) for command in commands] for _ in range(args.rounds)]
        parse, check = (min(runs, key=lambda one: one.cpu) for runs in zip(*rounds, strict=True))
        millions = int(parse.stdout) / 1e6
        print(
            f"{clone.name}: {millions:.2f}M lines; {check.cpu / parse.cpu:.2f} times the CPU of "
            f"parsing; {check.cpu / check.wall:.2f} cores busy; "
            f"{check.peak_megabytes / millions:.0f} MB per million lines"
        )
        print(f"  {check.stderr.splitlines()[-1]}")


if __name__ == "__main__":
    main()
