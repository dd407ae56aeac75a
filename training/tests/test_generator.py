import json
import shutil
from pathlib import Path

import pytest
import torch
from conftest import Workshop
from safetensors.torch import load_file
from transformers import AutoTokenizer

import dataset
import generator
import to_gguf
from dataset import UsageError

SHORT = ("--without", "hints,outline")


def prepare(workshop: Workshop, form: str = "chat") -> tuple[str, str]:
    flags = [*SHORT, "--markers", "report", "--prompt-form", form]
    data = workshop.dataset("train.jsonl", "shop/java/shop/0", "shop/java/shop/1", *flags)
    texts = [f"{it.messages} {it.prompt} {it.answer}" for it in dataset.read(data)]
    return str(data), workshop.model("llama", texts, num_key_value_heads=1)


@pytest.mark.parametrize("form", ["chat", "completion"])
def test_only_the_answer_and_its_end_are_learnt(workshop: Workshop, form: str) -> None:
    data, model = prepare(workshop, form)
    example, tokenizer = dataset.read(Path(data))[0], AutoTokenizer.from_pretrained(model)
    row = generator.encode(example, tokenizer)
    start = row["labels"].count(generator.IGNORED)
    assert row["labels"][start:] == row["input_ids"][start:]
    assert tokenizer.decode(row["labels"][start:]) == f"{example.answer}</s>"
    ending = "<turn>assistant\n" if form == "chat" else "throws IOException {"
    assert tokenizer.decode(row["input_ids"][:start]).endswith(ending)


def test_one_more_match_outweighs_any_loss() -> None:
    labels = torch.tensor([[-100, 1, 0, -100], [-100, -100, 1, 1]])

    def judge(predicted: list[list[int]], confidence: float) -> dict[str, float]:
        logits = confidence * torch.nn.functional.one_hot(torch.tensor(predicted), 2).float()
        return generator.metrics(generator.judge_answers(logits, labels))

    both, one = [[1, 0, 1, 1], [0, 1, 1, 0]], [[1, 0, 1, 1], [0, 1, 0, 0]]
    sure, unsure, partly = judge(both, 9), judge(both, 0.01), judge(one, 1)
    assert (unsure["exact_match"], partly["exact_match"]) == (1, 0.5)
    assert partly["answer_loss"] < unsure["answer_loss"]
    assert sure["merit"] > unsure["merit"] > partly["merit"]


@pytest.mark.parametrize("form", ["chat", "completion"])
def test_a_fix_learnt_by_heart_is_served_and_passes_the_gates(
    workshop: Workshop, form: str
) -> None:
    data, model = prepare(workshop, form)
    flags = "--full --epochs 80 --save-every 40 --batch 2 --accumulate 1 --learning-rate 5e-3"
    out = ["--out", str(workshop.folder / "out"), "--gguf", str(workshop.folder / "tuned.gguf")]
    generator.main([data, data, "--model", model, *out, *flags.split()])

    record = workshop.folder / "shop/java/shop/0"
    shutil.copy(record / "file_before.txt", workshop.folder / "A.java")
    fix = f"fix A.java --report {record}/bug.json --model local:tuned.gguf --generator model"
    fix += f" --temperature 0 --validate analysis --accept review --apply --prompt-form {form}"
    workshop.restitch(*fix.split(), *SHORT)
    assert (workshop.folder / "A.java").read_text() == (record / "file_after.txt").read_text()


def test_lora_lowers_the_held_out_loss_and_is_resumed_and_merged(
    workshop: Workshop, capsys: pytest.CaptureFixture[str]
) -> None:
    data, model = prepare(workshop)
    held_out, out = workshop.dataset("dev.jsonl", "shop/java/shop/2", *SHORT), workshop.folder / "o"
    flags = [data, str(held_out), "--model", model, "--out", str(out), "--epochs", "3"]
    flags += ["--accumulate", "1", "--learning-rate", "5e-3"]
    generator.main(flags)
    table = capsys.readouterr().out.partition("exact match\n")[2]
    losses = [float(line.split()[1]) for line in table.splitlines()]
    assert len(losses) == 4 and losses[-1] < losses[0] and table.endswith("kept\n")
    base, tuned = (load_file(Path(folder, "model.safetensors")) for folder in (model, out))
    changed = {name for name in base if not torch.equal(base[name], tuned[name])}
    assert changed == {name for name in base if "_proj" in name}

    shutil.rmtree(out / "checkpoints/checkpoint-6")
    generator.main(flags)
    printed = capsys.readouterr().out
    assert "resuming from" in printed and printed.endswith(table)
    with pytest.raises(UsageError, match="none of the 2 prompts"):
        generator.main([*flags, "--max-tokens", "20"])


def test_the_best_checkpoint_is_kept_and_not_the_last(workshop: Workshop) -> None:
    data, model = prepare(workshop)
    held_out, out = workshop.folder / "dev.jsonl", workshop.folder / "out"
    # An answer like none in training, which ends up less likely.
    row = json.loads(Path(data).read_text().splitlines()[0]) | {"answer": "~" * 99}
    held_out.write_text(json.dumps(row))
    flags = "--full --epochs 4 --accumulate 1 --learning-rate 5e-3"
    generator.main([data, str(held_out), "--model", model, "--out", str(out), *flags.split()])
    log = json.loads((out / "checkpoints/checkpoint-8/trainer_state.json").read_text())
    judged = [it for it in log["log_history"] if it["step"] and "eval_answer_loss" in it]
    step = min(judged, key=lambda it: it["eval_answer_loss"])["step"]
    kept, best, last = (
        (out / folder / "model.safetensors").read_bytes()
        for folder in (".", f"checkpoints/checkpoint-{step}", "checkpoints/checkpoint-8")
    )
    assert kept == best != last


def test_a_model_that_would_be_converted_wrongly_is_refused(workshop: Workshop) -> None:
    scaled = {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}
    for model in (workshop.model("bert", []), workshop.model("llama", [], rope_parameters=scaled)):
        with pytest.raises(UsageError, match="convert_hf_to_gguf"):
            to_gguf.convert(model, workshop.folder / "model.gguf")
