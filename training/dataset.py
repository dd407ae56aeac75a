"""The JSON Lines that `restitch kb dataset` writes."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

FORMAT = 1


class UsageError(Exception):
    """Something that the user can put right."""


@dataclass(frozen=True)
class Example:
    origin: str
    project: str
    language: str
    kind: str
    key: str
    remedy: str | None = None
    gained: list[str] | None = None
    nearest: str | None = None
    messages: list[dict[str, str]] | None = None
    prompt: str | None = None
    answer: str | None = None


def read(path: Path) -> list[Example]:
    try:
        # Not splitlines(): JSON leaves U+2028 and its like unescaped within a string.
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    return [parse(line, f"{path}:{at}") for at, line in enumerate(lines, 1) if line.strip()]


def parse(line: str, place: str) -> Example:
    try:
        row = json.loads(line)
        if row["format"] != FORMAT:
            raise UsageError(f"{place} has format {row['format']}, and this script reads {FORMAT}")
        return Example(**{it.name: row[it.name] for it in fields(Example) if it.name in row})
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{place} is no line of `restitch kb dataset`: {error}") from error


def run(main: Callable[[], None]) -> None:
    """Ends as restitch does when a run fails: with one message and status 2."""
    try:
        main()
    except (UsageError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
