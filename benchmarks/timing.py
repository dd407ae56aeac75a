"""Runs a command and takes its time and memory."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    cpu: float
    wall: float
    peak_megabytes: float
    stdout: str
    stderr: str


def run(
    command: Sequence[str],
    folder: Path,
    cores: int | None = None,
    exits: Sequence[int] = (0, 1),
    cache: Path | None = None,
) -> Run:
    """Runs `command` in `folder`, on at most that many cores, with this cache or an empty one."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with (
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
        tempfile.TemporaryDirectory() as empty,
    ):
        start = time.monotonic()
        child = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "RESTITCH_CACHE": str(cache or empty)},
            stdout=stdout,
            stderr=stderr,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - start
        stdout.seek(0)
        stderr.seek(0)
        if os.waitstatus_to_exitcode(status) not in exits:
            sys.exit(f"{command[0]} failed in {folder}: {stdout.read()}{stderr.read()}")
        cpu = usage.ru_utime + usage.ru_stime
        return Run(cpu, wall, usage.ru_maxrss / 1024, stdout.read(), stderr.read())
