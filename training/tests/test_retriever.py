import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from conftest import Workshop
from sentence_transformers import SentenceTransformer

import compare
import dataset
import retriever
from dataset import UsageError


def command(workshop: Workshop, architecture: str = "bert") -> list[str]:
    data = workshop.dataset("train.jsonl", "shop")
    keys = [it.key for it in dataset.read(data)]
    # Few positions, so that keys are cut; large weights, so that every token tells in a vector.
    model = workshop.model(architecture, keys, max_position_embeddings=48, initializer_range=0.2)
    return [str(data), "--model", model, "--batch", "4", "--learning-rate", "1e-3"]


def test_the_loss_is_that_of_the_paper() -> None:
    vectors = torch.tensor([[1.0, 0.0], [0.6, 0.8], [0.0, 1.0]])
    loss = retriever.info_nce(vectors, torch.tensor([7, 7, 3]), temperature=1)
    each = [-math.log(math.exp(0.6) / (math.exp(0.6) + math.exp(other))) for other in (0, 0.8)]
    assert float(loss) == pytest.approx(sum(each) / 2)


@pytest.mark.parametrize("labels", [[1, 1, 1], [1, 2, 3]])
def test_a_batch_without_a_contrast_teaches_nothing(labels: list[int]) -> None:
    vectors = torch.eye(3, requires_grad=True)
    loss = retriever.info_nce(vectors, torch.tensor(labels), temperature=0.05)
    assert loss == 0 and not torch.autograd.grad(loss, vectors)[0].any()


@pytest.mark.parametrize(("architecture", "pooling"), [("bert", "cls"), ("roberta", "mean")])
def test_a_trained_encoder_parts_the_labels_and_is_the_same_in_the_binary(
    workshop: Workshop, architecture: str, pooling: str
) -> None:
    flags, out = command(workshop, architecture), workshop.folder / "out"
    more = f"--pooling {pooling} --label kind --epochs 30 --save-every 60"
    retriever.main([*flags, "--out", str(out), *more.split()])
    examples = dataset.read(Path(flags[0]))
    keys, labels = [it.key for it in examples], torch.arange(8) % 2
    before, after = (
        encoder.encode(keys, convert_to_tensor=True)
        for encoder in (retriever.load(flags[2], pooling), SentenceTransformer(str(out)))
    )
    assert retriever.info_nce(after, labels, 0.05) < retriever.info_nce(before, labels, 0.05) / 2

    workshop.restitch("kb", "import", "shop", "--kb", "kb")
    search = "kb search shop/java/shop/0/method_before.txt --language java --kind null,leak"
    search += " --kb kb --encoder out --similarity 0 --limit 99 --format json"
    fixes = json.loads(workshop.restitch(*search.split()))["fixes"]
    found = {it["origin"]: it["similarity"] for it in fixes if it["project"] == "shop"}
    cosines = zip(examples, (after @ after[0]).tolist(), strict=True)
    assert found == pytest.approx({it.origin: cos for it, cos in cosines if cos >= 0}, abs=1e-4)


def test_a_killed_run_goes_on_to_the_same_weights(
    workshop: Workshop, capsys: pytest.CaptureFixture[str]
) -> None:
    out = workshop.folder / "out"
    flags = [*command(workshop), "--epochs", "2", "--save-every", "1", "--out"]
    retriever.main([*flags, str(out)])
    whole = (out / "model.safetensors").read_bytes()
    (out / "model.safetensors").unlink()
    (out / "checkpoints/checkpoint-4/trainer_state.json").write_text('{"global_st')
    retriever.main([*flags, str(out)])
    assert f"resuming from {out}/checkpoints/checkpoint-3" in capsys.readouterr().out
    assert (out / "model.safetensors").read_bytes() == whole

    with pytest.raises(UsageError, match="differs in seed"):
        retriever.main([*flags, str(out), "--seed", "1"])
    with pytest.raises(UsageError, match="holds other files"):
        retriever.main([*flags, str(workshop.folder / "shop")])
    for seed, is_same in (("0", True), ("1", False)):
        shutil.rmtree(out)
        retriever.main([*flags, str(out), "--seed", seed])
        assert ((out / "model.safetensors").read_bytes() == whole) == is_same


def test_the_comparison_scores_each_retriever_and_refuses_an_unfair_one(
    workshop: Workshop, capsys: pytest.CaptureFixture[str]
) -> None:
    known, _, model, *_ = command(workshop)
    workshop.records("bank", range(6, 12))
    # One known null has another fix than all others, so chance misses the real one in four.
    odd = workshop.folder / "shop/java/shop/2/method_after.txt"
    odd.write_text(
        odd.read_text().replace("return s == null ? 0 :", "if (null == s) throw e;return")
    )
    workshop.dataset("train.jsonl", "shop")
    workshop.restitch("kb", "import", "shop", "--kb", "kb")
    held_out = workshop.dataset("dev.jsonl", "bank", "--kb", "kb", "--similarity", "0")
    compare.main([known, str(held_out), model])
    printed = capsys.readouterr().out
    assert "4 fixes of 1 projects, among 8 known" in printed and f"| {model} | " in printed
    assert "| chance | 0.875 | -0.125 to -0.125 | 88% |" in printed
    assert "| sparse | 1.000 | +0.000 to +0.000 | 100% |" in printed

    with pytest.raises(UsageError, match="split the data by project"):
        compare.main([known, known])
    with pytest.raises(UsageError, match="--kb of just the known"):
        compare.main([known, str(workshop.dataset("dev.jsonl", "bank"))])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "needs two methods"),
        ("{", r"data:1 is no line"),
        ("[]", r"data:1 is no line"),
        ('\n{"format": 1, "origin": "a"}', r"data:2 is no line"),
        ('{"format": 2}', "has format 2"),
    ],
)
def test_bad_data_is_named(tmp_path: Path, text: str, complaint: str) -> None:
    (tmp_path / "data").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        retriever.main([str(tmp_path / "data"), "--out", str(tmp_path / "out")])
