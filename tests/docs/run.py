"""Runs the commands in the Markdown pages, and checks their links. See tests/README.md."""

import argparse
import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import mock_model
from page import Page

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
SKIPPED = 77
TIME_LIMIT = 1200
# The settings and keys of the machine that runs the tests must not reach a page's commands.
FOREIGN_VARIABLES = (
    *("ANTHROPIC_", "OPENAI_", "AZURE_", "OLLAMA_", "RESTITCH_"),
    *("GITHUB_", "GH_", "GITLAB_", "CI_", "TF_BUILD", "SYSTEM_", "GIT_"),
)


@dataclass(frozen=True)
class Bench:
    """What all pages share."""

    build: Path
    model_url: str
    install_flags: str


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", help="from the top of the checkout; the default is all")
    parser.add_argument("--build", type=Path, help="cargo's output folder; else it is built now")
    parser.add_argument("--links-only", action="store_true", help="run no command")
    parser.add_argument("--install", default="", metavar="FLAGS", help="really `cargo install`")
    args = parser.parse_args()

    pages = [Page(CHECKOUT, name) for name in args.pages or all_pages()]
    faults = [f"{page.name}: {fault}" for page in pages for fault in page.broken_links()]
    faults += scripts_without_a_page()
    if not args.links_only:
        bench = Bench((args.build or build()).resolve(), mock_model.start(), args.install)
        faults += [fault for page in pages for fault in refused_mentions(page, bench)]
        faults += [] if args.pages else undocumented_flags(pages, bench, [])
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(run, page, bench) for page in pages if any(page.blocks())]
        faults += [fault for one in runs if (fault := one.result())]
    for fault in faults:
        print(f"\nFAILED {fault}")
    print(f"{len(pages)} pages, {len(faults)} failures")
    return 1 if faults else 0


def all_pages() -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0")
    return sorted(name for name in names if (CHECKOUT / name).is_file())


def build() -> Path:
    command = ["cargo", "build", "--locked", "--workspace", "--bins", "--examples", "--tests"]
    subprocess.run(command, cwd=CHECKOUT, check=True)
    return CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"


def scripts_without_a_page() -> list[str]:
    """Such a script would never run, and its checks would seem to pass."""
    scripts = (HERE / "pages").rglob("*.sh")
    names = [it.relative_to(HERE / "pages").with_suffix(".md").as_posix() for it in scripts]
    return [
        f"{name}: it has a script under tests/docs/pages, but no commands"
        for name in names
        if not ((CHECKOUT / name).exists() and any(Page(CHECKOUT, name).blocks()))
    ]


def refused_mentions(page: Page, bench: Bench) -> list[str]:
    """Commands in running text are not whole, so only their words and flags are checked."""
    faults = []
    for mention in page.mentioned_commands():
        words = shlex.split(mention.split("|")[0])[1:]
        call = [str(bench.build / "restitch"), *words, "--help"]
        errors = subprocess.run(call, capture_output=True, text=True, check=False).stderr
        if "unexpected argument" in errors or "unrecognized subcommand" in errors:
            faults.append(f"{page.name}: `{mention}`: {errors.splitlines()[0]}")
    return faults


def undocumented_flags(pages: list[Page], bench: Bench, command: list[str]) -> list[str]:
    """Those of `command`, and of the commands under it, that no page names."""
    usage = subprocess.check_output([bench.build / "restitch", *command, "-h"], text=True)
    flags = set(re.findall(r"^ {2}(?:-\w,| {3}) (--[\w-]+)", usage, re.MULTILINE))
    named = {flag for page in pages for flag in re.findall(r"--[\w-]+", page.text)}
    missing = sorted(flags - named - {"--help"})
    faults = [f"no page names `{' '.join(['restitch', *command, flag])}`" for flag in missing]
    listing = usage.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^ {2}(\w+)", listing, re.MULTILINE):
        faults += [] if name == "help" else undocumented_flags(pages, bench, [*command, name])
    return faults


def run(page: Page, bench: Bench) -> str | None:
    """Runs the page's script in a scratch folder, and returns what went wrong."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="restitch-docs") as folder:
        scratch = Path(folder).resolve()
        for part in ("blocks", "tmp"):
            (scratch / part).mkdir()
        for block in page.blocks():
            (scratch / f"blocks/{block.line:05}.sh").write_text(block.commands, encoding="utf-8")
            (scratch / f"blocks/{block.line:05}.out").write_text(block.output, encoding="utf-8")
        status = run_script(page, bench, scratch)
        log = (scratch / "log").read_text(encoding="utf-8", errors="replace").splitlines()
        unrun = sorted(int(it.stem) for it in (scratch / "blocks").glob("*.sh"))
    if status == SKIPPED and not os.environ.get("CI"):
        record_skip(f"{page.name}: {log[-1]}")
        return None
    if status != 0:
        return "\n    ".join([f"{page.name}:", *log[-40:]])
    if unrun:
        return f"{page.name}:{unrun[0]}: its script under tests/docs/pages does not run this block"
    print(f"ok {page.name} ({time.monotonic() - started:.0f} s)", flush=True)
    return None


def run_script(page: Page, bench: Bench, scratch: Path) -> int | None:
    """The exit status, or None after the time limit."""
    script = (HERE / "pages" / page.name).with_suffix(".sh")
    steps = f". {shlex.quote(str(script))}" if script.exists() else "in_project; blocks"
    with (scratch / "log").open("w") as log:
        shell = subprocess.Popen(
            ["bash", "-c", f'. "$CHECKOUT/tests/docs/helpers.sh"; {steps}'],
            cwd=scratch,
            env=environment(page, bench, scratch),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            return shell.wait(TIME_LIMIT)
        except subprocess.TimeoutExpired:
            print(f"stopped after {TIME_LIMIT} seconds", file=log)
            return None
        finally:
            # The script's own mocks and build servers.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def environment(page: Page, bench: Bench, scratch: Path) -> dict[str, str]:
    kept = {key: it for key, it in os.environ.items() if not key.startswith(FOREIGN_VARIABLES)}
    servers = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT", "OLLAMA_HOST")
    return {
        **kept,
        **dict.fromkeys(("MOCK_MODEL", *servers), bench.model_url),
        **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "key-for-the-mock"),
        "MOCK_ANSWER": mock_model.ANSWER,
        "CHECKOUT": str(CHECKOUT),
        "BUILD": str(bench.build),
        "INSTALL_FLAGS": bench.install_flags,
        "PAGE": str(page.path),
        "SCRATCH": str(scratch),
        "PATH": f"{bench.build}{os.pathsep}{os.environ['PATH']}",
        "TMPDIR": str(scratch / "tmp"),
        "XDG_DATA_HOME": str(scratch / "data"),
        "RESTITCH_CACHE": str(scratch / "cache"),
        "GIT_CONFIG_GLOBAL": str(HERE / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ALLOW_PROTOCOL": "file",
        "MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }


def record_skip(line: str) -> None:
    if log := os.environ.get("RESTITCH_SKIPPED_TESTS"):
        with open(log, "a", encoding="utf-8") as file:
            print(line, file=file)
    else:
        print(f"skipped {line}")


if __name__ == "__main__":
    sys.exit(main())
