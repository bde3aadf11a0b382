"""The runs that a base model comes from, and which pairs they trained on and held out.

Validation on a pair that the base was trained on would favour the base over any fine-tuned model.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotated_mt.batching.store import TokenStore
from annotated_mt.corpus.held_out import EarlierSplit
from annotated_mt.corpus.pair import Pair
from annotated_mt.storage.run_folder import RunFolder, RunRecord


class Ancestor(NamedTuple):
    folder: RunFolder
    record: RunRecord
    store: TokenStore


def ancestors(base: str) -> Iterator[Ancestor]:
    """The run of the model `base`, then the run of its own base, and so on, as far as their folders
    and their tokenised text are still there."""
    visited = set()
    while base and base not in visited:  # A folder may since hold a run that leads back here.
        visited.add(base)
        folder = RunFolder.around(Path(base))
        record = folder.read_record()
        if not record:
            return
        if store := TokenStore.open(folder.stores(record.config.data) / record.store):
            yield Ancestor(folder, record, store)
        base = record.config.training.init


def earlier_split(base: str) -> EarlierSplit | None:
    """How the runs behind the model `base` split their pairs, or None if none is at hand."""
    runs = list(ancestors(base))
    held_out = [pair for run in runs for pair in run.store.held_out]
    return EarlierSplit(held_out, partial(were_trained_on, runs)) if runs else None


def were_trained_on(runs: Sequence[Ancestor], pairs: Sequence[Pair]) -> list[bool]:
    """For each pair, whether one of the `runs` trained on its source.

    A store has only ids, and its tokeniser may have normalised the text. So we compare ids.
    """
    is_trained = np.zeros(len(pairs), bool)
    for folder, record, store in runs:
        data = record.config.data
        for src, tgt in data.directions:
            vocabulary = folder.vocabularies().for_direction(tgt).source
            encoded = vocabulary.encode([pair.source for pair in pairs])
            keys = [np.array(ids, store.ids[0].dtype).tobytes() for ids in encoded]
            wanted, present = set(keys), set()
            numbers = store.real_pairs((src, tgt) if data.has_lists else ())
            for chunk in np.array_split(numbers, len(numbers) // 100_000 + 1):
                present |= wanted.intersection(ids.tobytes() for ids in store.sentences(chunk, 0))
            is_trained |= [key in present for key in keys]
    return is_trained.tolist()
