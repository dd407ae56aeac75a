#!/usr/bin/env python3
"""How many real null bugs `--crash` places and patches, given only the faulty frame and no message.

CASES holds a folder `null-*` for each bug, with the sources at the fix's parent under `before/`,
the real fix as `fix.diff`, and `row.json`: its `repository`, `file`, faulty `line`, and the `first`
and `last` lines of the method. A bug is placed if the finding names a null on that line.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path
from typing import Any

NOT_CODE = re.compile(
    r'//[^\n]*|/\*.*?\*/|@"(?:[^"]|"")*"|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.DOTALL
)
SCOPES = re.compile(
    r"(?<![.\w])(?:package|namespace|class|struct|interface|enum|record)\s+(?!where\b)([\w.]+)|[{};]"
)


def frame(path: Path, line: int, first: int) -> str:
    """The frame that the runtime would print for `line`."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), text).split("\n")
    scopes: list[str] = []
    pending = ""
    for match in SCOPES.finditer("\n".join(lines[: first - 1])):
        if match[1]:
            pending = match[1]
        elif match[0] == "}":
            scopes.pop()
        elif match[0] == "{" or (pending and not scopes):
            scopes.append(pending)
            pending = ""
    names = [name for name in scopes if name]
    header = re.sub(
        r"@\w+(\([^)]*\))?|^\s*\[.*\]\s*$",
        "",
        "\n".join(lines[first - 1 : line]),
        flags=re.MULTILINE,
    )
    declared = re.search(
        r"(?<!\w)(?!(?:static|async|public|private|internal)\b)(\w+)\s*(?:<[\w, ]*>)?\s*(\(|\{|=>)",
        header,
    )
    method, is_call = (declared[1], declared[2] == "(") if declared else ("", True)
    if method in ("get", "set"):
        method = re.findall(r"(\w+)\s*\{", "\n".join(lines[: first - 1]))[-1]
    if path.suffix == ".java":
        method = "<init>" if method == names[-1] else method
        owner = f"{names[0]}.{'$'.join(names[1:])}"
        return f"java.lang.NullPointerException\n\tat {owner}.{method}({path.name}:{line})\n"
    method = ".ctor" if method == names[-1] else method if is_call else f"get_{method}"
    place = f"/build/{path.name}:line {line}"
    return f"System.NullReferenceException\n   at {'.'.join(names)}.{method}() in {place}\n"


def repair(tool: str, case: Path, trace: str) -> dict[str, Any]:
    command = [tool, "fix", "--crash", "-", "--validate", "analysis", "--format", "json", "."]
    run = subprocess.run(
        command, cwd=case / "before", input=trace, capture_output=True, text=True, check=False
    )
    findings = json.loads(run.stdout)["findings"] if run.stdout else []
    found: dict[str, Any] = findings[0] if findings else {"message": run.stderr.strip()}
    return found


def write_beside(target: Path, case: Path, row: dict[str, str], finding: dict[str, Any]) -> None:
    """The method, the patch and the real fix, for someone to judge."""
    lines = (case / "before" / row["file"]).read_text(errors="replace").split("\n")
    first, last = int(row["first"]), int(row["last"])
    method = "\n".join(f"{number:5} {lines[number - 1]}" for number in range(first, last + 1))
    fix = finding.get("fix")
    patch = f"{fix['title']}\n{fix['diff']}" if fix else f"No patch: {finding.get('declined')}"
    parts = {
        f"{row['repository']} {row['file']}:{row['line']}": method,
        "finding": finding["message"],
        "patch": patch,
        "real fix": (case / "fix.diff").read_text(errors="replace"),
    }
    target.write_text("".join(f"=== {title}\n{text}\n\n" for title, text in parts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--tool", required=True, type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--only", default="", help="a pattern for the name or repository of a case")
    parser.add_argument("--skip", default="$^", help="the same, for cases to leave out")
    parser.add_argument("--keep", type=Path, help="write each patch here, beside the real fix")
    args = parser.parse_args()
    total = placed = patched = 0
    for case in sorted(args.cases.glob("null-*")):
        row = json.loads((case / "row.json").read_text())
        name, line = f"{case.name} {row['repository']}", int(row["line"])
        if not re.search(args.only, name) or re.search(args.skip, name):
            continue
        finding = repair(
            args.tool, case, frame(case / "before" / row["file"], line, int(row["first"]))
        )
        is_placed = finding.get("line") == line and "` was " in finding["message"]
        is_patched = is_placed and bool(finding["fix"])
        total, placed, patched = total + 1, placed + is_placed, patched + is_patched
        print(
            name, "patched" if is_patched else "placed" if is_placed else "not placed", flush=True
        )
        if args.keep:
            args.keep.mkdir(parents=True, exist_ok=True)
            write_beside(args.keep / f"{case.name}.txt", case, row, finding)
    print(f"{placed} of {total} placed, {patched} patched")


if __name__ == "__main__":
    main()
