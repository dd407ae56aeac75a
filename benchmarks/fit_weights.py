#!/usr/bin/env python3
"""Fit the ranking's weights to labelled findings and to bugs that were later fixed.

docs/ranking.md says what REPORTS must hold.
The figures that it prints are those of weights fitted without the repository in question.
"""

from __future__ import annotations

import argparse
import csv
import json
import math
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TABLES = HERE.parent / "crates/restitch-analysis/src/ranking"
KINDS = ("null", "leak", "race")
BANDS = ((0.05, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1.01))
FOLDS, STEPS = 5, 600
# How far, in log-odds, a judged weight is expected to be off.
SPREAD = 0.5
MARGIN, FIRMNESS = 0.2, 100.0
PRIOR = ""

Finding = dict[str, Any]
Signs = tuple[str, ...]
Weights = dict[str, float]


@dataclass(frozen=True)
class Labelled:
    repository: str
    signs: Signs
    is_real: bool


@dataclass(frozen=True)
class Fixed:
    """The candidates that a real fix ended, and the others in that file."""

    repository: str
    ended: list[Signs]
    others: list[Signs]


def signs(finding: Finding) -> Signs:
    return (PRIOR, *finding["signs"])


def read_labelled(reports: Path, kind: str) -> list[Labelled]:
    verdicts: dict[str, dict[tuple[str, int], str]] = defaultdict(dict)
    with (HERE / "labels.tsv").open(newline="", encoding="utf-8") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if row["kind"] == kind:
                verdicts[row["repository"]][row["file"], int(row["line"])] = row["verdict"]
    labelled = []
    for repository, places in verdicts.items():
        report = reports / f"{repository.replace('/', '+')}.json"
        # The likeliest on a line comes first, and is the one that was read.
        for finding in json.loads(report.read_bytes())["findings"]:
            place = finding["file"], finding["line"]
            if finding["kind"] == kind and place in places:
                labelled.append(Labelled(repository, signs(finding), places.pop(place) == "real"))
    return labelled


def read_fixed(reports: Path, kind: str) -> list[Fixed]:
    kept = (json.loads(path.read_bytes()) for path in sorted(reports.glob(f"{kind}-*.json")))
    return [
        Fixed(
            bug["row"]["repository"],
            [signs(finding) for finding in bug["ended"]],
            [signs(finding) for finding in bug["all"] if finding not in bug["ended"]],
        )
        for bug in kept
    ]


