#!/usr/bin/env python3
"""Print a seeded sample of findings outside tests, for a reader who must not see their confidence.

REPORTS holds NAME.json for each repository, from `check --format json`. As many are drawn for each
kind and language, from each repository in turn.
"""

from __future__ import annotations

import argparse
import itertools
import json
import random
import re
from collections import defaultdict
from pathlib import Path

TEST_PATH = re.compile(r"(^|[/.])tests?([/.]|$)|Tests?[/.]", re.IGNORECASE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path)
    parser.add_argument("--size", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--band", type=float, nargs=2, default=(0.5, 1.0), metavar=("LOW", "HIGH"))
    args = parser.parse_args()
    low, high = args.band
    groups: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for report in sorted(args.reports.glob("*.json")):
        for it in json.loads(report.read_bytes())["findings"]:
            if low <= it["confidence"] <= high and not TEST_PATH.search(it["file"]):
                row = [report.stem, it["kind"], it["file"], str(it["line"]), it["message"]]
                groups[it["kind"], Path(it["file"]).suffix][report.stem].append("\t".join(row))
    draw = random.Random(args.seed)
    for _, repositories in sorted(groups.items()):
        shuffled = [draw.sample(rows, len(rows)) for rows in repositories.values()]
        in_turn = (row for rows in itertools.zip_longest(*shuffled) for row in rows if row)
        print(*itertools.islice(in_turn, args.size), sep="\n")


if __name__ == "__main__":
    main()
