#!/usr/bin/env python3
"""Runs each program in harm/ before and after `restitch fix --apply`; it must print the same."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CASES = Path(__file__).parent / "harm"
PROJECT = (
    '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>'
    "<TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>"
)
STANDARD_INPUT = "a\nb\n"


def call(folder: Path, *command: str, seconds: int = 300) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        input=STANDARD_INPUT,
        capture_output=True,
        errors="replace",
        timeout=seconds,
    )


def sources(folder: Path) -> dict[str, bytes]:
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".java", ".cs"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def copy(program: Path, to: Path) -> Path:
    shutil.copytree(program, to)
    if (to / "Program.cs").exists():
        (to / "App.csproj").write_text(PROJECT)
    return to


def behaviour(folder: Path) -> str:
    if (folder / "Main.java").exists():
        build = ["javac", "-d", "out", *sources(folder)]
        start = ["java", "-cp", "out", "Main"]
    else:
        build = ["dotnet", "build", "-o", "out", "--disable-build-servers"]
        start = ["dotnet", "out/App.dll"]
    if call(folder, *build).returncode:
        return "does not compile"
    try:
        done = call(folder, *start, seconds=20)
    except subprocess.TimeoutExpired:
        return "hangs"
    return f"exits with {done.returncode}, printing {done.stdout!r}"


def harm(tool: Path, case: Path) -> str | None:
    """What went wrong, if anything did."""
    hot = [
        f"--at={name}:{number}"
        for name, text in sources(case).items()
        for number, line in enumerate(text.splitlines(), 1)
        if line.endswith(b"// hot")
    ]
    with tempfile.TemporaryDirectory() as scratch:
        patched = copy(case, Path(scratch) / "patched")
        run = call(patched, str(tool), "fix", "--apply", "--validate=analysis", *hot)
        if run.returncode not in (0, 1):
            return f"restitch failed: {run.stderr}"
        if sources(patched) == sources(case):
            return None
        before = behaviour(copy(case, Path(scratch) / "untouched"))
        if not before.startswith("exits"):
            return f"untouched, it {before}"
        after = behaviour(patched)
        return None if after == before else f"it {before}; patched, it {after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the restitch binary")
    parser.add_argument("words", nargs="?", default="", help="only cases whose name holds this")
    args = parser.parse_args()
    cases = sorted(case for case in CASES.iterdir() if args.words in case.name)
    with ThreadPoolExecutor(2) as pool:
        faults = list(pool.map(lambda case: harm(args.tool.resolve(), case), cases))
    for case, fault in zip(cases, faults, strict=True):
        if fault:
            print(f"{case.name}: {fault}")
    print(f"{faults.count(None)} of {len(cases)} programs unharmed")
    sys.exit(not cases or any(faults))


if __name__ == "__main__":
    main()
