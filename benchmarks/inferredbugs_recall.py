#!/usr/bin/env python3
"""Count the InferredBugs rows whose bug `restitch check` finds from the file before the fix alone.

Rows are those that the labels call genuine, single-file and no duplicate. A bug is found by a
finding of its kind in its method. Leaks of in-memory types are left out.
"""

from __future__ import annotations

import argparse
import csv
import json
import re
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

IN_MEMORY = re.compile(
    r"MemoryStream|String(Reader|Writer)|ByteArray(In|Out)putStream|CharArray|DataTable|DataSet"
)


@dataclass(frozen=True)
class Row:
    name: str
    kind: str
    folder: Path

    @property
    def language(self) -> str:
        return self.name.split("/")[0]

    def read(self, part: str) -> str:
        return (self.folder / part).read_text(encoding="utf-8-sig")


def leaks_only_memory(row: Row) -> bool:
    types = re.findall(r"of type `?([\w.$]+)", json.loads(row.read("bug.json"))["qualifier"])
    return bool(types) and all(IN_MEMORY.search(name) for name in types)


def read_rows(data: Path, labels: Path, kinds: list[str]) -> list[Row]:
    with open(labels, newline="", encoding="utf-8") as table:
        rows = [
            Row(label["id"], label["kind"], data / label["id"])
            for label in csv.DictReader(table, delimiter="\t")
            if label["kind"] in kinds
            and (label["genuine"], label["single_file"], label["duplicate_of"]) == ("1", "1", "-")
        ]
    return [row for row in rows if not (row.kind == "leak" and leaks_only_memory(row))]


def is_found(tool: str, row: Row, in_trace: bool) -> bool:
    source, method = row.read("file_before.txt"), row.read("method_before.txt").strip()
    first = source.count("\n", 0, source.index(method)) + 1
    lines = range(first, first + method.count("\n") + 1)
    with tempfile.TemporaryDirectory() as scratch:
        name = "Before.java" if row.language == "java" else "Before.cs"
        (Path(scratch) / name).write_text(source, encoding="utf-8")
        call = [tool, "check", "--format", "json", "--kind", row.kind, "."]
        done = subprocess.run(call, cwd=scratch, capture_output=True, text=True, check=False)
    findings = json.loads(done.stdout)["findings"] if done.returncode in (0, 1) else []
    # A race's trace also lists the locks of the class, which say nothing of the method.
    steps = [step for finding in findings for step in finding["trace"]] if in_trace else []
    places = findings + [step for step in steps if not step["message"].startswith("the class")]
    return any(place["line"] in lines for place in places)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds java/ and csharp/")
    parser.add_argument("labels", type=Path, help="labels.tsv")
    parser.add_argument("--tool", type=Path, default=Path("target/release/restitch"))
    parser.add_argument("--kinds", default="null,leak")
    parser.add_argument("--list-missed", action="store_true")
    parser.add_argument(
        "--in-trace", action="store_true", help="also count a trace that passes through the method"
    )
    args = parser.parse_args()

    tool = str(args.tool.resolve())
    rows = read_rows(args.data, args.labels, args.kinds.split(","))
    with ThreadPoolExecutor(max_workers=2) as pool:
        results = list(pool.map(lambda row: is_found(tool, row, args.in_trace), rows))
    totals: Counter[tuple[str, str]] = Counter()
    found: Counter[tuple[str, str]] = Counter()
    for row, hit in zip(rows, results, strict=True):
        for group in ((row.kind, row.language), (row.kind, "all")):
            totals[group] += 1
            found[group] += hit
        if args.list_missed and not hit:
            print("missed", row.kind, row.name)
    for group, total in sorted(totals.items()):
        print(f"{group[0]:5}{group[1]:7}{found[group]:5} of {total:4}  {found[group] / total:.0%}")


if __name__ == "__main__":
    main()
