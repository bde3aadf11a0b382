"""General text for a model that is being fine-tuned: some to train on again, and some to score.

The run keeps its own copy, so it can go on when the base model's run is gone.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotated_mt.config import Config
from annotated_mt.data.corpus import open_corpus
from annotated_mt.data.pair import Pair
from annotated_mt.data.store import TokenStore
from annotated_mt.data.survey import survey_corpora
from annotated_mt.errors import InputError
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Note, Report, silent
from annotated_mt.files import write_bytes
from annotated_mt.run.finetuning import is_same_pair
from annotated_mt.run.preparation import store_name
from annotated_mt.runtime import Runtime
from annotated_mt.storage.run_folder import RunFolder, damaged
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.translation.torch_engine import TorchEngine
from annotated_mt.translation.translator import Translator

MOST_REPLAYED, MOST_SCORED = 100_000, 1000


class General(NamedTuple):
    replayed: list[Pair]
    scored: list[Pair]
    bleu_before: float = 0.0

    def bleu(self, translator: Translator, config: Config) -> float:
        sources, references = [p.source for p in self.scored], [p.target for p in self.scored]
        translations = translator.translate(sources, 1, split="never", raw=True, report=silent)
        scorer = Scorer(config.data.tgt, config.validation.tokenize, fallback=silent)
        return scorer.bleu.corpus_score(translations, [references]).score

    def save(self, run: RunFolder) -> None:
        sides = ([pair[:3] for pair in pairs] for pairs in self[:2])
        write_bytes(run.general, json.dumps([*sides, self.bleu_before]).encode())

    @classmethod
    def load(cls, run: RunFolder, config: Config) -> "General":
        if not (config.training.replay or run.general.exists()):
            return cls([], [])
        try:
            replayed, scored, bleu = json.loads(run.general.read_bytes())
            return cls([Pair(*each) for each in replayed], [Pair(*each) for each in scored], bleu)
        except (OSError, ValueError, TypeError) as error:
            raise damaged(run.general) from error


def general_text(config: Config, base: Model, runtime: Runtime, report: Report) -> General:
    """There is none for a model that is to learn other languages, unless the user names some."""
    if config.data.general:
        general = named_text(config, report)
    elif is_same_pair(config, base.spec):
        general = own_text(config.training.init, base.spec)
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
    translator = Translator(TorchEngine([base], runtime))  # It is loaded afresh for training.
    return general._replace(bleu_before=general.bleu(translator, config))


def named_text(config: Config, report: Report) -> General:
    """That of `data.general`, cleaned. A tenth of it is kept for scoring."""
    survey = survey_corpora(
        [open_corpus(config.data.general, config.data)], config.cleaning, report
    )
    wanted = survey.draw(MOST_REPLAYED + MOST_SCORED, survey.kept)
    pairs = [pair for _, _, pair in survey.select(wanted)]
    pairs = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
    if len(pairs) < 10:
        raise InputError(f"data.general, {config.data.general}, needs at least 10 good pairs.")
    scored = min(len(pairs) // 10, MOST_SCORED)
    return General(pairs[scored:], pairs[:scored])


def own_text(init: str, base: ModelSpec) -> General:
    """What the base was trained and validated on, as far as its run still has that."""
    run = RunFolder.around(Path(init))
    if not (plan := run.read_record()):
        return General([], [])
    home = Path(plan.config.data.store or run.path / "data")
    store = TokenStore.open(home / store_name(plan.config, plan.digests, base.vocabularies))
    if not store:
        return General([], [])
    chosen = np.random.default_rng(0).permutation(len(store.lengths))[:MOST_REPLAYED]
    sources, targets = (
        [own.decode(ids[len(own.prefix) :].tolist()) for ids in store.sentences(chosen, side)]
        for side, own in enumerate(base.vocabularies)
    )
    try:
        data = plan.config.data
        scored = open_corpus(data.valid, data).read_whole(silent) if data.valid else store.held_out
    except InputError:  # It has been moved or deleted since.
        scored = []
    replayed = [Pair(source, target, 0) for source, target in zip(sources, targets, strict=True)]
    return General(replayed, scored[:: 1 + (len(scored) - 1) // MOST_SCORED or 1])
