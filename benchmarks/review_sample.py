#!/usr/bin/env python3
"""Print a seeded random sample of findings or safe patches to read, as many for each language.

Runs `restitch fix --validate analysis` on each clone. A patch that mends several findings counts
once. With --keep, the reports are stored there and a later draw reuses them.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

LANGUAGES = {".java": "Java", ".cs": "C#"}


@dataclass(frozen=True, order=True)
class Entry:
    file: str
    line: int
    kind: str
    message: str
    safe_patch: str

    @property
    def language(self) -> str:
        return LANGUAGES[Path(self.file).suffix]


def report(tool: Path, clone: Path, kinds: str, keep: Path | None) -> str:
    stored = keep / f"{clone.name}.json" if keep else None
    if stored and stored.exists():
        return stored.read_text(encoding="utf-8")
    call = [str(tool.resolve()), "fix", "--kind", kinds, "--validate", "analysis"]
    call += ["--format", "json", "."]
    done = subprocess.run(call, cwd=clone, capture_output=True, encoding="utf-8", check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"{tool} failed on {clone}: {done.stderr}")
    if stored:
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_text(done.stdout, encoding="utf-8")
    return done.stdout


def entries_of(clone: Path, text: str) -> list[Entry]:
    entries = []
    for found in json.loads(text)["findings"]:
        fix = found["fix"]
        patch = fix["diff"] if fix and fix["safety"] == "safe" else ""
        file = f"{clone.name}/{found['file']}"
        entries.append(Entry(file, found["line"], found["kind"], found["message"], patch))
    return entries


def draw(title: str, entries: list[Entry], size: int, seed: int) -> list[Entry]:
    drawn = sorted(random.Random(seed).sample(sorted(entries), min(size, len(entries))))
    print(f"== {len(drawn)} of {len(entries)} {title}")
    return drawn


def print_findings(entries: list[Entry], size: int, seed: int) -> None:
    for kind, language in sorted({(entry.kind, entry.language) for entry in entries}):
        group = [entry for entry in entries if (entry.kind, entry.language) == (kind, language)]
        for entry in draw(f"{kind} findings in {language}", group, size, seed):
            print(f"{entry.file}:{entry.line}: {entry.message}")


def print_patches(entries: list[Entry], size: int, seed: int) -> None:
    patches = {entry.safe_patch: entry for entry in sorted(entries) if entry.safe_patch}
    for language in LANGUAGES.values():
        group = [entry for entry in patches.values() if entry.language == language]
        for entry in draw(f"safe patches in {language}", group, size, seed):
            print(f"# {entry.file}:{entry.line}: {entry.message}\n{entry.safe_patch}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--tool", type=Path, default=Path("target/release/restitch"))
    parser.add_argument("--kinds", default="leak,perf")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--findings", type=int, help="how many of each kind and language")
    mode.add_argument("--patches", type=int, help="how many of each language")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the reports of one build")
    args = parser.parse_args()

    entries = []
    for clone in map(Path.resolve, args.clones):
        entries += entries_of(clone, report(args.tool, clone, args.kinds, args.keep))
    if args.patches:
        print_patches(entries, args.patches, args.seed)
    else:
        print_findings(entries, args.findings, args.seed)


if __name__ == "__main__":
    main()
