"""Times `review` of a one-file change against one `check` of the same project.

Usage: python3 benchmarks/review_cost.py RESTITCH CLONES [NAME...]

Each project is cloned into a temporary folder, and a commit there adds a leak to its most
imported Java class, so that the review has a finding to repair and many callers to reconsider.
"""

import argparse
import json
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

LEAK = b"""
    static int firstByteOf(java.io.File file) throws java.io.IOException {
        java.io.InputStream in = new java.io.FileInputStream(file);
        return in.read();
    }
"""
REVIEW = ["review", "--base=HEAD~", "--dry-run", "--validate=analysis"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("restitch", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("names", nargs="*", default=["spring-framework"])
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    for name in args.names:
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder)
            git(project, "clone", "--quiet", "--shared", str((args.clones / name).resolve()), ".")
            print(f"{name}: the change is to {add_leak(project).name}")
            compare(args.restitch.resolve(), project, args.runs)


def add_leak(project: Path) -> Path:
    sources = sorted(project.rglob("*.java"))
    pattern = re.compile(rb"^import ([\w.]+);", re.MULTILINE)
    imports = Counter(name for path in sources for name in pattern.findall(path.read_bytes()))
    for name, _ in imports.most_common():
        ending = "/" + name.decode().replace(".", "/") + ".java"
        for path in (path for path in sources if path.as_posix().endswith(ending)):
            body, brace, rest = path.read_bytes().rpartition(b"}")
            if f"class {path.stem}".encode() in body:
                path.write_bytes(body + LEAK + brace + rest)
                git(project, "commit", "--quiet", "--all", "--message=Add a leak")
                return path
    raise SystemExit("the project imports none of its own Java classes")


def compare(restitch: Path, project: Path, runs: int) -> None:
    # In turns, so that a change in the machine's load falls on both.
    pairs = [[timed(restitch, project, it) for it in (["check"], REVIEW)] for _ in range(runs)]
    for index, clock in enumerate(["wall", "CPU"]):
        check, reviewed = (statistics.median(it[side][index] for it in pairs) for side in (0, 1))
        ratios = sorted(second[index] / first[index] for first, second in pairs)
        print(
            f"  {clock}: check {check:.1f} s, review {reviewed:.1f} s, median ratio "
            f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}, {runs} pairs)"
        )


def timed(restitch: Path, project: Path, arguments: list[str]) -> tuple[float, float]:
    wall, cpu = time.monotonic(), children_cpu()
    output = run(restitch, project, [*arguments, "--format=json"])
    times = time.monotonic() - wall, children_cpu() - cpu
    findings = json.loads(output)["findings"]
    if arguments == REVIEW and [finding["fix"] is not None for finding in findings] != [True]:
        raise SystemExit(f"expected one repaired finding, and got {findings}")
    return times


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(restitch: Path, project: Path, arguments: list[str]) -> bytes:
    result = subprocess.run([restitch, *arguments], cwd=project, capture_output=True)
    if result.returncode not in (0, 1):
        raise SystemExit(result.stderr.decode())
    return result.stdout


def git(project: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=project, check=True)


if __name__ == "__main__":
    main()
