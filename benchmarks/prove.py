#!/usr/bin/env python3
"""What `--prove` and `evidence.reached` find, and what they cost. See docs/witnesses.md."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import xml.etree.ElementTree as ElementTree
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timing

Finding = dict[str, Any]
JACOCO = "org.jacoco:jacoco-maven-plugin:0.8.12"
PLANTED = """static class Planted { public static void Here(string place) {
    if (System.Environment.GetEnvironmentVariable("PLANTED") != place) return;
    System.Console.WriteLine("planted exception"); throw new System.Exception(); } }"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="restitch")
    parser.add_argument("--option", action="append", default=[], help="passed on to the tool")
    measures = parser.add_subparsers(dest="name", required=True)
    for measure in (witnesses, cost, jacoco, planted, harm):
        command = measures.add_parser(measure.__name__, help=measure.__doc__)
        command.add_argument("folders", nargs="+", type=Path)
        command.set_defaults(measure=measure)
    measures.choices["planted"].add_argument("--build-command", required=True)
    measures.choices["planted"].add_argument("--test-command", required=True)
    measures.choices["harm"].add_argument("--differential", required=True, help="that example")
    args = parser.parse_args()
    totals: Counter[str] = Counter()
    for folder in args.folders:
        print(f"== {folder.name}", flush=True)
        with copy_of(folder) as copy:
            totals.update(args.measure(args, copy))
    print(", ".join(f"{name}: {count}" for name, count in sorted(totals.items())))


@contextmanager
def copy_of(folder: Path) -> Iterator[Path]:
    """A copy under git, with a cache of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RESTITCH_CACHE"] = f"{scratch}/cache"
        copy = Path(scratch) / folder.name
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(".git"))
        timing.run(["sh", "-c", "git init -q && git add -A"], copy)
        yield copy


def fix(args: argparse.Namespace, folder: Path, *flags: str) -> tuple[list[Finding], timing.Run]:
    run = timing.run([args.tool, "fix", "--format=json", *args.option, *flags], folder)
    return json.loads(run.stdout)["findings"], run


def tally_witnesses(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        evidence = (finding["fix"] or {}).get("evidence", {})
        words = [*evidence.get("notes", []), *(step["message"] for step in finding["trace"])]
        witness = next((it for it in words if it.startswith("witness: ")), None)
        if "was rejected: it changes behaviour" in (finding["declined"] or ""):
            print(f"{finding['file']}:{finding['line']}: {finding['declined']}")
            yield "patches rejected"
        if finding["kind"] in ("null", "leak"):
            why_not = [it for it in words if it.startswith(("--prove", "no generated"))]
            print(f"{finding['file']}:{finding['line']}: {witness or why_not or 'none'}")
            yield "nulls and leaks"
            yield from ["shown before the patch"] if witness else []
            yield from ["witness passed"] if evidence.get("witness") == "passed" else []


def witnesses(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    """The nulls and leaks that get a witness."""
    return tally_witnesses(fix(args, folder, "--prove")[0])


def cost(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    """The time of `fix`, of `fix --prove`, and of `fix --apply` after them."""
    for flags in ([], ["--prove", "--no-cache"], ["--apply"]):
        findings, run = fix(args, folder, *flags)
        print(f"fix {' '.join(flags)}: {run.wall:.1f} s, {run.cpu:.1f} s of CPU", flush=True)
        yield from tally_witnesses(findings) if "--prove" in flags else []


def changed_lines(folder: Path, file: str) -> list[int]:
    """The lines that the patches wrote, from 1."""
    diff = timing.run(["git", "diff", "-w", "-U0", "--", file], folder).stdout
    hunks = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
    return [int(start) + n for start, count in hunks for n in range(int(count or 1))]


def compare(finding: Finding, expected: bool | None) -> str:
    reached = finding["fix"]["evidence"]["reached"]
    print(f"{finding['file']}:{finding['line']}: reached {reached}, expected {expected}")
    if reached is None or expected is None:
        return "not measured"
    return f"agree ({reached})" if reached == expected else "disagree"


def jacoco(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    """`reached` against JaCoCo's lines, in Maven projects of one module."""
    findings, _ = fix(args, folder, "--apply", "--accept=review")
    goals = [f"{JACOCO}:prepare-agent", "test", f"{JACOCO}:report"]
    timing.run(["mvn", "-B", "-Dmaven.test.failure.ignore=true", *goals], folder, exits=[0])
    report = ElementTree.parse(folder / "target/site/jacoco/jacoco.xml")
    for finding in (it for it in findings if it["fix"]):
        name, method = Path(finding["file"]).name, finding["scope"].split(".")[-1]
        starts = sorted(
            (int(member.attrib["line"]), member.attrib["name"].replace("<init>", name[:-5]))
            for member in report.iterfind(f".//class[@sourcefilename='{name}']/method[@line]")
        )
        changed = changed_lines(folder, finding["file"])
        covered = []
        for line in report.iterfind(f".//sourcefile[@name='{name}']/line"):
            number = int(line.attrib["nr"])
            owner = max((start for start in starts if start[0] <= number), default=(0, ""))[1]
            if number in changed and method in owner.split("$"):
                covered.append(line.attrib["ci"] != "0")
        yield compare(finding, any(covered) if covered else None)


def planted(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    """`reached` against an exception before each patched line, in C# with one patch in a file."""
    commands = [f"--build-command={args.build_command}", f"--test-command={args.test_command}"]
    findings, _ = fix(args, folder, "--apply", "--accept=review", *commands)
    patched = {it["file"]: it for it in findings if it["fix"]}
    planted_in = set()
    for file in patched:
        lines = (folder / file).read_text(encoding="utf-8-sig").splitlines()
        for number in changed_lines(folder, file):
            previous = next(it.strip() for it in ["", *lines[: number - 1]][::-1] if it.strip())
            is_other = re.match(
                r"\s*($|[{}]|else|catch|finally|using \w+[.;]|private|public|//)", lines[number - 1]
            )
            if previous.split(" //")[0][-1] in "{};" and not is_other:
                lines[number - 1] = f'Planted.Here("{file}"); {lines[number - 1]}'
                planted_in.add(file)
        (folder / file).write_text("\n".join(lines))
    (folder / "Planted.cs").write_text(PLANTED)
    timing.run(["sh", "-c", args.build_command], folder, exits=[0])
    for file, finding in patched.items():
        variables = {**os.environ, "PLANTED": file}
        tests = subprocess.run(
            args.test_command,
            shell=True,
            cwd=folder,
            env=variables,
            capture_output=True,
            check=False,
        )
        yield compare(finding, b"planted exception" in tests.stdout if file in planted_in else None)


def harm(args: argparse.Namespace, folder: Path) -> Iterator[str]:
    """The programs whose safe patches, by --tool, are rejected by running them alone."""
    hot = [
        f"--at={path.name}:{number}"
        for path in sorted(folder.glob("*.*"))
        if path.is_file()
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if line.endswith("// hot")
    ]
    report = folder.parent / "report.json"
    report.write_text(fix(args, folder, "--validate=analysis", *hot)[1].stdout)
    verdicts = timing.run([args.differential, str(folder), str(report)], folder, exits=[0]).stdout
    print(verdicts, end="", flush=True)
    yield "caught" if "rejected: " in verdicts else "missed" if verdicts else "no patch"


if __name__ == "__main__":
    main()
