"""Fine-tunes a language model to answer restitch's prompts with the fixed method."""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from transformers import (
    AutoModelForCausalLM,
    DataCollatorForSeq2Seq,
    TokenizersBackend,
    Trainer,
    set_seed,
)

import dataset
import runs
import to_gguf
from dataset import Example, UsageError

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The label that transformers' loss passes over.
IGNORED = -100
Row = dict[str, list[int]]


def main(argv: list[str] | None = None) -> None:
    args = parse(argv)
    set_seed(args.seed)
    # AutoTokenizer would rebuild it, without the way in which SmolLM splits numbers.
    tokenizer = TokenizersBackend.from_pretrained(args.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.padding_side = "right"
    rows = load(args.train, tokenizer, args.max_tokens, args.max_examples)
    held_out = load(args.held_out, tokenizer, args.max_tokens, args.max_held_out)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    if args.gguf:
        # Now, and not after hours of training.
        to_gguf.check(model.config.to_dict(), json.loads(tokenizer.backend_tokenizer.to_str()))
    if not args.full:
        lora = {"r": args.rank, "lora_alpha": 2 * args.rank, "target_modules": "all-linear"}
        model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", **lora))
    trainer = Trainer(
        model=model,
        args=arguments(args),
        train_dataset=rows,
        eval_dataset=held_out,
        data_collator=DataCollatorForSeq2Seq(tokenizer, label_pad_token_id=IGNORED),
        preprocess_logits_for_metrics=judge_answers,
        compute_metrics=lambda judged: metrics(torch.as_tensor(judged.predictions)),
    )
    runs.train(trainer, args)
    if trainer.is_world_process_zero():
        (model if args.full else model.merge_and_unload()).save_pretrained(args.out)
        tokenizer.save_pretrained(args.out)
        report(trainer.state)
        if args.gguf:
            to_gguf.convert(str(args.out), args.gguf)
            print(f"use it with --model local:{args.gguf}")


def parse(argv: list[str] | None) -> argparse.Namespace:
    flags = runs.parser(__doc__, SMOLLM, epochs=5, batch=1)
    add = flags.add_argument
    add("held_out", type=Path, help="the same, of other projects and with `--markers report`")
    add("--gguf", type=Path, metavar="FILE", help="also write the model for `--model local:FILE`")
    add("--full", action="store_true", help="train every weight, in place of LoRA")
    add("--rank", type=runs.count, default=16, help="of LoRA [%(default)s]")
    add("--learning-rate", type=runs.positive, help="[2e-4; with --full 2e-5]")
    add("--accumulate", type=runs.count, default=8, help="batches in a step [%(default)s]")
    add("--max-tokens", type=runs.count, default=4096, help="leave out longer ones [%(default)s]")
    add("--max-examples", type=runs.count, metavar="N", help="train on a sample of this size")
    add("--max-held-out", type=runs.count, metavar="N", help="judge on a sample of this size")
    args = flags.parse_args(argv)
    args.learning_rate = args.learning_rate or (2e-5 if args.full else 2e-4)
    return args


def arguments(args: argparse.Namespace) -> Any:
    return runs.arguments(
        args,
        gradient_accumulation_steps=args.accumulate,
        ddp_find_unused_parameters=False,
        eval_strategy="steps" if args.save_every else "epoch",
        eval_steps=args.save_every,
        eval_on_start=not runs.last_checkpoint(args.out / "checkpoints"),
        load_best_model_at_end=True,
        metric_for_best_model="merit",
    )


def load(path: Path, tokenizer: Any, max_tokens: int, most: int | None) -> list[Row]:
    """A cut answer would teach the model to stop early, so a long example is left out whole."""
    encoded = [encode(it, tokenizer) for it in dataset.read(path) if it.answer]
    rows = [row for row in encoded if len(row["input_ids"]) <= max_tokens]
    if not rows:
        raise UsageError(f"none of the {len(encoded)} prompts in {path} fits --max-tokens")
    # The same sample for every seed, so that runs can be compared.
    chosen = random.Random(0).sample(rows, most) if most and most < len(rows) else rows
    print(f"{path}: {len(encoded)} prompts, {len(rows)} short enough, {len(chosen)} used")
    return chosen


def encode(example: Example, tokenizer: Any) -> Row:
    """The prompt is tokenized alone, as by a server. Only the answer and its end are learnt."""
    if example.messages is None:
        prompt, answer = tokenizer(example.prompt).input_ids, example.answer
        end = tokenizer.eos_token
    else:
        if not tokenizer.chat_template:
            raise UsageError("the model has no chat template; export with --prompt-form completion")
        render = tokenizer.apply_chat_template
        text = render(example.messages, tokenize=False, add_generation_prompt=True)
        prompt, answer = tokenizer(text, add_special_tokens=False).input_ids, example.answer
        # A turn need not end with the token that ends a document.
        turns = [*example.messages, {"role": "assistant", "content": answer}]
        end = render(turns, tokenize=False).rpartition(answer)[2].strip() or tokenizer.eos_token
    learnt = tokenizer(f"{answer}{end}", add_special_tokens=False).input_ids
    return {"input_ids": prompt + learnt, "labels": [IGNORED] * len(prompt) + learnt}


def judge_answers(logits: Tensor | tuple[Tensor, ...], labels: Tensor) -> Tensor:
    """For each example: whether it is matched exactly, its summed loss, and its answer's length.

    Greedy decoding gives the answer just if each of its tokens is the likeliest after those before
    it. One pass tells that, where generating would take one for each token.
    """
    rows = []
    for scores, wanted in zip(
        logits if isinstance(logits, Tensor) else logits[0], labels, strict=True
    ):
        in_answer = wanted[1:] != IGNORED
        scores, wanted = scores[:-1][in_answer].float(), wanted[1:][in_answer]
        loss = torch.nn.functional.cross_entropy(scores, wanted, reduction="sum")
        rows.append([float((scores.argmax(dim=1) == wanted).all()), float(loss), len(wanted)])
    return torch.tensor(rows, device=labels.device)


def metrics(judged: Tensor) -> dict[str, float]:
    matches, loss, tokens = judged.double().sum(dim=0).tolist()
    return {
        "exact_match": matches / len(judged),
        "answer_loss": loss / tokens,
        # The second term is under 1, so the loss only decides between equal numbers of matches.
        "merit": matches + 1 / (2 + loss / tokens),
    }


def report(state: Any) -> None:
    print("step  held-out loss  exact match")
    for entry in state.log_history:
        if "eval_merit" in entry:
            kept = "  kept" if entry["step"] == state.best_global_step else ""
            loss, exact = entry["eval_answer_loss"], entry["eval_exact_match"]
            print(f"{entry['step']:4}  {loss:13.4f}  {exact:11.1%}{kept}")


if __name__ == "__main__":
    dataset.run(main)
