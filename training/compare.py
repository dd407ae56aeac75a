"""Compares retrievers by how much the fix that each finds resembles the real one.

KNOWN is the data set of the fixes in a knowledge base. HELD_OUT is that of other projects, written
with `--kb` naming that base and `--similarity 0`, so that it holds the sparse retriever's choices.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

import dataset
from dataset import Example, UsageError
from retriever import read_as_restitch_does

RESAMPLES = 10_000
Table = NDArray[np.float64]


def main(argv: list[str] | None = None) -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("known", type=Path)
    flags.add_argument("held_out", type=Path)
    flags.add_argument("encoders", nargs="*", help="hub names or folders")
    args = flags.parse_args(argv)
    known = [it for it in dataset.read(args.known) if it.remedy]
    queries = answerable(dataset.read(args.held_out), known)
    overlaps = np.array([[overlap(query, it) for it in known] for query in queries])
    agreements = np.array([[query.remedy == it.remedy for it in known] for query in queries])
    projects = np.unique([it.project for it in queries], return_inverse=True)[1]
    sparse = (sparse_choices(queries, known) * overlaps).sum(axis=1)

    print(f"{len(queries)} fixes of {projects.max() + 1} projects, among {len(known)} known\n")
    print("| retriever | overlap | less sparse, 95% interval | same remedy |\n|---|---|---|---|")
    for name, choices in retrievers(queries, known, overlaps, args.encoders):
        scores = (choices * overlaps).sum(axis=1)
        low, high = interval(scores - sparse, projects)
        agreement = (choices * agreements).sum(axis=1).mean()
        print(f"| {name} | {scores.mean():.3f} | {low:+.3f} to {high:+.3f} | {agreement:.0%} |")


def answerable(held_out: list[Example], known: list[Example]) -> list[Example]:
    """The fixes for which there is a choice to make. Any retriever finds a method's own copy."""
    if shared := {it.project for it in held_out} & {it.project for it in known}:
        raise UsageError(f"both files hold fixes of {min(shared)}; split the data by project")
    shelves, keys = {shelf(it) for it in known}, {it.key for it in known}
    queries = [it for it in held_out if it.remedy and shelf(it) in shelves and it.key not in keys]
    if not queries:
        raise UsageError("no held-out fix is new and has known fixes of its language and kind")
    return queries


def shelf(example: Example) -> tuple[str, str]:
    return example.language, example.kind


def overlap(one: Example, other: Example) -> float:
    """Jaccard's index of the runs of three tokens that the two fixes added."""
    ours, theirs = set(one.gained or ()), set(other.gained or ())
    return len(ours & theirs) / max(len(ours | theirs), 1)


def retrievers(
    queries: list[Example], known: list[Example], overlaps: Table, encoders: list[str]
) -> Iterator[tuple[str, Table]]:
    """For each retriever, the chance that a query (row) gets a known fix (column)."""
    allowed = np.array([[shelf(query) == shelf(it) for it in known] for query in queries])

    def best(scores: Table) -> Table:
        return one_hot(np.where(allowed, scores, -np.inf).argmax(axis=1).tolist(), len(known))

    yield "chance", allowed / allowed.sum(axis=1, keepdims=True)
    yield "sparse", sparse_choices(queries, known)
    for name in encoders:
        encoder = read_as_restitch_does(SentenceTransformer(name))
        keys = [it.key for it in queries + known]
        vectors = encoder.encode(keys, normalize_embeddings=True)
        yield name, best(vectors[: len(queries)] @ vectors[len(queries) :].T)
    yield "best possible", best(overlaps)


def sparse_choices(queries: list[Example], known: list[Example]) -> Table:
    columns = {it.origin: at for at, it in enumerate(known)}
    for query in queries:
        if query.nearest not in columns:
            raise UsageError(
                f"the fix nearest to {query.origin} is not among the known ones; write the "
                "held-out data with --similarity 0, and with a --kb of just the known fixes"
            )
    return one_hot([columns[str(query.nearest)] for query in queries], len(known))


def one_hot(columns: list[int], width: int) -> Table:
    table = np.zeros((len(columns), width))
    table[range(len(columns)), columns] = 1
    return table


def interval(values: Table, projects: NDArray[np.intp]) -> tuple[float, float]:
    """Of the mean, by resampling whole projects: the fixes within one are much alike."""
    sums, sizes = np.bincount(projects, values), np.bincount(projects)
    drawn = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)


if __name__ == "__main__":
    dataset.run(main)
