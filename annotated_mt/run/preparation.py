"""From raw corpora to a token store: clean, hold out, sample, train the tokeniser, tokenise."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from annotated_mt.batching.mixture import CorpusPart, epoch_weights
from annotated_mt.batching.store import STORE_VERSION, TokenStore, write_store
from annotated_mt.config import Languages, TokenizerConfig
from annotated_mt.corpus.cleaning import REASONS
from annotated_mt.corpus.directions import label
from annotated_mt.corpus.filtering.judging import CleanedCorpora, clean_corpora
from annotated_mt.corpus.held_out import choose_held_out
from annotated_mt.corpus.lexicon_sample import align_samples
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.survey import PairMask, Survey
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, counted, plural
from annotated_mt.files import atomic_folder, explain_write_errors, write_bytes
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.run.finetune.ancestors import earlier_split
from annotated_mt.run.inputs import Inputs
from annotated_mt.run.recipe.forecast import CorpusFacts
from annotated_mt.storage.migrations import held_out_before_version_4
from annotated_mt.storage.run_folder import RunFolder, RunRecord
from annotated_mt.vocabulary.extension import extend_vocabularies, with_characters, with_tags
from annotated_mt.vocabulary.public import PublicVocabulary
from annotated_mt.vocabulary.vocabulary import Vocabularies, train_vocabularies

DirectionKey = tuple[str, ...]  # Two languages, or none in a run with only one direction.


class Samples(NamedTuple):
    for_tokenizer: list[Pair]
    held_out: list[Pair]


class Preparation:
    """The passes over the training text. Each runs once, when its result is first needed."""

    def __init__(self, inputs: Inputs, report: Report, resumed: RunRecord | None = None) -> None:
        """`resumed` is the record of a run that has begun, if its text must be read again."""
        self.inputs, self.config, self.report = inputs, inputs.config, report
        self.resumed = resumed
        self.directions = list(dict.fromkeys(corpus.languages for corpus in inputs.train))
        self.with_validation_pairs = {pair.languages for pair in inputs.valid}

    @cached_property
    def cleaned(self) -> CleanedCorpora:
        """The first passes over the training text, which decide which pairs cleaning keeps.

        It reports the counts, refuses a direction with too few pairs, and warns if validation or
        test sentences occur among them.
        """
        inputs, report = self.inputs, self.report
        watched = {pair.source for pair in inputs.valid + inputs.test}
        cleaned = clean_corpora(
            inputs.train, self.config.data, self.config.cleaning, report, watched
        )
        survey = cleaned.survey
        report(Note(survey.describe()))
        for direction in self.directions:
            self.check_enough(survey, direction)
        for name, pairs in (("validation", inputs.valid), ("test", inputs.test)):
            if seen := sum(pair.source in survey.overlap for pair in pairs):
                report(
                    Warn(
                        f"{seen:,} of the {len(pairs):,} {name} sentences also occur in the "
                        "training data, which flatters the scores."
                    )
                )
        return cleaned

    @property
    def survey(self) -> Survey:
        return self.cleaned.survey

    def check_enough(self, survey: Survey, direction: DirectionKey) -> None:
        """Refuse a direction that cleaning has left too few pairs, and warn if it took most."""
        real = survey.where(
            lambda corpus: corpus.languages == direction and not corpus.is_synthetic
        )
        kept, dropped = int(survey.kept[real].sum()), survey.dropped_among(real)
        commonest = max(REASONS, key=dropped.__getitem__)
        which = f" for {label(direction)}" if direction else ""
        remedy = f"--set {REASONS[commonest]} keeps" if REASONS[commonest] else "Mend"
        advice = f"{remedy} the pairs dropped as {commonest}."
        if kept < (1 if direction in self.with_validation_pairs else 2):
            advice = advice if dropped[commonest] else "Give more, or give --valid."
            raise InputError(
                f"{plural(kept, 'pair')}{which} can't be trained and validated on. {advice}"
            )
        if kept < real.sum() / 2:
            self.report(Warn(f"Most of the training data{which} was dropped. {advice}"))

    @cached_property
    def held_out(self) -> PairMask:
        """Which pairs are held out of training for validation, of which the user is told. Only a
        direction with no validation pairs gives any, and only real ones."""
        survey = self.survey
        held_out = np.zeros_like(survey.kept)
        real = survey.kept & survey.where(lambda corpus: not corpus.is_synthetic)
        for direction in self.directions:
            if direction not in self.with_validation_pairs:
                chosen = self.held_out_among(real & self.of_direction(direction), direction)
                if count := int(chosen.sum()):
                    which = f" of {label(direction)}" if direction else ""
                    self.report(Note(f"Holding out {plural(count, 'pair')}{which} for validation."))
                held_out |= chosen
        return held_out

    def held_out_among(self, candidates: PairMask, direction: DirectionKey) -> PairMask:
        """The pairs to hold out among one direction's `candidates`. A run that is read again keeps
        those that it began with, and a fine-tuning run respects the split of its base."""
        if self.resumed and self.resumed.held_out is None:
            return held_out_before_version_4(self.survey, candidates)
        if self.resumed:
            return candidates & np.isin(np.arange(len(candidates)), self.resumed.held_out or [])
        base = self.config.training.init
        earlier = earlier_split(base, self.languages_of(direction)) if base else None
        return choose_held_out(self.survey, candidates, earlier)

    def languages_of(self, direction: DirectionKey) -> Languages:
        """A direction's source and target language, also in a run that has only one."""
        src, tgt = direction or self.config.data.directions[0]
        return src, tgt

    def held_out_pairs(self) -> list[Pair]:
        return list(self.read(self.held_out)) if self.held_out.any() else []

    def read(self, wanted: PairMask) -> Iterator[Pair]:
        """One more pass over the files, which yields the `wanted` pairs."""
        return (pair for _, _, pair in self.survey.select(wanted))

    def of_direction(self, direction: DirectionKey) -> PairMask:
        """For each pair that was read, whether it is in this direction."""
        return self.survey.where(lambda corpus: corpus.languages == direction)

    @cached_property
    def trained_on(self) -> PairMask:
        """For each pair that was read, whether cleaning kept it and it is not held out."""
        return self.survey.kept & ~self.held_out

    @cached_property
    def parts(self) -> list[CorpusPart]:
        """For each corpus, how many pairs it gives to training, and of what kind."""
        masks = np.split(self.trained_on, self.survey.ends[:-1])
        return [
            CorpusPart(int(mask.sum()), origin, corpus.languages, corpus.is_synthetic)
            for mask, origin, corpus in zip(
                masks, self.inputs.origins, self.inputs.train, strict=True
            )
        ]

    @cached_property
    def pairs_per_epoch(self) -> dict[DirectionKey, float]:
        """How many pairs an epoch shows in each direction, counting repeats."""
        pairs = dict.fromkeys(self.directions, 0.0)
        weights = epoch_weights(self.parts, self.config.data)
        for part, weight in zip(self.parts, weights, strict=True):
            pairs[part.languages] += part.pairs * weight
        return pairs

    def figures(self, direction: DirectionKey) -> dict[str, Any]:
        """What a multilingual run's summary says of one direction's data."""
        among = self.of_direction(direction)
        return {
            "read": int(among.sum()),
            "dropped": self.survey.dropped_among(among),
            "held_out": int(self.held_out[among].sum()),
            "pairs": int(self.trained_on[among].sum()),
            "share": self.pairs_per_epoch[direction] / sum(self.pairs_per_epoch.values()),
        }

    @cached_property
    def samples(self) -> Samples:
        """The pairs that the tokeniser learns from and the held-out ones, both read in one pass. In
        the tokeniser's sample each direction has its share of an epoch, so a small one is
        repeated."""
        sample_size = min(self.config.tokenizer.sample_pairs, int(self.trained_on.sum()))
        epoch_size = sum(self.pairs_per_epoch.values())
        wanted = self.held_out.copy()
        sizes = {}
        for direction, pairs in self.pairs_per_epoch.items():
            sizes[direction] = max(1, round(sample_size * pairs / epoch_size))
            candidates = self.trained_on & self.of_direction(direction)
            wanted |= self.survey.draw(sizes[direction], candidates)
        drawn: dict[DirectionKey, list[Pair]] = {direction: [] for direction in sizes}
        samples = Samples([], [])
        selected = self.survey.select(wanted)
        for index, _, pair in counted(
            selected, "Sampling", "pairs", self.report, int(wanted.sum())
        ):
            if self.held_out[index]:
                samples.held_out.append(pair)
            else:
                drawn[pair.languages].append(pair)
        for direction, size in sizes.items():
            samples.for_tokenizer.extend(islice(cycle(drawn[direction]), size))
        return samples

    def facts(self) -> CorpusFacts:
        """The corpus's size, mean lengths and alphabet, from which the run's settings are chosen.
        For a multilingual run, this also reports each direction's share of an epoch."""
        for direction in filter(None, self.directions):
            line = "{pairs:,} of {read:,} pairs, for {share:.0%} of an epoch"
            self.report(Note(f"  {label(direction)}: {line.format(**self.figures(direction))}"))
        facts = CorpusFacts.of(sum(self.pairs_per_epoch.values()), self.samples.for_tokenizer)
        return facts._replace(valid_pairs=len(self.inputs.valid) + len(self.samples.held_out))

    def lexicons(self) -> dict[Languages, Lexicon]:
        """For each direction, the lexicon of the pairs that are trained on."""
        samples = self.cleaned.samples or align_samples(self.survey)
        return {
            self.languages_of(direction): sample.lexicon(self.trained_on)
            for direction, sample in samples.items()
        }

    def vocabularies(self, config: TokenizerConfig, inherited: Vocabularies | None) -> Vocabularies:
        """The run's vocabularies: the user's, those `inherited` from a base model, or new ones."""
        if inherited and isinstance(inherited.source, PublicVocabulary):
            texts = ((pair.source, pair.target) for pair in self.read(self.trained_on))
            return with_characters(inherited, texts, self.report)
        vocabularies = self.inputs.vocabularies or self.learn_pieces(config, inherited)
        return with_tags(vocabularies, self.config.data)

    def learn_pieces(self, config: TokenizerConfig, inherited: Vocabularies | None) -> Vocabularies:
        """Train SentencePiece on the sample, or add `config.extend` pieces to `inherited` ones."""
        if inherited and not config.extend:
            return inherited
        sample = self.samples.for_tokenizer
        self.report(Note(f"Learning the vocabulary from {plural(len(sample), 'pair')}."))
        sources, targets = [pair.source for pair in sample], [pair.target for pair in sample]
        if inherited:
            return extend_vocabularies(inherited, sources, targets, config.extend, self.report)
        return train_vocabularies(sources, targets, config, self.report)

    def store(
        self,
        vocabularies: Vocabularies,
        record: RunRecord,
        run: RunFolder,
        replayed: Sequence[Pair] = (),
    ) -> TokenStore:
        """The tokenised training text for the run's inputs and settings, which is made unless it
        exists already. `replayed` are general pairs for fine-tuning, and go after the others."""
        home = run.stores(record.config.data)
        folder = home / store_name(record, vocabularies)
        with explain_write_errors(home):
            home.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(home / ".lock"):  # Several runs may share `home`.
            if store := TokenStore.open(folder):
                self.report(Note(f"Reusing the tokenised text in {folder}."))
                return store
            shutil.rmtree(folder, ignore_errors=True)
            self.tokenize(folder, vocabularies, replayed)
            return TokenStore(folder)

    def tokenize(self, folder: Path, vocabularies: Vocabularies, replayed: Sequence[Pair]) -> None:
        """The last pass, which writes the training pairs and then the `replayed` ones as ids."""
        info = {
            "corpus_sizes": [part.pairs for part in self.parts],
            "parts": self.parts,
            "directions": {label(key): self.figures(key) for key in self.directions if key},
            "read": len(self.survey.verdicts),
            "dropped": self.survey.dropped,
            "replayed": len(replayed),
        }
        held_out = self.samples.held_out
        is_trained_here = not (self.inputs.vocabularies or self.config.training.init)
        by_word = is_trained_here and self.config.tokenizer.algorithm == "bpe"
        pairs = chain(self.read(self.trained_on), replayed)
        total = int(self.trained_on.sum()) + len(replayed)
        progress = counted(pairs, "Tokenising", "pairs", self.report, total)
        cached_tags = cache(vocabularies.source.tags)

        def tags(pair: Pair) -> list[int]:
            tgt = pair.languages[1] if pair.languages else self.config.data.tgt
            return cached_tags(tgt, pair.is_synthetic)

        with atomic_folder(folder) as partial:
            write_store(partial, progress, held_out, vocabularies, by_word, info, self.report, tags)
            scores = self.survey.scores[self.trained_on]
            write_bytes(partial / "scores.bin", scores.astype("<f4").tobytes())


def store_name(record: RunRecord, vocabularies: Vocabularies) -> str:
    """The name of the folder for a run's tokenised text. It is a digest of all that decides the
    content, so that runs share a folder exactly when it suits them both."""
    data, digests = record.config.data, record.digests
    reading = {"src", "tgt", "columns", "encoding", "delimiter", "quotes", "sheet"}
    ingredients = [
        STORE_VERSION,
        {name: digests.get(name) for name in ("data.train", "data.synthetic", "replayed")},
        record.held_out,
        data.model_dump(include=reading),
        record.config.cleaning.model_dump(),
        [hashlib.sha256(side.segmenter.proto).hexdigest() for side in vocabularies],
    ]
    if isinstance(vocabularies.source, PublicVocabulary):  # Its table and its tags can vary too.
        ingredients += [[side.table, side.encode([""])] for side in vocabularies]
    return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:16]
