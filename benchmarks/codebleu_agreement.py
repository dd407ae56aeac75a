#!/usr/bin/env python3
"""Compare the CodeBLEU of `restitch eval` with that of the `codebleu` package.

RESULTS is the output of `restitch eval --format json --details`. The package needs grammars of its
own age: pip install codebleu==0.7.0 tree-sitter-java==0.21.0 tree-sitter-c-sharp==0.21.3
"""

from __future__ import annotations

import argparse
import importlib
import json
import logging
from pathlib import Path
from typing import Any

WEIGHTS = (0.1, 0.1, 0.4, 0.4)
LANGUAGES = {"java": "java", "csharp": "c_sharp"}


def package_score(pairs: list[tuple[str, str]], language: str) -> float:
    """For pairs of a candidate and its reference, from 0 to 100."""
    calculate = importlib.import_module("codebleu").calc_codebleu
    candidates, references = zip(*pairs, strict=True)
    return 100 * float(calculate(references, candidates, LANGUAGES[language], WEIGHTS)["codebleu"])


def compare(line: dict[str, Any], rows: list[dict[str, Any]]) -> str:
    language = line["language"]
    pairs, gaps = [], []
    for row in rows:
        if (row["language"], row["kind"]) == (language, line["kind"]):
            outcome = next(it for it in row["systems"] if it["system"] == line["system"])
            pairs.append((outcome["first"] or row["before"], row["after"]))
            ours = 100 * outcome["codebleu"]["total"]
            gaps.append(abs(ours - package_score(pairs[-1:], language)))
    return (
        f"{line['kind']} {language} {line['system']}: {100 * line['codebleu']['total']:.1f}, "
        f"the package {package_score(pairs, language):.1f}; "
        f"{sum(gap <= 1 for gap in gaps)} of {len(gaps)} rows within a point"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    results = json.loads(parser.parse_args().results.read_text(encoding="utf-8"))
    if not results["rows"]:
        parser.error("the results hold no rows; run `restitch eval` with --details")
    # The package warns of every method without data flow.
    logging.disable(logging.WARNING)
    for line in results["results"]:
        if line["language"] is not None:
            print(compare(line, results["rows"]))


if __name__ == "__main__":
    main()
