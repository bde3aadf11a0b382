"""The filter's pass over the corpora. It holds one block of text at a time, and a few numbers for
each pair. Each corpus gets thresholds of its own, so that a dirty one costs a clean one nothing."""

import math
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotated_mt.config import CleaningConfig, DataConfig
from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.filtering.blocks import BlockEncoder
from annotated_mt.corpus.filtering.decoys import TextPair, make_decoys
from annotated_mt.corpus.filtering.language import foreign_lines, learn_language
from annotated_mt.corpus.filtering.measures import Measures, measure
from annotated_mt.corpus.filtering.mismatch import mismatches
from annotated_mt.corpus.filtering.near_copies import near_copies, usually_translated
from annotated_mt.corpus.filtering.swapped_sides import wrong_way_round
from annotated_mt.corpus.lexicon_sample import AlignedSample, align_samples
from annotated_mt.corpus.survey import KEPT, VERDICT_INDEX, PairMask, Survey, survey_corpora
from annotated_mt.events import Note, Report, Warn, counted
from annotated_mt.host import release_freed_memory
from annotated_mt.languages import language_code
from annotated_mt.lexicon.sentences import Ints

FEWEST_PAIRS = 500  # From fewer pairs of a direction, too little is learned to judge any of them.
IDENTIFIED_LINES = 1500  # Of each side, to learn what its language is like.
DECOYS = 1500  # Of each kind, for each corpus.
BLOCK_CHARACTERS = 400_000
FEWEST_BLOCKS = 10  # A block is judged by the other pairs, so it must be a small part of them all.


class CleanedCorpora(NamedTuple):
    survey: Survey
    samples: dict[tuple[str, ...], AlignedSample]  # By direction. None are made with no filter.


class JudgedBlock(NamedTuple):
    verdicts: NDArray[np.int8]  # By the rules for near copies and for languages.
    measures: Measures
    decoys: Measures
    origins: Ints  # The pairs that the decoys were made from, by their index in the survey.


class Judge:
    """What the sample of one direction says, and how to judge a block of its pairs by that."""

    def __init__(
        self, sample: AlignedSample, languages: Sequence[str], config: CleaningConfig
    ) -> None:
        self.alignment, self.sample_indices = sample
        self.config = config
        self.encode = BlockEncoder(self.alignment.ids)
        self.counts = self.alignment.counts(np.arange(len(self.sample_indices)))
        if config.language:
            self.is_usually_translated = usually_translated(self.alignment)
            step = math.ceil(len(self.sample_indices) / IDENTIFIED_LINES)
            lines = self.encode(*(texts[::step] for texts in self.alignment.texts))
            self.languages = [
                learn_language(side, language_code(name), len(self.alignment.ids))
                for side, name in zip(lines, languages, strict=True)
            ]

    def judge(self, indices: Ints, pairs: list[TextPair], decoy_share: float) -> JudgedBlock:
        """Judge and measure the pairs with these `indices`, and decoys made from a share of them.

        A pair would vouch for itself if it had been counted, so the block's counts are left out.
        """
        first, last = self.sample_indices.searchsorted([indices[0], indices[-1] + 1])
        in_block = self.alignment.counts(np.arange(first, last))
        forward = self.alignment.forward.fitted_to(self.counts[0].without(in_block[0]))
        backward = self.alignment.backward.fitted_to(self.counts[1].without(in_block[1]))
        block = self.encode(*zip(*pairs, strict=True))
        verdicts = np.full(len(pairs), KEPT, np.int8)
        if self.config.language:
            for side, language in zip(block, self.languages, strict=True):
                verdicts[foreign_lines(side, language)] = VERDICT_INDEX["language"]
            if self.config.copies:
                is_copy = near_copies(block, self.is_usually_translated, self.config.short_copies)
                verdicts[is_copy] = VERDICT_INDEX["copy"]
        origins, decoys = make_decoys(pairs, math.ceil(decoy_share * len(pairs)))
        decoy_measures = measure(self.encode(*zip(*decoys, strict=True)), forward, backward)
        measures = measure(block, forward, backward).compact()
        return JudgedBlock(verdicts, measures, decoy_measures, indices[origins])


