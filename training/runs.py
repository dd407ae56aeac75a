"""What both trainers share: their flags, and a run that can be killed and taken up again."""

import argparse
import hashlib
import json
import math
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import Trainer, TrainingArguments

from dataset import UsageError

FORMAT = 1


def parser(about: str | None, model: str, epochs: int, batch: int) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=about)
    flags.add_argument("train", type=Path, help="the output of `restitch kb dataset`")
    add = flags.add_argument
    add("--out", type=Path, required=True, help="a new folder, or that of a run to take up again")
    add("--model", default=model, help="a hub name or a folder [%(default)s]")
    add("--epochs", type=count, default=epochs, help="[%(default)s]")
    add("--batch", type=count, default=batch, help="examples on each device [%(default)s]")
    add("--save-every", type=count, metavar="STEPS", help="[each epoch]")
    add("--seed", type=int, default=0, help="[%(default)s]")
    return flags


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give a number from 1")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("give a number above 0")
    return float(text)


def arguments(args: argparse.Namespace, **more: Any) -> Any:
    interval = {"save_strategy": "steps", "save_steps": args.save_every}
    return TrainingArguments(
        output_dir=str(args.out / "checkpoints"),
        num_train_epochs=args.epochs,
        per_device_train_batch_size=args.batch,
        per_device_eval_batch_size=args.batch,
        learning_rate=args.learning_rate,
        warmup_steps=0.1,
        seed=args.seed,
        use_cpu=not torch.accelerator.is_available(),
        bf16=torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False),
        save_total_limit=2,
        logging_steps=10,
        label_names=["labels"],
        remove_unused_columns=False,
        report_to="none",
        **(interval if args.save_every else {"save_strategy": "epoch"}),
        **more,
    )


def train(trainer: Trainer, args: argparse.Namespace) -> None:
    with PartialState().main_process_first():
        claim(args)
    checkpoint = last_checkpoint(args.out / "checkpoints")
    if checkpoint:
        print(f"resuming from {checkpoint}")
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))


def claim(args: argparse.Namespace) -> None:
    """A folder belongs to one run: checkpoints of other data or settings must not be continued."""
    settings = {
        name: hashlib.sha256(value.read_bytes()).hexdigest() if isinstance(value, Path) else value
        for name, value in vars(args).items()
        if name not in ("out", "gguf")
    } | {"format": FORMAT}
    record = args.out / "run.json"
    if record.exists():
        earlier = json.loads(record.read_text())
        if changed := [name for name in settings if earlier.get(name) != settings[name]]:
            names = ", ".join(changed).replace("_", "-")
            raise UsageError(f"the run in {args.out} differs in {names}; name another --out")
    elif any(path.is_file() for path in args.out.rglob("*")):
        raise UsageError(f"{args.out} holds other files; name a new folder with --out")
    else:
        args.out.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(settings, indent=2) + "\n")


def last_checkpoint(folder: Path) -> Path | None:
    """A checkpoint's state is written last, so one that a kill cut short has none that parses."""
    whole = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        try:
            whole[json.loads(state.read_text())["global_step"]] = state.parent
        except ValueError:
            continue
    return whole[max(whole)] if whole else None
