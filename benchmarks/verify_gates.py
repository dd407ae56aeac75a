#!/usr/bin/env python3
"""How well `restitch verify` tells right patches from wrong ones. See docs/gates.md."""

from __future__ import annotations

import argparse
import csv
import difflib
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ACCEPTANCE = Path(__file__).resolve().parent.parent / "acceptance"


@dataclass(frozen=True)
class Result:
    group: str
    name: str
    passed: bool
    words: str


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="restitch")
    parser.add_argument("--verbose", action="store_true", help="print every verdict")
    sets = parser.add_subparsers(dest="set", required=True)
    suites = sets.add_parser("acceptance", help="the reference and the naive patches")
    suites.add_argument("--validate", default="build")
    suites.add_argument("--kinds", default="null,leak,race,perf")
    history = sets.add_parser("inferredbugs", help="the developers' focused null fixes")
    history.add_argument("folder", type=Path, help="holds java/ and csharp/")
    history.add_argument("labels", type=Path, help="a table with id, kind and focused")
    history.add_argument("--kind", default="null")
    history.add_argument("--whole-file", action="store_true", help="not just the fixed method")
    args = parser.parse_args()

    tool = str(Path(shutil.which(args.tool) or sys.exit(f"{args.tool}: not found")).resolve())
    if args.set == "acceptance":
        results = acceptance(tool, args.validate, args.kinds.split(","))
    else:
        results = inferredbugs(tool, args.folder, args.labels, args.kind, args.whole_file)
    counts: Counter[tuple[str, bool]] = Counter()
    for result in results:
        counts[result.group, result.passed] += 1
        if args.verbose or result.passed == (result.group == "naive"):
            verdict = "passed" if result.passed else "failed"
            print(f"{result.group:10}{verdict} {result.name}: {result.words}", flush=True)
    for group in sorted({group for group, _ in counts}):
        passed, total = counts[group, True], counts[group, True] + counts[group, False]
        print(f"{group}: {passed} of {total} pass ({passed / total:.1%})")
    return 0 if counts else 1


def acceptance(tool: str, level: str, kinds: list[str]) -> Iterator[Result]:
    """Each case is copied out alone, so that a build compiles nothing else."""
    for suite in (ACCEPTANCE / "java", ACCEPTANCE / "csharp"):
        for case in read_table(suite / "cases.tsv"):
            if case["expect"] != "fix" or case["kind"] not in kinds:
                continue
            with tempfile.TemporaryDirectory() as scratch:
                root, name = Path(scratch), case["case"]
                shutil.copytree(suite / "src" / name, root / name)
                if not findings(tool, root, case["kind"]):
                    continue
                for group in ("reference", "naive"):
                    files = [path for path in (suite / group / name).rglob("*") if path.is_file()]
                    patch = b"".join(
                        diff(root, path.relative_to(suite / group), path.read_bytes())
                        for path in sorted(files)
                    )
                    if patch:
                        label = f"{case['kind']} {suite.name}/{name}"
                        yield Result(group, label, *verify(tool, root, patch, level))


def inferredbugs(
    tool: str, folder: Path, labels: Path, kind: str, whole_file: bool
) -> Iterator[Result]:
    """The rows where `check` finds a bug of the kind in the fixed method, from its file alone."""
    for row in read_table(labels):
        if row["kind"] != kind or row["focused"] != "1":
            continue
        parts = ("file_before", "file_after", "method_before", "method_after")
        texts = [(folder / row["id"] / f"{part}.txt").read_bytes() for part in parts]
        before, after, old_method, new_method = texts
        first = before.count(b"\n", 0, before.find(old_method)) + 1
        lines = range(first, first + old_method.count(b"\n") + 1)
        name = Path("Bug.java" if row["id"].startswith("java") else "Bug.cs")
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            (root / name).write_bytes(before)
            if any(finding["line"] in lines for finding in findings(tool, root, kind)):
                fixed = after if whole_file else with_method(before, after, old_method, new_method)
                verdict = verify(tool, root, diff(root, name, fixed), "analysis")
                yield Result("developer", row["id"], *verdict)


def with_method(before: bytes, after: bytes, old_method: bytes, new_method: bytes) -> bytes:
    """The old file with the new method, and the imports that the commit added."""

    def imports(text: bytes) -> list[bytes]:
        lines = text.splitlines(keepends=True)
        return [line for line in lines if line.startswith((b"import ", b"using "))]

    old = imports(before)
    added = b"".join(line for line in imports(after) if line not in old)
    patched = before.replace(old_method, new_method, 1)
    return patched.replace(old[-1], old[-1] + added, 1) if old else patched


def findings(tool: str, root: Path, kind: str) -> list[dict[str, Any]]:
    call = [tool, "check", "--format=json", f"--kind={kind}"]
    done = subprocess.run(call, cwd=root, capture_output=True, check=False)
    return list(json.loads(done.stdout)["findings"]) if done.returncode == 1 else []


def verify(tool: str, root: Path, patch: bytes, level: str) -> tuple[bool, str]:
    """A run that fails is no verdict, and must not count as a rejection."""
    call = [tool, "verify", "--patch=-", "--format=json", f"--validate={level}"]
    done = subprocess.run(call, cwd=root, input=patch, capture_output=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr.decode(errors="replace"))
    verdict = json.loads(done.stdout)["verdict"]
    words = verdict["reason"] or "; ".join(verdict["evidence"].get("notes", []))
    return done.returncode == 0, " ".join(words.split())[:200]


def diff(root: Path, name: Path, new: bytes) -> bytes:
    def lines(text: bytes) -> list[bytes]:
        *whole, last = text.split(b"\n")
        unended = [last + b"\n\\ No newline at end of file\n"] if last else []
        return [line + b"\n" for line in whole] + unended

    old, path = (root / name).read_bytes(), name.as_posix().encode()
    hunks = difflib.diff_bytes(
        difflib.unified_diff, lines(old), lines(new), b"a/" + path, b"b/" + path
    )
    return b"".join(hunks)


def read_table(path: Path) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


if __name__ == "__main__":
    sys.exit(main())
