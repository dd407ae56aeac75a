"""Trains the dense retriever. The folder that it writes is a model for `restitch --encoder`."""

import argparse
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from torch import Tensor
from transformers import DataCollatorWithPadding, Trainer, set_seed

import dataset
import runs
from dataset import Example, UsageError

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# What restitch's encoder runs, and how much of a key it reads.
ARCHITECTURES = ("bert", "roberta", "xlm-roberta")
MOST_TOKENS = 512


def main(argv: list[str] | None = None) -> None:
    args = parse(argv)
    set_seed(args.seed)
    keys, labels = labelled(dataset.read(args.train), args.label)
    encoder = load(args.model, args.pooling)
    tokens = encoder.tokenizer(keys, truncation=True, max_length=encoder.max_seq_length).input_ids
    rows = [{"input_ids": ids, "labels": label} for ids, label in zip(tokens, labels, strict=True)]
    trainer = Trainer(
        model=Contrast(encoder, args.temperature),
        # BERT's own pooler takes no part in the loss.
        args=runs.arguments(args, ddp_find_unused_parameters=True),
        train_dataset=rows,
        data_collator=DataCollatorWithPadding(encoder.tokenizer),
    )
    runs.train(trainer, args)
    if trainer.is_world_process_zero():
        encoder.save(str(args.out), create_model_card=False)
        print(f"trained on {len(rows)} methods; use it with --encoder {args.out}")


def parse(argv: list[str] | None) -> argparse.Namespace:
    flags = runs.parser(__doc__, MINILM, epochs=20, batch=64)
    add = flags.add_argument
    add("--label", choices=["kind", "remedy"], default="remedy", help="what positives share")
    add("--pooling", choices=["mean", "cls"], default="mean", help="[%(default)s]")
    add("--temperature", type=runs.positive, default=0.05, help="[%(default)s]")
    add("--learning-rate", type=runs.positive, default=5e-5, help="[%(default)s]")
    args = flags.parse_args(argv)
    if args.batch < 3:
        flags.error("--batch must hold a query, a positive and a negative")
    return args


def labelled(examples: list[Example], label: str) -> tuple[list[str], list[int]]:
    """Each key once for each label that it has, and that label's number."""
    pairs = sorted({(it.key, name) for it in examples if (name := getattr(it, label))})
    names = sorted({name for _, name in pairs})
    if not 2 <= len(names) < len(pairs):
        raise UsageError(
            f"training needs two methods of one {label} and one of another; "
            f"the data has {len(pairs)}, of {names}"
        )
    return [key for key, _ in pairs], [names.index(name) for _, name in pairs]


def load(model: str, pooling: str) -> Any:
    transformer = Transformer(model, model_kwargs={"dtype": torch.float32})
    config = transformer.auto_model.config
    if config.model_type not in ARCHITECTURES or config.hidden_act != "gelu":
        raise UsageError(f"restitch cannot run {model}; name a BERT or RoBERTa model with GELU")
    pool = Pooling(config.hidden_size, pooling)
    return read_as_restitch_does(SentenceTransformer(modules=[transformer, pool, Normalize()]))


def read_as_restitch_does(encoder: Any) -> Any:
    """A model's files may ask for a cut far short of what it can read."""
    config = encoder[0].auto_model.config
    reserved = 0 if config.model_type == "bert" else config.pad_token_id + 1
    encoder.max_seq_length = min(MOST_TOKENS, config.max_position_embeddings - reserved)
    return encoder


class Contrast(torch.nn.Module):
    def __init__(self, encoder: Any, temperature: float) -> None:
        super().__init__()
        self.encoder, self.temperature = encoder, temperature

    def forward(
        self,
        labels: Tensor,
        input_ids: Tensor,
        attention_mask: Tensor,
    ) -> dict[str, Tensor]:
        features = {"input_ids": input_ids, "attention_mask": attention_mask}
        vectors = self.encoder(features)["sentence_embedding"]
        return {"loss": info_nce(vectors, labels, self.temperature)}


def info_nce(vectors: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """InferFix's equation 1, averaged over each pair in the batch that shares a label.

    The negatives of a pair are all methods of other labels. Third methods of its own are neither.
    """
    # Half precision cannot tell cosines near 1 apart.
    with torch.autocast(vectors.device.type, enabled=False):
        scores = vectors.float() @ vectors.float().T / temperature
    same = labels[:, None] == labels[None, :]
    # Not -inf, whose gradient is no number in a batch of one label.
    negatives = scores.masked_fill(same, -1e9).logsumexp(dim=1, keepdim=True)
    losses = torch.logaddexp(scores, negatives) - scores
    pairs = same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    return losses[pairs].sum() / pairs.sum().clamp(min=1)


if __name__ == "__main__":
    dataset.run(main)
