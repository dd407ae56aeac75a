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

RETURN = b"  return "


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


def edit(build: Path, clone: Path, rounds: int) -> None:
    """Times `check FILE` after an edit to one method of a copy, for files across the project."""
    tool = str(build / "restitch")
    with tempfile.TemporaryDirectory() as scratch:
        copy, cache = Path(scratch, "project"), Path(scratch, "cache")
        shutil.copytree(clone, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        uncached = run([tool, "check", "--no-cache"], copy).cpu
        cold = run([tool, "check"], copy, cache=cache).cpu
        sources = sorted(path for ending in ("java", "cs") for path in copy.rglob(f"*.{ending}"))
        sources = [path for path in sources if path.is_file() and RETURN in path.read_bytes()]
        warm = []
        for source in sources[len(sources) // (2 * rounds) :: len(sources) // rounds + 1]:
            source.write_bytes(source.read_bytes().replace(RETURN, b" " + RETURN, 1))
            warm.append(run([tool, "check", str(source)], copy, cache=cache).cpu)
        size = sum(path.stat().st_size for path in cache.rglob("*")) / 1e6
    shares = ", ".join(f"{one / uncached:.2f}" for one in warm)
    print(
        f"{clone.name}: {uncached:.1f} s without the cache; {cold / uncached:.2f} of that to fill "
        f"its {size:.0f} MB; {shares} after an edit"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--rounds", type=int, default=3, help="the fastest of each counts")
    parser.add_argument("--copies", type=int, help="instead, time this many copies against one")
    parser.add_argument("--edit", action="store_true", help="instead, time a run after an edit")
    args = parser.parse_args()

    for clone in args.clones:
        if args.copies:
            scale(args.build.resolve(), clone, args.rounds, args.copies)
        elif args.edit:
            edit(args.build.resolve(), clone, args.rounds)
        else:
            compare(args.build.resolve(), clone, args.rounds)


if __name__ == "__main__":
    main()
