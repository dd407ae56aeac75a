#!/usr/bin/env python3
"""Compare `restitch check` with parsing alone, and two cores with one, on each clone.

Build both first:
cargo build --release -p restitch -p restitch-syntax --bins --example parse_only
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from timing import run


def compare(build: Path, clone: Path, rounds: int) -> None:
    parse = [str(build / "examples/parse_only"), "."]
    check = [str(build / "restitch"), "check", "."]
    parsed, on_one, on_two = zip(
        *(
            (run(parse, clone, cores=1), run(check, clone, cores=1), run(check, clone, cores=2))
            for _ in range(rounds)
        ),
        strict=True,
    )
    millions = int(parsed[0].stdout) / 1e6
    cost = min(one.cpu for one in on_two) / min(one.cpu for one in parsed)
    gain = min(one.wall for one in on_one) / min(one.wall for one in on_two)
    memory = max(one.peak_megabytes for one in on_two) / millions
    print(
        f"{clone.name}: {millions:.2f}M lines; {cost:.2f} times the CPU of parsing; "
        f"{gain:.2f} times faster on two cores; {memory:.0f} MB per million lines"
    )
    print(f"  {on_two[0].stderr.splitlines()[-1]}")


def scale(build: Path, clone: Path, rounds: int, copies: int) -> None:
    """Copies repeat every name, which is the hardest way for a project to grow."""
    check = [str(build / "restitch"), "check", "."]
    sources = [path for ending in ("java", "cs") for path in clone.rglob(f"*.{ending}")]
    with tempfile.TemporaryDirectory() as scratch:
        for copy in range(copies):
            for source in filter(Path.is_file, sources):
                target = Path(scratch, str(copy), source.relative_to(clone))
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        pairs = [(run(check, Path(scratch, "0")), run(check, Path(scratch))) for _ in range(rounds)]
    small, large = (min(one.wall for one in runs) for runs in zip(*pairs, strict=True))
    print(f"{clone.name}: {copies} copies take {large / small:.1f} times as long as one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--rounds", type=int, default=3, help="the fastest of each counts")
    parser.add_argument("--copies", type=int, help="instead, time this many copies against one")
    args = parser.parse_args()

    for clone in args.clones:
        if args.copies:
            scale(args.build.resolve(), clone, args.rounds, args.copies)
        else:
            compare(args.build.resolve(), clone, args.rounds)


if __name__ == "__main__":
    main()
