"""Mine many repositories on a Spark cluster, into one knowledge base.

spark-submit --master spark://HOST:7077 cluster/mine.py repositories.txt --kb kb.sqlite

Flags after `--` go to `restitch kb mine`. Each repository that fails is printed with its reason,
and makes the exit status 1.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyspark import SparkConf, SparkContext, SparkFiles, StorageLevel

# Each wave is merged before the next starts, so a job that is killed keeps the earlier ones.
WAVE = 1000
# Half of what Spark lets a driver receive by default.
MOST_BYTES = 512 << 20


@dataclass(frozen=True)
class Part:
    """What one repository gave. One that failed half-way has both a base and a reason."""

    repository: str
    base: bytes = b""
    failure: str | None = None


@dataclass(frozen=True)
class Miner:
    binary_name: str
    flags: list[str]
    time_limit: float

    def mine(self, repository: str) -> Part:
        """Runs on a worker, and raises nothing: Spark would give up the whole job."""
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                base = Path(folder, "part.sqlite")
                command = self.command(base, "mine", *self.flags, "--", repository)
                failure = run(command, folder, self.time_limit)
                return Part(repository, self.read(base), failure)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            return Part(repository, failure=str(error))

    def read(self, base: Path) -> bytes:
        if not base.exists():
            return b""
        # Opening it undoes a write that a kill cut short.
        subprocess.run(self.command(base, "stats"), check=True, capture_output=True)
        if base.stat().st_size > MOST_BYTES:
            raise ValueError(f"its fixes take more than {MOST_BYTES >> 20} MB; mine it alone")
        return base.read_bytes()

    def command(self, base: Path, *arguments: str) -> list[str]:
        return [SparkFiles.get(self.binary_name), "--quiet", "kb", "--kb", str(base), *arguments]


def main() -> int:
    args, flags = parse_arguments(sys.argv[1:])
    binary = shutil.which(args.restitch)
    if binary is None:
        raise ValueError(f"cannot run {args.restitch}; name the binary with --restitch")
    repositories = read_list(args.repositories)
    merge(binary, args.kb, b"")
    miner, failures = Miner(Path(binary).name, flags, args.time_limit), 0
    with SparkContext(conf=SparkConf().setAppName("restitch kb mine")) as spark:
        spark.addFile(os.path.abspath(binary))
        for part in parts_of(spark, miner, repositories):
            merge(binary, args.kb, part.base)
            if part.failure is not None:
                failures += 1
                line = f"{part.repository}\t{' '.join(part.failure.split())}"
                print(re.sub(r"://[^/\s]*@", "://", line), flush=True)
    print(f"Mined {len(repositories) - failures}; {failures} failed.", file=sys.stderr)
    return 1 if failures else 0


def parse_arguments(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repositories", type=Path, help="a git URL or path on each line")
    parser.add_argument("--kb", type=Path, required=True, help="the base to add the fixes to")
    parser.add_argument("--restitch", default="restitch", help="the binary to send to the workers")
    parser.add_argument(
        "--time-limit",
        type=float,
        default=6 * 3600,
        metavar="SECONDS",
        help="for each repository (default: six hours)",
    )
    own = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:own]), words[own + 1 :]


def read_list(path: Path) -> list[str]:
    lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    named = [line for line in lines if line and not line.startswith("#")]
    if not named:
        raise ValueError(f"{path} names no repository")
    # A worker runs in a folder of its own.
    return [os.path.abspath(name) if os.path.isdir(name) else name for name in named]


def parts_of(spark: SparkContext, miner: Miner, repositories: list[str]) -> Iterator[Part]:
    """In the order of the list, which decides which of two equal fixes is kept."""
    for start in range(0, len(repositories), WAVE):
        wave = repositories[start : start + WAVE]
        parts = spark.parallelize(wave, len(wave)).map(miner.mine).persist(StorageLevel.DISK_ONLY)
        # All are mined at once, and the driver then holds one at a time.
        parts.count()
        yield from parts.toLocalIterator()
        parts.unpersist()


def merge(binary: str, into: Path, base: bytes) -> None:
    """An empty `base` only shows that `into` can be written."""
    with tempfile.TemporaryDirectory() as folder:
        part = Path(folder, "part.sqlite")
        part.write_bytes(base)
        command = [binary, "--quiet", "kb", "merge", str(part), f"--kb={into}"]
        if subprocess.run(command).returncode:
            raise ValueError(f"cannot merge into {into}")


def run(command: list[str], folder: str, time_limit: float) -> str | None:
    """Gives the reason if it fails."""
    # Clones go into `folder`, and so are removed even after a kill.
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "TMPDIR": folder}
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as child:
        try:
            _, said = child.communicate(timeout=time_limit)
        except subprocess.TimeoutExpired:
            stop(child)
            return f"it took more than {time_limit:g} seconds"
    return f"exit status {child.returncode}: {said}" if child.returncode else None


def stop(child: subprocess.Popen[str]) -> None:
    """Asks first, so that restitch can end the builds that it started."""
    os.killpg(child.pid, signal.SIGTERM)
    try:
        child.wait(timeout=30)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
