#!/usr/bin/env python3
"""Time `restitch check` beside another analyzer's command, each round in a new copy of a clone."""

from __future__ import annotations

import argparse
import shlex
import shutil
import tempfile
from pathlib import Path

from timing import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--peer", type=shlex.split, required=True, help="the timed command")
    parser.add_argument("--prepare", type=shlex.split, help="what it needs first; not timed")
    parser.add_argument("--tool", type=Path, default=Path("target/release/restitch"))
    parser.add_argument("--rounds", type=int, default=3, help="the fastest of each counts")
    args = parser.parse_args()

    ours, theirs = [], []
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, "clone")
            shutil.copytree(args.clone, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
            ours.append(run([str(args.tool.resolve()), "check", "."], copy).wall)
            if args.prepare:
                run(args.prepare, copy, exits=(0,))
            theirs.append(run(args.peer, copy, exits=(0,)).wall)
    print(
        f"{args.clone.name}: check is {min(theirs) / min(ours):.1f} times faster than "
        f"{args.peer[0]} ({min(ours):.2f} s against {min(theirs):.1f} s)"
    )


if __name__ == "__main__":
    main()