def read_cases(reports: Path, kind: str) -> list[tuple[Signs, bool]]:
    """The signs of each candidate that must stay shown, or must stay hidden."""
    lines = (reports / "cases.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    cases = {((PRIOR, *row[2].split()), row[1] == "true") for row in rows if row[0] == kind}
    for path in reports.glob("shown-*.json"):
        findings = json.loads(path.read_bytes())["findings"]
        cases |= {
            (signs(it), True) for it in findings if it["kind"] == kind and it["confidence"] >= 0.5
        }
    # A certain null is shown whatever its weights.
    return sorted((of, is_shown) for of, is_shown in cases if not (is_shown and "certain" in of))


def odds(weights: Weights, of: Signs) -> float:
    return math.exp(sum(weights[sign] for sign in of))


def confidence(weights: Weights, of: Signs) -> float:
    return round(1 - 1 / (1 + odds(weights, of)), 2)


def fit(
    judged: Weights, labelled: list[Labelled], fixed: list[Fixed], cases: list[tuple[Signs, bool]]
) -> Weights:
    """Logistic regression with a Gaussian prior round the judged weights.

    Fixed bugs were chosen by their outcome, so they cannot say how many findings are real. They
    enter as matched cases and controls: which of a file's candidates was the one to be fixed.
    The rule cases are constraints: they pull only while they are on the wrong side of a half.
    """
    weights, squares = dict(judged), dict.fromkeys(judged, 1e-9)
    for _ in range(STEPS):
        residuals = [
            (it.signs, it.is_real - 1 + 1 / (1 + odds(weights, it.signs))) for it in labelled
        ]
        for bug in (bug for bug in fixed if bug.ended):
            for group, direction in ((bug.ended, 1), (bug.ended + bug.others, -1)):
                each = [odds(weights, of) for of in group]
                scale = direction / sum(each)
                residuals += [(of, share * scale) for of, share in zip(group, each, strict=True)]
        for of, is_shown in cases:
            side = 1 if is_shown else -1
            if (short := MARGIN - side * math.log(odds(weights, of))) > 0:
                residuals.append((of, side * FIRMNESS * short))
        slope = {sign: (judged[sign] - weights[sign]) / SPREAD**2 for sign in judged}
        for of, residual in residuals:
            for sign in of:
                slope[sign] += residual
        for sign, step in slope.items():
            squares[sign] += step**2
            weights[sign] += 0.3 * step / math.sqrt(squares[sign])
    return weights


def print_figures(
    by_repository: dict[str, Weights], labelled: list[Labelled], fixed: list[Fixed]
) -> None:
    scored = [(confidence(by_repository[it.repository], it.signs), it.is_real) for it in labelled]
    for low, high in BANDS:
        if band := [(score, is_real) for score, is_real in scored if low <= score < high]:
            mean, real = (sum(column) / len(band) for column in zip(*band, strict=True))
            print(f"  from {low:.2f}: {len(band)} labelled, mean {mean:.2f}, real {real:.2f}")
    best = [
        max((confidence(by_repository[bug.repository], of) for of in bug.ended), default=0)
        for bug in fixed
    ]
    shown, leads = (sum(score >= least for score in best) for least in (0.5, 0.05))
    print(f"  of {len(fixed)} fixed bugs, {shown} are shown and {leads} are at least leads")


def corrections(kind: str, reports: Path) -> str:
    table = tomllib.loads((TABLES / f"{kind}.toml").read_text(encoding="utf-8"))
    judged: Weights = {PRIOR: table["prior"], **table["signs"]}
    labelled, fixed = read_labelled(reports, kind), read_fixed(reports, kind)
    cases = read_cases(reports, kind)
    repositories = sorted({it.repository for it in labelled} | {bug.repository for bug in fixed})
    print(f"{kind}, as judged")
    print_figures(dict.fromkeys(repositories, judged), labelled, fixed)
    held_out: dict[str, Weights] = {}
    for aside in (repositories[fold::FOLDS] for fold in range(FOLDS)):
        rest = [it for it in labelled if it.repository not in aside]
        weights = fit(judged, rest, [bug for bug in fixed if bug.repository not in aside], cases)
        held_out |= dict.fromkeys(aside, weights)
    print(f"{kind}, fitted")
    print_figures(held_out, labelled, fixed)
    weights = fit(judged, labelled, fixed, cases)
    broken = [of for of, is_shown in cases if (confidence(weights, of) >= 0.5) != is_shown]
    print(f"  {len(broken)} of {len(cases)} cases change sides", *broken, sep="\n  ")
    added = {sign: round(weights[sign] - judged[sign], 2) + 0.0 for sign in sorted(judged)}
    lines = [f"[{kind}]", f"prior = {added.pop(PRIOR)}", "", f"[{kind}.signs]"]
    return "\n".join(lines + [f"{sign} = {value}" for sign, value in added.items() if value])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path)
    parser.add_argument("--write", action="store_true", help="replace fitted.toml")
    args = parser.parse_args()
    tables = [corrections(kind, args.reports) for kind in KINDS]
    if args.write:
        heading = (
            "# Written by benchmarks/fit_weights.py. Each number is added to its judged weight."
        )
        (TABLES / "fitted.toml").write_text(
            "\n\n".join([heading, *tables]) + "\n", encoding="utf-8"
        )


if __name__ == "__main__":
    main()
