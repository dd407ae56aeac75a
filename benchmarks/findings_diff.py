#!/usr/bin/env python3
"""Show the findings that one build of restitch has and another lacks, over a folder of clones.

With one build and --sample, print a seeded random sample of each kind to read instead.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True)
class Finding:
    kind: str
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.kind} {self.file}:{self.line}: {self.message}"


def check(tool: Path, clone: Path) -> dict[str, Finding]:
    call = [str(tool.resolve()), "check", "--format", "json", "."]
    done = subprocess.run(call, cwd=clone, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"{tool} failed on {clone}: {done.stderr}")
    return {
        found["fingerprint"]: Finding(
            found["kind"], f"{clone.name}/{found['file']}", found["line"], found["message"]
        )
        for found in json.loads(done.stdout)["findings"]
    }


def print_changes(old: dict[str, Finding], new: dict[str, Finding]) -> None:
    for sign, these, others in (("-", old, new), ("+", new, old)):
        for finding in sorted(these[key] for key in these.keys() - others.keys()):
            print(sign, finding)


def print_sample(findings: list[Finding], size: int, seed: int) -> None:
    for kind in sorted({finding.kind for finding in findings}):
        of_kind = sorted(finding for finding in findings if finding.kind == kind)
        print(f"{len(of_kind)} findings of kind {kind}")
        for finding in sorted(random.Random(seed).sample(of_kind, min(size, len(of_kind)))):
            print(finding)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--tool", type=Path, default=Path("target/release/restitch"))
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--against", type=Path, help="the earlier build")
    mode.add_argument("--sample", type=int, help="how many of each kind")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    if args.against:
        for clone in args.clones:
            print_changes(check(args.against, clone), check(args.tool, clone))
    else:
        found = [finding for clone in args.clones for finding in check(args.tool, clone).values()]
        print_sample(found, args.sample, args.seed)


if __name__ == "__main__":
    main()
