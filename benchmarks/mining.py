#!/usr/bin/env python3
"""Compare the CPU time of mining a commit with that of a full `check`, on each given clone.

The mining run starts cold, and its first full analysis counts against it. So does git's time.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path

from timing import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+", help="work trees with their history")
    parser.add_argument("--restitch", type=Path, default=Path("target/release/restitch"))
    parser.add_argument("--commits", type=int, default=300, help="how far back from HEAD")
    args = parser.parse_args()

    restitch = [str(args.restitch.resolve()), "--jobs=1"]
    for clone in args.clones:
        check = run([*restitch, "check", "."], clone).cpu
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"--rev=HEAD~{args.commits}..HEAD", f"--kb={folder}/kb", "--format=json"]
            mined = run([*restitch, "kb", "mine", ".", *flags], clone)
        mining, counts = mined.cpu, json.loads(mined.stdout)["repositories"][0]["bugs"]
        commits, analysed = counts["new_commits"], counts["analysed_commits"]
        print(
            f"{clone.name}: a commit costs {mining / commits / check:.3f} of a check, over "
            f"{commits} commits; {mining / max(analysed, 1) / check:.3f} if only the {analysed} "
            f"count that change a source ({check:.1f} s to check, {mining:.1f} s to mine)"
        )


if __name__ == "__main__":
    main()
