"""The size of the prompts for InferredBugs' reports, counted by a real tokenizer.

Usage: prompt_size.py RESTITCH INFERREDBUGS --ids FILE [--kb FILE] [--tokenizer HUB_NAME]

FILE lists the records to use, one `LANGUAGE/PROJECT/NUMBER` a line. Needs tokenizers 0.23.
"""

import argparse
import importlib
import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path, PurePosixPath


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("restitch", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ids", type=Path, required=True)
    parser.add_argument("--kb", type=Path)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    tokenizer = importlib.import_module("tokenizers").Tokenizer.from_pretrained(args.tokenizer)
    command = [str(args.restitch.resolve()), "prompt", "--report", "bug.json", "--format", "json"]
    command += ["--kb", str(args.kb.resolve())] if args.kb else []

    ids = args.ids.read_text().split()
    sizes, estimates, hinted = [], [], 0
    for record in ids:
        if found := prompt(command, args.data / record):
            text, estimate = found
            sizes.append(len(tokenizer.encode(text).ids))
            estimates.append(estimate / sizes[-1])
            hinted += "Structurally similar fix" in text
    print(f"{len(sizes)} prompts for {len(ids)} reports, {hinted} with a hint")
    ninetieth = statistics.quantiles(sizes, n=10)[-1]
    print(f"tokens: median {statistics.median(sizes):.0f}, 90th percentile {ninetieth:.0f}")
    print(f"restitch's estimate over the count: median {statistics.median(estimates):.2f}")


def prompt(command: list[str], record: Path) -> tuple[str, int] | None:
    """The first prompt for a record, and restitch's estimate of its size."""
    report = json.loads((record / "bug.json").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as folder:
        name = PurePosixPath(report["file"].replace("\\", "/")).name
        shutil.copy(record / "file_before.txt", Path(folder, name))
        shutil.copy(record / "bug.json", folder)
        run = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    prompts = json.loads(run.stdout)["prompts"] if run.returncode == 0 else []
    if not prompts:
        return None
    return "\n".join(message["content"] for message in prompts[0]["messages"]), prompts[0]["tokens"]


if __name__ == "__main__":
    main()
