#!/usr/bin/env python3
"""Count, by method, how many of the faults in Infer's own Java tests have a candidate.

Infer names a method that is right `...Ok` or `...Good`, and one of its own false alarms `FP`.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

Method = tuple[str, str, str]

KINDS = {
    "NULLPTR_DEREFERENCE": "null",
    "PULSE_RESOURCE_LEAK": "leak",
    "THREAD_SAFETY_VIOLATION": "race",
}
ISSUE = re.compile(r"\S+/(\w+\.java), [\w.$]*\.([\w$<>]+)\(.*?, -?\d+, ([A-Z_]+),")
RIGHT = re.compile(r"(Ok|OK|Good)\d*$")


def expected(folder: Path) -> set[Method]:
    """Each as its kind, its file and its name. A lambda counts as the method around it."""
    found = set()
    for line in (folder / "issues.exp").read_text().splitlines():
        if (issue := ISSUE.match(line)) and issue[3] in KINDS and "FP" not in issue[2]:
            name = issue[2].split("$")[1] if issue[2].startswith("lambda$") else issue[2]
            found.add((KINDS[issue[3]], issue[1], name))
    return found


def confidences(tool: Path, folder: Path) -> dict[Method, float]:
    # In a folder of their own, since restitch ranks the findings in tests low.
    with tempfile.TemporaryDirectory() as scratch:
        for source in folder.glob("*.java"):
            shutil.copy(source, scratch)
        command = [str(tool), "check", "--min-confidence", "0", "--format", "json"]
        output = subprocess.run(command, cwd=scratch, capture_output=True, check=False).stdout
    best: dict[Method, float] = {}
    for finding in json.loads(output)["findings"]:
        method = (finding["kind"], finding["file"], finding["scope"].split(".")[-1])
        best[method] = max(best.get(method, 0), finding["confidence"])
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the restitch binary")
    parser.add_argument("clone", type=Path, help="a checkout of facebook/infer")
    args = parser.parse_args()
    for suite, kinds in (("pulse", ("null", "leak")), ("racerd", ("race",))):
        folder = args.clone / "infer/tests/codetoanalyze/java" / suite
        wanted, found = expected(folder), confidences(args.tool.resolve(), folder)
        for kind in kinds:
            faults = {method for method in wanted if method[0] == kind}
            shown = {method for method, it in found.items() if method[0] == kind and it >= 0.5}
            right = [name for _, _, name in shown - faults if RIGHT.search(name)]
            right = sorted(name for name in right if "FP" not in name)
            print(
                f"{kind}: {len(faults & found.keys())} of {len(faults)} have a candidate, "
                f"{len(faults & shown)} are shown, and so are {len(right)} right ones: {right}"
            )


if __name__ == "__main__":
    main()
