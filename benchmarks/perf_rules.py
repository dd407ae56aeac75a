"""Times the `before` and `after` example of each performance rule's page.

Usage: python3 benchmarks/perf_rules.py [java] [csharp] [--rule ID]

The examples of one language are compiled into one program, with no packages. An example is a
class `Example` whose one method takes parameters named after the harness's inputs. The program
checks that both forms give the same result, then runs them in turns and reads the thread's own CPU
time and allocation, so other work on the machine disturbs it little. It fails if a rewrite saves
neither time nor allocation.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
RULES = HERE.parent / "crates/restitch-rules/src/perf"
HARNESS = HERE / "perf_rules"
MIN_GAIN = 1.1


@dataclass(frozen=True)
class Example:
    rule: str
    before: str
    after: str

    @property
    def name(self) -> str:
        return self.rule.replace("-", "_")

    def call(self, form: str) -> str:
        found = re.search(r"^    static .* (\w+)\((.*)\)", self.before, re.MULTILINE)
        if found is None:
            sys.exit(f"{self.rule}: its example has no static method")
        inputs = ", ".join(re.findall(r"(\w+)(?:,(?![^<]*>)|$)", found[2]))
        return f"{self.name}.{form}.Example.{found[1]}({inputs})"

    def forms(self) -> list[tuple[str, str]]:
        """Each form's name, and its code with the method made public."""
        return [
            (form, re.sub(r"^( *)(class|static) ", r"\1public \2 ", code, flags=re.MULTILINE))
            for form, code in (("before", self.before), ("after", self.after))
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", default=["java", "csharp"])
    parser.add_argument("--rule", help="time this rule alone")
    args = parser.parse_args()
    gains = []
    for language in args.languages:
        chosen = [it for it in examples(language) if args.rule in (None, it.rule)]
        with tempfile.TemporaryDirectory() as folder:
            output = {"java": run_java, "csharp": run_csharp}[language](Path(folder), chosen)
        runtime, *rows = output.splitlines()
        print(f"\n| {runtime} | Times as fast | Quartiles | Bytes before | Bytes after |")
        print("|---|--:|--:|--:|--:|")
        gains += [report(row) for row in rows]
    return 0 if gains and all(gains) else 1


def examples(language: str) -> list[Example]:
    pair = re.compile(rf"```{language} before\n(.*?)```\s*```{language} after\n(.*?)```", re.DOTALL)
    return [
        Example(page.parent.name.replace("_", "-"), found[1].replace(" // hot", ""), found[2])
        for page in sorted(RULES.glob("*/page.md"))
        if (found := pair.search(page.read_text(encoding="utf-8")))
    ]


def run_java(folder: Path, chosen: list[Example]) -> str:
    for example in chosen:
        for form, code in example.forms():
            package = folder / example.name / form
            package.mkdir(parents=True)
            (package / "Example.java").write_text(f"package {example.name}.{form};\n{code}")
    write_harness(folder / "Harness.java", chosen, "->")
    run(folder, "javac", "-d", "classes", *map(str, folder.rglob("*.java")))
    # -Xbatch waits for the compiler, which a busy machine would leave behind the warm-up.
    return run(folder, "java", "-XX:+UseSerialGC", "-Xbatch", "-cp", "classes", "Harness")


def run_csharp(folder: Path, chosen: list[Example]) -> str:
    for example in chosen:
        for form, code in example.forms():
            source = f"namespace {example.name}.{form};\n{code}"
            (folder / f"{example.name}.{form}.cs").write_text(source)
    write_harness(folder / "Harness.cs", chosen, "=>")
    (folder / "Harness.csproj").write_text((HARNESS / "Harness.csproj").read_text())
    (folder / "nuget.config").write_text(
        "<configuration><packageSources><clear /></packageSources></configuration>"
    )
    run(folder, "dotnet", "build", "-c", "Release", "-o", "out", "--disable-build-servers")
    # Hot methods are optimised without the usual delay, so that a short warm-up is enough.
    return run(folder, "env", "DOTNET_TC_CallCountingDelayMs=0", "dotnet", "out/Harness.dll")


def write_harness(path: Path, chosen: list[Example], arrow: str) -> None:
    compare = "compare" if path.suffix == ".java" else "Compare"
    calls = "".join(
        f'{compare}("{it.rule}", () {arrow} {it.call("before")}, () {arrow} {it.call("after")});'
        for it in chosen
    )
    path.write_text((HARNESS / path.name).read_text().replace("// The examples go here.", calls))


def run(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def report(row: str) -> bool:
    """Prints a rule's line of the table, and tells whether it shows a gain."""
    rule, before, after, *ratios = row.split()
    low, median, high = statistics.quantiles(map(float, ratios))
    saves_memory = median >= 1 and int(before) > int(after) * MIN_GAIN
    is_gain = (median >= MIN_GAIN and low > 1) or saves_memory
    label = f"`{rule}`" if is_gain else f"`{rule}` (no gain)"
    print(
        f"| {label} | {median:.1f} | {low:.1f} to {high:.1f} | {int(before):,} | {int(after):,} |"
    )
    return is_gain


if __name__ == "__main__":
    sys.exit(main())