def clean_corpora(
    corpora: Sequence[Corpus],
    data: DataConfig,
    config: CleaningConfig,
    report: Report,
    watched: Collection[str] = (),
) -> CleanedCorpora:
    """Decide which training pairs are dropped: by the plain rules first, and then by the filter.
    `watched` is as for `survey_corpora`."""
    survey = survey_corpora(corpora, config, report, watched)
    if not (config.language or config.mismatch):
        return CleanedCorpora(survey, {})
    if config.language:
        for warning in wrong_way_round(corpora, data):
            report(Warn(warning))
    samples = align_samples(survey)
    return CleanedCorpora(filter_survey(survey, samples, data, config, report), samples)


def filter_survey(
    survey: Survey,
    samples: Mapping[tuple[str, ...], AlignedSample],
    data: DataConfig,
    config: CleaningConfig,
    report: Report,
) -> Survey:
    """The survey with the filter's verdicts, and with a score for each pair that it measured.

    `samples` has the estimate for each direction. Back-translated pairs are left as they are.
    """
    judges = {
        direction: Judge(sample, direction or data.directions[0], config)
        for direction, sample in samples.items()
        if len(sample.indices) >= FEWEST_PAIRS
    }
    if len(judges) < len(samples):
        report(
            Note(
                f"Fewer than {FEWEST_PAIRS} pairs of two languages are too few to judge, so none "
                "of them is dropped as a mismatch or for its language."
            )
        )
    wanted = survey.kept & survey.where(lambda x: x.languages in judges and not x.is_synthetic)
    verdicts, scores = survey.verdicts.copy(), survey.scores.copy()
    for corpus_number, blocks in groupby(blocks_of(survey, wanted, report), lambda x: x[0]):
        judge = judges[survey.corpora[corpus_number].languages]
        indices = survey.indices_in(corpus_number, wanted)
        judged = judge_blocks(judge, (block for _, block in blocks), DECOYS / len(indices))
        verdicts[indices] = np.concatenate([block.verdicts for block in judged])
        measures = joined([block.measures for block in judged])
        decoys = joined([block.decoys for block in judged])
        origins = indices.searchsorted(np.concatenate([block.origins for block in judged]))
        del judged  # Of millions of pairs, the blocks' own copies take much memory.
        release_freed_memory()
        scores[indices] = measures.scores
        if config.mismatch:
            is_bad = mismatches(measures, decoys, origins, verdicts[indices] == KEPT)
            verdicts[indices[is_bad]] = VERDICT_INDEX["mismatch"]
    return replace(survey, verdicts=verdicts, scores=scores)


def judge_blocks(
    judge: Judge, blocks: Iterator[tuple[Ints, list[TextPair]]], decoy_share: float
) -> list[JudgedBlock]:
    """Judge the blocks in two threads, so that NumPy works on one while Python cuts up another.
    Only a few blocks are read ahead."""
    results: list[Future[JudgedBlock]] = []
    with ThreadPoolExecutor(2) as pool:
        for indices, pairs in blocks:
            results.append(pool.submit(judge.judge, indices, pairs, decoy_share))
            wait(results[-3:-2])
    return [result.result() for result in results]


def blocks_of(
    survey: Survey, wanted: PairMask, report: Report
) -> Iterator[tuple[int, tuple[Ints, list[TextPair]]]]:
    """Read the `wanted` pairs, and yield them in blocks: the number of the corpus, the pairs'
    indices in the survey, and their text."""
    if not wanted.any():
        return
    rows = counted(survey.select(wanted), "Filtering", "pairs", report, int(wanted.sum()))
    for corpus_number in range(len(survey.corpora)):
        indices = survey.indices_in(corpus_number, wanted)
        if not len(indices):
            continue
        ends = (survey.source_lengths[indices] + survey.target_lengths[indices] + 1).cumsum()
        size = min(BLOCK_CHARACTERS, ends[-1] / FEWEST_BLOCKS)
        for block in np.split(indices, np.flatnonzero(np.diff(ends // size)) + 1):
            yield corpus_number, (block, [pair[:2] for _, _, pair in islice(rows, len(block))])
    deque(rows, maxlen=0)  # Reading to the end checks that no file has changed.


def joined(blocks: list[Measures]) -> Measures:
    return Measures(*map(np.concatenate, zip(*blocks, strict=True)))
