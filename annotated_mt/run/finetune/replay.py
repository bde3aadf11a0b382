"""General text for a model that is being fine-tuned. Training on some of it again, which is called
replay, keeps the model from forgetting. The rest is scored, to show how much it forgot.

The run keeps its own copy, so it can go on when the base model's run is gone.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import CleaningConfig, Config, DataConfig
from annotated_mt.corpus.directions import by_direction, open_directions, read_directions
from annotated_mt.corpus.filtering.judging import clean_corpora
from annotated_mt.corpus.pair import Pair
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, silent
from annotated_mt.files import write_bytes
from annotated_mt.run.finetune.base import knows_directions, matching_direction
from annotated_mt.run.scoring import GREEDY_AND_RAW, Scoring
from annotated_mt.runtime import Runtime, choose_runtime
from annotated_mt.storage.run_folder import RunFolder, damaged
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.translation.engines.torch_engine import TorchEngine, new_engine

MOST_REPLAYED = 100_000
MOST_SCORED = 1000
LEAST_PRESENT_SHARE = 0.9  # Of the general pairs. The others may have been corrected or deleted.


class ReplayData(NamedTuple):
    pairs: Sequence[Pair] = ()  # To train on.
    scored: Sequence[Pair] = ()
    bleu_before: float = 0.0  # The base model's, on the scored pairs.

    def bleu(self, engine: TorchEngine, scoring: Scoring) -> float:
        """A model's BLEU on the general pairs that are kept for scoring, by greedy search as in
        validation. Several directions give their mean."""
        translated = scoring.translate(engine, self.scored, **GREEDY_AND_RAW, report=silent)
        return fmean(direction.bleu() for direction in translated)

    def scored_without(self, validated: Sequence[Pair]) -> list[Pair]:
        """The pairs kept for scoring, in the directions that have no `validated` ones."""
        directions = {pair.languages for pair in validated}
        return [pair for pair in self.scored if pair.languages not in directions]

    def is_within(self, corpus: Iterable[Pair]) -> bool:
        """Whether a corpus has nearly all of the general pairs' sources, as a grown one does.
        If there are no general pairs, the corpus is not read."""
        sources = {pair.source for pair in self.pairs}
        if not sources:
            return False
        present = sources.intersection(pair.source for pair in corpus)
        return len(present) >= LEAST_PRESENT_SHARE * len(sources)

    def digest(self) -> str:
        """A fingerprint of the pairs to train on, which goes into the name of the token store."""
        return hashlib.sha256(json.dumps(as_rows(self.pairs)).encode()).hexdigest()

    def save(self, run: RunFolder) -> None:
        """Keep a copy in the run's folder, if there is anything to keep, so that the run can resume
        without the base model's data."""
        if self.pairs or self.scored:
            content = [as_rows(self.pairs), as_rows(self.scored), self.bleu_before]
            write_bytes(run.replay_data, json.dumps(content).encode())

    @classmethod
    def load(cls, run: RunFolder, required: bool = False) -> "ReplayData":
        """The general pairs that the run has saved. If it has saved none, the result is empty, or
        is an error if they are `required`."""
        if not (required or run.replay_data.exists()):
            return cls()
        try:
            pairs, scored, bleu_before = json.loads(run.replay_data.read_bytes())
            return cls(from_rows(pairs), from_rows(scored), bleu_before)
        except (OSError, ValueError, TypeError) as error:
            raise damaged(run.replay_data) from error


def as_rows(pairs: Sequence[Pair]) -> list[list[Any]]:
    """The pairs as they are saved: each a list of its texts, its line and any languages."""
    return [[pair.source, pair.target, pair.line, *pair.languages] for pair in pairs]


def from_rows(rows: list[list[Any]]) -> list[Pair]:
    """The inverse of `as_rows`."""
    return [
        Pair(source, target, line, languages=tuple(languages))
        for source, target, line, *languages in rows
    ]


def gather_replay_data(config: Config, base: Model, runtime: Runtime, report: Report) -> ReplayData:
    """The general pairs that keep a model from forgetting in fine-tuning, and its BLEU on some.

    They are those of `data.general`, or else those that the `base` model was trained on. A model
    that is to learn other languages gets only the former. Scoring rearranges the base's weights, so
    the caller must load it again to train it.
    """
    if config.data.general:
        replay = from_named_corpus(config.data, config.cleaning, report)
    elif knows_directions(base.spec, config.data):
        replay = from_base_run(RunFolder.around(Path(config.training.init)), base.spec, config.data)
    else:
        return ReplayData()
    if not replay.pairs:
        report(
            Note(
                "The text that this model was trained on is not at hand, so it will be kept near "
                "its weights. It would forget less with --set data.general=DATA."
            )
        )
    if not replay.scored:
        return replay
    runtime = choose_runtime(str(runtime.device), "auto", silent, training=False)
    engine = new_engine([base], runtime, "auto")
    scoring = Scoring(config.data, config.validation.tokenize)
    return replay._replace(bleu_before=replay.bleu(engine, scoring))


def from_named_corpus(data: DataConfig, cleaning: CleaningConfig, report: Report) -> ReplayData:
    """The pairs of `data.general`, cleaned. A tenth of them are kept for scoring."""
    survey = clean_corpora(open_directions(data.general, data), data, cleaning, report).survey
    wanted = survey.draw(MOST_REPLAYED + MOST_SCORED, survey.kept)
    pairs = [pair for _, _, pair in survey.select(wanted)]
    pairs = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
    if len(pairs) < 10:
        raise InputError(f"data.general, {data.general}, needs at least 10 good pairs.")
    scored = min(len(pairs) // 10, MOST_SCORED)
    return ReplayData(pairs[scored:], pairs[:scored])


def from_base_run(run: RunFolder, base: ModelSpec, data: DataConfig) -> ReplayData:
    """Samples of the pairs that the `base` model was trained and validated on, in the directions of
    `data`. The result is empty if the base's `run` no longer has its tokenised text."""
    record = run.read_record()
    store = TokenStore.open(run.stores(record.config.data) / record.store) if record else None
    if not (record and store):
        return ReplayData()
    base_data = record.config.data
    valid = []
    with suppress(InputError):  # The validation files may have been moved or deleted since.
        if base_data.valid:
            valid = read_directions(open_directions(base_data.valid, base_data), silent)
    validated = by_direction(valid + store.held_out, base_data)

    pairs: list[Pair] = []
    scored: list[Pair] = []
    for direction in data.directions:
        base_direction = matching_direction(direction, base_data.directions) or direction
        real = store.real_pairs(base_direction if base_data.has_lists else ())
        chosen = np.random.default_rng(0).permutation(real)[: MOST_REPLAYED // len(data.directions)]
        sources, targets = (
            vocabulary.decode_all(
                [ids[len(vocabulary.prefix) :].tolist() for ids in store.sentences(chosen, side)]
            )
            for side, vocabulary in enumerate(base.vocabularies)
        )
        new_pair = partial(Pair, line=0, languages=direction if data.has_lists else ())
        pairs += map(new_pair, sources, targets)
        candidates = validated.get(base_direction, [])
        stride = max(1, math.ceil(len(candidates) / MOST_SCORED))
        scored += [new_pair(pair.source, pair.target) for pair in candidates[::stride]]
    return ReplayData(pairs, scored)
