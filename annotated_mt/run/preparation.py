"""From raw corpora to a token store: survey, hold out, sample, train the tokeniser, tokenise."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import filelock
import numpy as np
from numpy.typing import NDArray

from annotated_mt.config import Config
from annotated_mt.data.cleaning import REASONS
from annotated_mt.data.legacy import LEGACY_CLEANING
from annotated_mt.data.pair import Pair
from annotated_mt.data.public_vocabulary import PublicVocabulary
from annotated_mt.data.store import STORE_VERSION, TokenStore, write_store
from annotated_mt.data.survey import Survey, survey_corpora
from annotated_mt.data.vocabulary import Vocabularies, train_vocabularies
from annotated_mt.data.vocabulary_extension import extend_vocabularies, with_characters
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, counted, plural
from annotated_mt.files import atomic_folder, explain_write_errors
from annotated_mt.run.inputs import Inputs
from annotated_mt.run.recipe import CorpusFacts
from annotated_mt.storage.run_folder import Plan

MOST_HELD_OUT = 1000


class Preparation:
    """Each pass over the text runs when first needed, so a resumed run makes none of them."""

    def __init__(self, inputs: Inputs, report: Report) -> None:
        self.inputs, self.config, self.report = inputs, inputs.config, report

    @cached_property
    def survey(self) -> Survey:
        inputs, report = self.inputs, self.report
        watched = {pair.source for pair in inputs.valid + inputs.test}
        survey = survey_corpora(inputs.train, self.config.cleaning, report, watched)
        report(Note(survey.describe()))
        kept, commonest = int(survey.kept.sum()), max(REASONS, key=survey.dropped.__getitem__)
        remedy = f"--set {REASONS[commonest]} keeps" if REASONS[commonest] else "Mend"
        advice = f"{remedy} the pairs dropped as {commonest}."
        if kept < (1 if inputs.valid else 2):
            advice = advice if survey.dropped[commonest] else "Give more, or give --valid."
            raise InputError(f"{plural(kept, 'pair')} can't be trained and validated on. {advice}")
        if kept < len(survey.verdicts) / 2:
            report(Warn(f"Most of the training data was dropped. {advice}"))
        for name, pairs in (("validation", inputs.valid), ("test", inputs.test)):
            if seen := sum(pair.source in survey.overlap for pair in pairs):
                report(
                    Warn(
                        f"{seen:,} of the {len(pairs):,} {name} sentences also occur in the "
                        "training data, which flatters the scores."
                    )
                )
        return survey

    @cached_property
    def held_out(self) -> NDArray[np.bool_]:
        kept = self.survey.kept
        count = 0 if self.inputs.valid else min(max(int(kept.sum()) // 20, 1), MOST_HELD_OUT)
        if count:
            self.report(Note(f"Holding out {plural(count, 'pair')} for validation."))
        return self.survey.draw(count, kept)

    @cached_property
    def trained_on(self) -> NDArray[np.bool_]:
        return self.survey.kept & ~self.held_out

    @cached_property
    def corpus_sizes(self) -> list[int]:
        return [int(part.sum()) for part in np.split(self.trained_on, self.survey.ends[:-1])]

    @cached_property
    def samples(self) -> tuple[list[Pair], list[Pair]]:
        """The tokeniser's sample, and the held-out pairs."""
        sample = self.survey.draw(self.config.tokenizer.sample_pairs, self.trained_on)
        wanted = sample | self.held_out
        found: tuple[list[Pair], list[Pair]] = ([], [])
        selected = self.survey.select(wanted)
        for index, _, pair in counted(
            selected, "Sampling", "pairs", self.report, int(wanted.sum())
        ):
            found[int(self.held_out[index])].append(pair)
        return found

    def facts(self) -> CorpusFacts:
        weights = self.config.data.weights or [1.0] * len(self.corpus_sizes)
        facts = CorpusFacts.of(float(np.dot(self.corpus_sizes, weights)), self.samples[0])
        return facts._replace(valid_pairs=len(self.inputs.valid or self.samples[1]))

    def vocabularies(self, config: Config, inherited: Vocabularies | None) -> Vocabularies:
        if self.inputs.vocabularies:
            return self.inputs.vocabularies
        if inherited and isinstance(inherited.source, PublicVocabulary):
            pairs = (pair for _, _, pair in self.survey.select(self.trained_on))
            return with_characters(inherited, pairs, self.report)
        if inherited and not config.tokenizer.extend:
            return inherited
        sample = self.samples[0]
        self.report(Note(f"Learning the vocabulary from {plural(len(sample), 'pair')}."))
        sources, targets = [pair.source for pair in sample], [pair.target for pair in sample]
        if inherited:
            count = config.tokenizer.extend
            return extend_vocabularies(inherited, sources, targets, count, self.report)
        return train_vocabularies(sources, targets, config.tokenizer, self.report)

    def store(
        self, vocabularies: Vocabularies, plan: Plan, home: Path, replayed: Sequence[Pair]
    ) -> Path:
        """The store's folder under `home`, for these inputs and settings. It is made if need be."""
        folder = home / store_name(plan.config, plan.digests, vocabularies)
        with explain_write_errors(home):
            home.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(home / ".lock"):  # Several runs may share `home`.
            if TokenStore.open(folder):
                self.report(Note(f"Reusing the tokenised text in {folder}."))
                return folder
            info = {
                "corpus_sizes": self.corpus_sizes,
                "read": len(self.survey.verdicts),
                "dropped": self.survey.dropped,
                "replayed": len(replayed),
            }
            held_out = self.samples[1]
            is_ours = not (self.inputs.vocabularies or self.config.training.init)
            by_word = is_ours and self.config.tokenizer.algorithm == "bpe"
            pairs = chain((pair for _, _, pair in self.survey.select(self.trained_on)), replayed)
            total = sum(self.corpus_sizes) + len(replayed)
            progress = counted(pairs, "Tokenising", "pairs", self.report, total)
            shutil.rmtree(folder, ignore_errors=True)
            with atomic_folder(folder) as partial:
                write_store(partial, progress, held_out, vocabularies, by_word, info, self.report)
            return folder


def store_name(config: Config, digests: dict[str, list[str]], vocabularies: Vocabularies) -> str:
    reading = {"src", "tgt", "columns", "encoding", "delimiter", "quotes", "sheet"}
    cleaning = config.cleaning.model_dump()
    if LEGACY_CLEANING.items() <= cleaning.items():  # Its store was named without these keys.
        cleaning = config.cleaning.model_dump(exclude=set(LEGACY_CLEANING))
    causes = [
        STORE_VERSION,
        digests["data.train"],
        bool(config.data.valid),
        config.data.model_dump(include=reading),
        cleaning,
        [hashlib.sha256(each.segmenter.proto).hexdigest() for each in vocabularies],
        *digests.get("replayed", []),
    ]
    if isinstance(
        vocabularies.source, PublicVocabulary
    ):  # One segmenter, and many tables and tags.
        causes += [[own.table, own.encode([""])] for own in vocabularies]
    return hashlib.sha256(json.dumps(causes).encode()).hexdigest()[:16]
