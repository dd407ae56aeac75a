#!/usr/bin/env python3
"""Times restitch on inputs of awkward shapes, and on ten times as much of each.

    benchmarks/scaling.py target/release/restitch [--size N] [WORDS]

It prints the CPU time of both runs and their ratio, and exits with 1 if a ratio is over 12.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import run

LIMIT = 12
Files = dict[str, str]
JAVA = "import java.io.*;\nimport java.util.*;\npublic class A {{\n{}}}\n"


def fault(number: int) -> str:
    return f"String s{number} = names.get(key + {number}); size += s{number}.length();"


def leak(number: int) -> str:
    return f'size += new FileInputStream("é{number}").read();'


def method(name: str, body: str) -> str:
    return (
        f"public int {name}(Map<String, String> names, String key) throws IOException "
        f"{{ int size = 0; {body} return size; }}"
    )


def one_file(count: int) -> Files:
    methods = (method(f"m{n}", leak(n) if n % 2 else fault(n)) + "\n" for n in range(count))
    return {"A.java": JAVA.format("".join(methods))}


def one_method(count: int) -> Files:
    cases = "".join(f"case {n}: {fault(n)} break;\n" for n in range(count))
    return {"A.java": JAVA.format(method("m", f"switch (key.length()) {{\n{cases}}}"))}


def slow_lines(count: int) -> Files:
    loop = 'for (String one : names.keySet()) {{ String t{0} = ""; t{0} += one; all += one; }}\n'
    body = 'String all = "";\n' + "".join(loop.format(n) for n in range(count))
    return {"A.java": JAVA.format(method("m", body))}


def slow_methods(count: int) -> Files:
    body = 'String all = ""; for (String one : names.keySet()) { all += one; } size = all.length();'
    return {"A.java": JAVA.format("".join(method(f"m{n}", body) + "\n" for n in range(count)))}


def one_line(count: int) -> Files:
    return {"A.java": one_file(count)["A.java"].replace("\n", " ")}


def comments(count: int) -> Files:
    methods = (f"// restitch-ignore leak\n{method(f'm{n}', leak(n))}\n" for n in range(count))
    return {"A.java": JAVA.format("".join(methods))}


def marks(count: int) -> Files:
    marked = comments(count)["A.java"]
    return {"A.java": marked.replace("// restitch-ignore leak", '@SuppressWarnings("resource")')}


def csharp_method(name: str, parameters: str = "") -> str:
    return f'public int {name}({parameters}) {{ return File.OpenRead("a").ReadByte(); }}\n'


def pragmas(count: int) -> Files:
    around = "#pragma warning disable CA2000\n{}#pragma warning restore CA2000\n"
    methods = "".join(around.format(csharp_method(f"M{n}")) for n in range(count))
    return {"A.cs": f"using System.IO;\npublic class A {{\n{methods}}}\n"}


def partial_classes(count: int) -> Files:
    part = "using System.IO;\npublic partial class A {{\nint _f{};\n{}}}\n"
    return {f"A{n}.cs": part.format(n, csharp_method(f"M{n}")) for n in range(count)}


def overloads(count: int) -> Files:
    one = "public class T{0} {{}}\npublic int C{0}(T{0} t) => M(t);\n"
    methods = "".join(one.format(n) + csharp_method("M", f"T{n} t") for n in range(count))
    return {"A.cs": f"using System.IO;\npublic class A {{\n{methods}}}\n"}


def with_report(make: Callable[[int], Files], exact: bool) -> Callable[[int], Files]:
    """Adds a SARIF log with a result at each `.length()` of a variable."""

    def files(count: int) -> Files:
        sources, results = make(count), []
        for number, line in enumerate(sources["A.java"].splitlines(), 1):
            start = 0
            while (start := line.find("size += s", start) + 1) > 0:
                first, end = start + len("size += "), line.index(".", start) + 1
                columns = {"startColumn": first, "endColumn": end} if exact else {}
                region = {"startLine": number, **columns}
                place = {"artifactLocation": {"uri": "A.java"}, "region": region}
                results.append({"ruleId": "CS8602", "locations": [{"physicalLocation": place}]})
        log = {"version": "2.1.0", "runs": [{"results": results}]}
        return {**sources, "log.sarif": json.dumps(log)}

    return files


CHECK = ["check", "--format=json"]
FIX = ["fix", "--validate=analysis", "--accept=review"]
REPORT = [*CHECK, "--report=log.sarif"]
SHAPES: dict[str, tuple[Callable[[int], Files], list[str]]] = {
    "findings in one file": (one_file, CHECK),
    "findings in one file, as text": (one_file, ["check"]),
    "findings in one file, as SARIF": (one_file, ["check", "--format=sarif"]),
    "findings in one method": (one_method, CHECK),
    "findings in one method, as text": (one_method, ["check"]),
    "slow lines in one method": (slow_lines, CHECK),
    "one long line": (one_line, CHECK),
    "one long line, as text": (one_line, ["check"]),
    "one long line, as HTML": (one_line, ["check", "--format=html"]),
    "suppressing comments": (comments, CHECK),
    "suppressing annotations": (marks, CHECK),
    "suppressing pragmas": (pragmas, CHECK),
    "partial classes": (partial_classes, CHECK),
    "overloads": (overloads, CHECK),
    "SARIF results in one file": (with_report(one_file, exact=True), REPORT),
    "SARIF results in one method": (with_report(one_method, exact=False), REPORT),
    "SARIF results on one line": (with_report(one_line, exact=True), REPORT),
    "patches in one file": (one_file, FIX),
    "patches in one file, as JSON": (one_file, [*FIX, "--format=json"]),
    "patches in one C# file": (overloads, FIX),
    "patches for speed in one file": (slow_methods, FIX),
}


def seconds(tool: Path, files: Files, arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return run([str(tool), *arguments], Path(folder), cores=1).cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the restitch binary")
    parser.add_argument("words", nargs="?", default="", help="only shapes whose name holds this")
    parser.add_argument("--size", type=int, default=1000, help="of the smaller input")
    args = parser.parse_args()
    worst = 0.0
    for name, (make, arguments) in SHAPES.items():
        if args.words in name:
            sizes = (args.size, 10 * args.size)
            small, large = (seconds(args.tool.resolve(), make(size), arguments) for size in sizes)
            print(f"{name:32} {small:7.2f} s {large:7.2f} s {large / small:6.1f}", flush=True)
            worst = max(worst, large / small)
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
