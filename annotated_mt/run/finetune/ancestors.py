"""The runs that a base model comes from, and which pairs they trained on and held out.

Validation on a pair that the base was trained on would favour the base over any fine-tuned model.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Languages
from annotated_mt.corpus.held_out import EarlierSplit
from annotated_mt.corpus.pair import Pair
from annotated_mt.run.finetune.base import matching_direction
from annotated_mt.storage.run_folder import RunFolder, RunRecord

PAIRS_AT_ONCE = 100_000  # This bounds the memory for looking through a store.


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


def earlier_split(base: str, direction: Languages) -> EarlierSplit:
    """How the runs behind the model `base` split their pairs of one direction."""
    runs = list(ancestors(base))

    def were_trained_on(pairs: Sequence[Pair]) -> NDArray[np.bool_]:
        is_trained = np.zeros(len(pairs), bool)
        for run in runs:
            if known := matching_direction(direction, run.record.config.data.directions):
                is_trained |= in_store(run, known, [pair.source for pair in pairs])
        return is_trained

    return EarlierSplit([pair for run in runs for pair in run.store.held_out], were_trained_on)


def in_store(run: Ancestor, direction: Languages, sources: Sequence[str]) -> list[bool]:
    """For each of the `sources`, whether the `run` trained on it in one of its directions.

    A store has only ids, and its tokeniser may have normalised the text. So we compare ids.
    """
    store = run.store
    vocabulary = run.folder.vocabularies().for_direction(direction[1]).source
    keys = [np.array(ids, store.ids[0].dtype).tobytes() for ids in vocabulary.encode(sources)]
    wanted, present = set(keys), set()
    numbers = store.real_pairs(direction if run.record.config.data.has_lists else ())
    for chunk in np.array_split(numbers, len(numbers) // PAIRS_AT_ONCE + 1):
        present |= wanted.intersection(ids.tobytes() for ids in store.sentences(chunk, 0))
    return [key in present for key in keys]
