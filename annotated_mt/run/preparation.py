"""From raw corpora to a token store: survey, hold out, sample, train the tokeniser, tokenise."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.mixture import Part, epoch_weights
from annotated_mt.batching.store import STORE_VERSION, TokenStore, write_store
from annotated_mt.config import Config
from annotated_mt.corpus.cleaning import REASONS
from annotated_mt.corpus.directions import label
from annotated_mt.corpus.legacy import LEGACY_CLEANING
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import Survey, survey_corpora
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, counted, plural
from annotated_mt.files import atomic_folder, explain_write_errors
from annotated_mt.run.inputs import Inputs
from annotated_mt.run.recipe.rules import CorpusFacts
from annotated_mt.storage.run_folder import Plan
from annotated_mt.vocabulary.extension import extend_vocabularies, with_characters, with_tags
from annotated_mt.vocabulary.public import PublicVocabulary
from annotated_mt.vocabulary.vocabulary import Vocabularies, train_vocabularies

MOST_HELD_OUT = 1000  # Of each direction.


class Preparation:
    """Each pass over the text runs when first needed, so a resumed run makes none of them."""

    def __init__(self, inputs: Inputs, report: Report) -> None:
        self.inputs, self.config, self.report = inputs, inputs.config, report
        self.directions = list(dict.fromkeys(corpus.languages for corpus in inputs.train))
        self.validated = {pair.languages for pair in inputs.valid}

    @cached_property
    def survey(self) -> Survey:
        inputs, report = self.inputs, self.report
        watched = {pair.source for pair in inputs.valid + inputs.test}
        survey = survey_corpora(inputs.train, self.config.cleaning, report, watched)
        report(Note(survey.describe()))
        for own in self.directions:
            self.check_enough(survey, own)
        for name, pairs in (("validation", inputs.valid), ("test", inputs.test)):
            if seen := sum(pair.source in survey.overlap for pair in pairs):
                report(
                    Warn(
                        f"{seen:,} of the {len(pairs):,} {name} sentences also occur in the "
                        "training data, which flatters the scores."
                    )
                )
        return survey

    def check_enough(self, survey: Survey, own: tuple[str, ...]) -> None:
        among = survey.where(lambda corpus: corpus.languages == own and not corpus.is_synthetic)
        kept, dropped = int(survey.kept[among].sum()), survey.dropped_among(among)
        commonest, which = max(REASONS, key=dropped.__getitem__), f" for {label(own)}" * bool(own)
        remedy = f"--set {REASONS[commonest]} keeps" if REASONS[commonest] else "Mend"
        advice = f"{remedy} the pairs dropped as {commonest}."
        if kept < (1 if own in self.validated else 2):
            advice = advice if dropped[commonest] else "Give more, or give --valid."
            raise InputError(
                f"{plural(kept, 'pair')}{which} can't be trained and validated on. {advice}"
            )
        if kept < among.sum() / 2:
            self.report(Warn(f"Most of the training data{which} was dropped. {advice}"))

    @cached_property
    def held_out(self) -> NDArray[np.bool_]:
        """Real pairs, of each direction that has none to validate on."""
        survey, held_out = self.survey, np.zeros_like(self.survey.kept)
        real = survey.kept & survey.where(lambda corpus: not corpus.is_synthetic)
        for own in (own for own in self.directions if own not in self.validated):
            among = real & self.of_direction(own)
            count = min(max(int(among.sum()) // 20, 1), MOST_HELD_OUT)
            which = f" of {label(own)}" * bool(own)
            self.report(Note(f"Holding out {plural(count, 'pair')}{which} for validation."))
            held_out |= survey.draw(count, among)
        return held_out

    def held_out_pairs(self) -> list[Pair]:
        return (
            [pair for _, _, pair in self.survey.select(self.held_out)]
            if self.held_out.any()
            else []
        )

    def of_direction(self, own: tuple[str, ...]) -> NDArray[np.bool_]:
        return self.survey.where(lambda corpus: corpus.languages == own)

    @cached_property
    def trained_on(self) -> NDArray[np.bool_]:
        return self.survey.kept & ~self.held_out

    @cached_property
    def parts(self) -> list[Part]:
        split = np.split(self.trained_on, self.survey.ends[:-1])
        return [
            Part(int(kept.sum()), origin, corpus.languages, corpus.is_synthetic)
            for kept, origin, corpus in zip(
                split, self.inputs.origins, self.inputs.train, strict=True
            )
        ]

    @cached_property
    def shown(self) -> dict[tuple[str, ...], float]:
        """The pairs that an epoch has of each direction."""
        weighted = list(zip(self.parts, epoch_weights(self.parts, self.config.data), strict=True))
        return {
            own: sum(part.pairs * weight for part, weight in weighted if part.languages == own)
            for own in self.directions
        }

    def figures(self, own: tuple[str, ...]) -> dict[str, Any]:
        among = self.of_direction(own)
        return {
            "read": int(among.sum()),
            "dropped": self.survey.dropped_among(among),
            "held_out": int(self.held_out[among].sum()),
            "pairs": int(self.trained_on[among].sum()),
            "share": self.shown[own] / sum(self.shown.values()),
        }

    @cached_property
    def samples(self) -> tuple[list[Pair], list[Pair]]:
        """The tokeniser's sample, in which each direction has its share of an epoch. And the
        held-out pairs."""
        wanted, sizes, total = self.held_out.copy(), {}, sum(self.shown.values())
        most = min(self.config.tokenizer.sample_pairs, int(self.trained_on.sum()))
        for own, shown in self.shown.items():
            sizes[own] = max(1, round(most * shown / total))
            wanted |= self.survey.draw(sizes[own], self.trained_on & self.of_direction(own))
        found, held_out = {own: list[Pair]() for own in sizes}, list[Pair]()
        selected = self.survey.select(wanted)
        for index, _, pair in counted(
            selected, "Sampling", "pairs", self.report, int(wanted.sum())
        ):
            (held_out if self.held_out[index] else found[pair.languages]).append(pair)
        return [pair for own in sizes for pair in islice(cycle(found[own]), sizes[own])], held_out

    def facts(self) -> CorpusFacts:
        for own in filter(None, self.directions):
            line = "{pairs:,} of {read:,} pairs, for {share:.0%} of an epoch"
            self.report(Note(f"  {label(own)}: {line.format(**self.figures(own))}"))
        facts = CorpusFacts.of(sum(self.shown.values()), self.samples[0])
        return facts._replace(valid_pairs=len(self.inputs.valid) + len(self.samples[1]))

    def vocabularies(self, config: Config, inherited: Vocabularies | None) -> Vocabularies:
        if inherited and isinstance(inherited.source, PublicVocabulary):
            pairs = (pair[:2] for _, _, pair in self.survey.select(self.trained_on))
            return with_characters(inherited, pairs, self.report)
        return with_tags(self.inputs.vocabularies or self.learned(config, inherited), config.data)

    def learned(self, config: Config, inherited: Vocabularies | None) -> Vocabularies:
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
                "corpus_sizes": [part.pairs for part in self.parts],
                "parts": self.parts,
                "directions": {label(own): self.figures(own) for own in self.directions if own},
                "read": len(self.survey.verdicts),
                "dropped": self.survey.dropped,
                "replayed": len(replayed),
            }
            held_out = self.samples[1]
            is_ours = not (self.inputs.vocabularies or self.config.training.init)
            by_word = is_ours and self.config.tokenizer.algorithm == "bpe"
            pairs = chain((pair for _, _, pair in self.survey.select(self.trained_on)), replayed)
            total = int(self.trained_on.sum()) + len(replayed)
            progress = counted(pairs, "Tokenising", "pairs", self.report, total)

            def tags(pair: Pair) -> list[int]:
                tgt = pair.languages[1] if pair.languages else self.config.data.tgt
                return known_tags(tgt, pair.is_synthetic)

            known_tags = cache(vocabularies.source.tags)
            shutil.rmtree(folder, ignore_errors=True)
            with atomic_folder(folder) as partial:
                write_store(
                    partial, progress, held_out, vocabularies, by_word, info, self.report, tags
                )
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
        *digests.get("data.synthetic", []),
    ]
    if config.data.has_lists:  # Pairs are held out for the directions that it lacks.
        causes += digests.get("data.valid", [])
    if isinstance(
        vocabularies.source, PublicVocabulary
    ):  # One segmenter, and many tables and tags.
        causes += [[own.table, own.encode([""])] for own in vocabularies]
    return hashlib.sha256(json.dumps(causes).encode()).hexdigest()[:16]
