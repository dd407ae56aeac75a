"""The parts of a Markdown page that can go stale: its blocks of commands and its links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

FENCE = re.compile(r"^( *)(`{3,})([^\n`]*)\n(.*?)^ *\2 *$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\[((?:`[^`]*`|[^\[\]`])*)\]\(([^)\s]+)\)")
SHELLS = ("sh", "bash", "shell")
# A block of plain text that starts so is a command too, whatever its fence says.
COMMAND = re.compile(r"([A-Z_]+=\S* +)*((restitch|cargo|python3|git) |(scripts|benchmarks)/)")


@dataclass(frozen=True)
class Block:
    line: int
    commands: str
    # What a transcript, whose commands start with `$ `, shows them to print.
    output: str = ""


class Page:
    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self.path = root / name
        self.text = self.path.read_text(encoding="utf-8")
        self.prose = FENCE.sub("", self.text)

    def blocks(self) -> Iterator[Block]:
        for fence in FENCE.finditer(self.text):
            line = self.text.count("\n", 0, fence.start()) + 1
            lines = [it.removeprefix(fence[1]) + "\n" for it in fence[4].splitlines()]
            body, language = "".join(lines), fence[3].strip().split(" ")[0]
            if body.startswith("$ "):
                commands = "".join(it[2:] for it in lines if it.startswith("$ "))
                yield Block(line, commands, "".join(it for it in lines if not it.startswith("$ ")))
            elif language in SHELLS or (language in ("", "text") and COMMAND.match(body)):
                yield Block(line, body)

    def mentioned_commands(self) -> list[str]:
        """The code spans of the prose that start with the program's name."""
        spans = re.findall(r"`([^`]+)`", self.prose)
        return [" ".join(it.split()) for it in spans if re.match(r"restitch\s", it)]

    def anchors(self) -> set[str]:
        titles = re.findall(r"^#+ (.*)$", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", it.strip().lower()).replace(" ", "-") for it in titles}

    def broken_links(self) -> Iterator[str]:
        for text, target in LINK.findall(self.prose):
            if not re.match(r"[a-z]+:", target) and (fault := self.fault_of_link(text, target)):
                yield f"the link to {target}: {fault}"

    def fault_of_link(self, text: str, target: str) -> str | None:
        file, _, anchor = unquote(target).partition("#")
        path = self.path.parent / file if file else self.path
        if not path.exists():
            return "there is no such file"
        if anchor and path.suffix == ".md" and anchor not in Page(path.parent, path.name).anchors():
            return "there is no such heading"
        item = re.fullmatch(r"`(\w+)`", text)
        if item and path.suffix in (".rs", ".py"):
            declaration = rf"\b(fn|struct|enum|trait|const|def|class) {item[1]}\b"
            if not re.search(declaration, path.read_text(encoding="utf-8")):
                return f"it does not declare `{item[1]}`"
        return None
