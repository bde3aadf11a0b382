"""General text for a model that is being fine-tuned: some to train on again, and some to score.

The run keeps its own copy, so it can go on when the base model's run is gone.
"""

import json
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config
from annotated_mt.corpus.directions import by_direction, open_directions, read_directions
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import survey_corpora
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, silent
from annotated_mt.files import write_bytes
from annotated_mt.run.finetune.base import is_same_pair, known_as
from annotated_mt.run.preparation import store_name
from annotated_mt.run.scoring import QUICK, translate_pairs
from annotated_mt.runtime import Runtime, choose_runtime
from annotated_mt.storage.run_folder import RunFolder, damaged
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.translation.engines.engine import new_engine
from annotated_mt.translation.engines.torch_engine import TorchEngine

MOST_REPLAYED, MOST_SCORED = 100_000, 1000


class General(NamedTuple):
    replayed: list[Pair]
    scored: list[Pair]
    bleu_before: float = 0.0

    def bleu(self, engine: TorchEngine, config: Config) -> float:
        outputs = translate_pairs(engine, self.scored, config, **QUICK, report=silent)
        return fmean(output.bleu() for output in outputs)

    def save(self, run: RunFolder) -> None:
        sides = ([[*pair[:3], *pair.languages] for pair in pairs] for pairs in self[:2])
        write_bytes(run.general, json.dumps([*sides, self.bleu_before]).encode())

    @classmethod
    def load(cls, run: RunFolder, config: Config) -> "General":
        if not (config.training.replay or run.general.exists()):
            return cls([], [])
        try:
            *sides, bleu = json.loads(run.general.read_bytes())
            replayed, scored = (
                [
                    Pair(source, target, line, languages=(*own,))
                    for source, target, line, *own in side
                ]
                for side in sides
            )
            return cls(replayed, scored, bleu)
        except (OSError, ValueError, TypeError) as error:
            raise damaged(run.general) from error


def general_text(config: Config, base: Model, runtime: Runtime, report: Report) -> General:
    """There is none for a model that is to learn other languages, unless the user names some."""
    if config.data.general:
        general = named_text(config, report)
    elif is_same_pair(config, base.spec):
        general = own_text(config, base.spec)
    else:
        return General([], [])
    if not general.replayed:
        report(
            Note(
                "The text that this model was trained on is not at hand, so it will be kept near "
                "its weights. It would forget less with --set data.general=DATA."
            )
        )
    if not general.scored:
        return general
    runtime = choose_runtime(str(runtime.device), "auto", silent, training=False)
    engine = new_engine([base], runtime, "auto")  # It is loaded afresh for training.
    return general._replace(bleu_before=general.bleu(engine, config))


def named_text(config: Config, report: Report) -> General:
    """That of `data.general`, cleaned. A tenth of it is kept for scoring."""
    survey = survey_corpora(
        open_directions(config.data.general, config.data), config.cleaning, report
    )
    wanted = survey.draw(MOST_REPLAYED + MOST_SCORED, survey.kept)
    pairs = [pair for _, _, pair in survey.select(wanted)]
    pairs = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
    if len(pairs) < 10:
        raise InputError(f"data.general, {config.data.general}, needs at least 10 good pairs.")
    scored = min(len(pairs) // 10, MOST_SCORED)
    return General(pairs[scored:], pairs[:scored])


def own_text(config: Config, base: ModelSpec) -> General:
    """What the base was trained and validated on in this run's directions, as far as its run
    still has that."""
    run, general = RunFolder.around(Path(config.training.init)), General([], [])
    if not (plan := run.read_record()):
        return general
    data, directions = plan.config.data, config.data.directions
    home = Path(data.store or run.path / "data")
    store = TokenStore.open(home / store_name(plan.config, plan.digests, base.vocabularies))
    if not store:
        return general
    try:
        valid = read_directions(open_directions(data.valid, data), silent) if data.valid else []
    except InputError:  # It has been moved or deleted since.
        valid = []
    validated = by_direction(valid + store.held_out, data)
    for ours in directions:
        theirs = known_as(ours, data.directions) or ours
        real = store.real_pairs(theirs if data.has_lists else ())
        chosen = np.random.default_rng(0).permutation(real)[: MOST_REPLAYED // len(directions)]
        sources, targets = (
            [own.decode(ids[len(own.prefix) :].tolist()) for ids in store.sentences(chosen, side)]
            for side, own in enumerate(base.vocabularies)
        )
        marked = partial(Pair, line=0, languages=ours if config.data.has_lists else ())
        general.replayed.extend(map(marked, sources, targets))
        scored = validated.get(theirs, [])
        step = 1 + (len(scored) - 1) // MOST_SCORED or 1
        general.scored.extend(marked(pair.source, pair.target) for pair in scored[::step])
    return general
