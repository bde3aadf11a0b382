"""One streaming pass over the training corpora that decides which pairs are kept.

The survey keeps a few numbers for each pair, and none of the text, so a corpus need not fit in
memory. A set of pairs is a boolean mask over all the pairs that were read, and `Survey.select`
reads the corpora again to get their text.
"""

import math
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotated_mt.config import CleaningConfig
from annotated_mt.corpus.cleaning import REASONS, reason_to_drop, weighted_length
from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.line_shifts import describe_slips, find_slips
from annotated_mt.corpus.mojibake import Mojibake
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.residue import Residue
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, counted, plural, silent

# A pair's verdict is the reason to drop it, or None if it is kept. It is stored as an index here.
VERDICTS = (None, *REASONS)
VERDICT_INDEX = {verdict: index for index, verdict in enumerate(VERDICTS)}
KEPT = VERDICT_INDEX[None]
PairMask = NDArray[np.bool_]  # One value for each pair that was read.


@dataclass(frozen=True)
class Survey:
    corpora: Sequence[Corpus]
    ends: list[int]  # Where each corpus ends in the arrays below, which cover all pairs read.
    verdicts: NDArray[np.uint8]  # Indices into VERDICTS.
    source_lengths: NDArray[np.uint32]  # As `weighted_length` counts them.
    target_lengths: NDArray[np.uint32]
    source_hashes: NDArray[np.uint32]  # As `source_hash` makes them.
    scores: NDArray[np.float32]  # The filter's, higher for a likelier translation, or else NaN.
    overlap: set[str]  # The validation and test sentences that are the source of a kept pair.

    @property
    def kept(self) -> PairMask:
        """A new boolean mask over all the pairs read, which is true where cleaning keeps one."""
        return self.verdicts == KEPT

    @property
    def dropped(self) -> dict[str, int]:
        """The number of pairs that were dropped for each reason."""
        return self.dropped_among(slice(None))

    def dropped_among(self, pairs: PairMask | slice) -> dict[str, int]:
        """How many of some pairs, given as a mask or a slice, were dropped for each reason."""
        counts = np.bincount(self.verdicts[pairs], minlength=len(VERDICTS))
        return {reason: int(counts[VERDICT_INDEX[reason]]) for reason in REASONS}

    def where(self, condition: Callable[[Corpus], bool]) -> PairMask:
        """A mask of all the pairs, kept or not, of the corpora that meet a condition."""
        sizes = np.diff([0, *self.ends])
        return np.repeat([condition(corpus) for corpus in self.corpora], sizes)

    def indices_in(self, corpus_number: int, wanted: PairMask) -> NDArray[np.int64]:
        """The indices of the `wanted` pairs that are in one of the corpora."""
        start, end = [0, *self.ends][corpus_number : corpus_number + 2]
        return start + np.flatnonzero(wanted[start:end])

    def score_of(self, index: int) -> float | None:
        """The filter's score for one pair, or None if it made none."""
        score = float(self.scores[index])
        return None if math.isnan(score) else round(score, 3)

    def describe(self) -> str:
        """A note for the user on how many pairs were read, kept and dropped."""
        text = f"Read {plural(len(self.verdicts), 'pair')} and kept {int(self.kept.sum()):,}."
        if reasons := describe_dropped(self.dropped):
            text += f" Dropped: {reasons}. `amt data --dropped` lists them."
        return text

    def select(self, wanted: PairMask) -> Iterator[tuple[int, Corpus, Pair]]:
        """Read the corpora again, and yield (index, corpus, pair) for each pair that is `wanted`.

        The survey keeps no text, so this is the way to get it. `wanted` is a mask over all the
        pairs. It is an error if a corpus has changed its length.
        """
        is_wanted = wanted.tobytes()  # Indexing bytes is much faster than indexing an array.
        index = 0
        for corpus, end in zip(self.corpora, self.ends, strict=True):
            for pair in corpus.pairs(silent):
                if index < end and is_wanted[index]:
                    yield index, corpus, pair
                index += 1
            if index != end:
                raise InputError(f"{corpus.name} changed while it was being read. Run this again.")

    def draw(self, count: int, among: PairMask) -> PairMask:
        """A mask of `count` random pairs from the mask `among`, or of all if it has no more.

        The seed is fixed, so that the same command draws the same pairs.
        """
        indices = np.flatnonzero(among)
        drawn = np.random.default_rng(0).choice(indices, min(count, len(indices)), replace=False)
        mask = np.zeros_like(among)
        mask[drawn] = True
        return mask


class CorpusScan:
    """What is kept of each pair of one corpus while it is read, in compact arrays."""

    def __init__(self) -> None:
        self.verdicts = bytearray()  # Indices into VERDICTS. No duplicate has been found yet.
        self.lines = array("I")
        self.source_lengths = array("I")
        self.target_lengths = array("I")
        self.source_hashes = array("I")
        self.hashes = bytearray()  # Eight bytes for each pair that has no reason to be dropped.
        self.overlap: set[str] = set()
        self.residue = Residue()
        self.mojibake = Mojibake()


def survey_corpora(
    corpora: Sequence[Corpus], config: CleaningConfig, report: Report, watched: Collection[str] = ()
) -> Survey:
    """Read each corpus once, decide which pairs cleaning drops and why, and warn of faults.

    `watched` has the validation and test sentences, so that the survey can tell which of them are
    also in the training data. A corpus with no pairs is refused.
    """
    scans = []
    for corpus in corpora:
        scan = scan_corpus(corpus, config, watched, report)
        if not scan.lines:
            raise InputError(f"{corpus.name} holds no pairs. Check that it is the right file.")
        for warning in scan_warnings(scan, corpus.name):
            report(Warn(warning))
        scans.append(scan)
    verdicts = concatenate_buffers([scan.verdicts for scan in scans], np.uint8)
    if config.duplicates:
        mark_duplicates(verdicts, concatenate_buffers([scan.hashes for scan in scans], np.uint64))
    return Survey(
        corpora=corpora,
        ends=list(accumulate(len(scan.lines) for scan in scans)),
        verdicts=verdicts,
        source_lengths=concatenate_buffers([scan.source_lengths for scan in scans], np.uint32),
        target_lengths=concatenate_buffers([scan.target_lengths for scan in scans], np.uint32),
        source_hashes=concatenate_buffers([scan.source_hashes for scan in scans], np.uint32),
        scores=np.full(len(verdicts), np.nan, np.float32),
        overlap={sentence for scan in scans for sentence in scan.overlap},
    )


def scan_corpus(
    corpus: Corpus, config: CleaningConfig, watched: Collection[str], report: Report
) -> CorpusScan:
    """Read one corpus, and record each pair's lengths, hash and reason to be dropped, if any.

    `watched` has the validation and test sentences, and those that are the source of a kept pair
    are recorded too.
    """
    scan = CorpusScan()
    # The direction is part of a pair's hash, because the same pair in another is no duplicate.
    direction = " ".join(corpus.languages).encode()
    for pair in counted(corpus.pairs(report), "Reading", "pairs", report):
        source_length = weighted_length(pair.source)
        target_length = weighted_length(pair.target)
        reason = reason_to_drop(pair, source_length, target_length, config)
        scan.verdicts.append(VERDICT_INDEX[reason])
        scan.lines.append(pair.line)
        scan.source_lengths.append(source_length)
        scan.target_lengths.append(target_length)
        scan.source_hashes.append(source_hash(pair.source))
        scan.residue.see(pair.line, pair.source, pair.target)
        scan.mojibake.see(pair.line, pair.source, pair.target)
        if reason is None:
            # UTF-8 never has the byte FF, so it can separate the two sides.
            content = direction + pair.source.encode() + b"\xff" + pair.target.encode()
            scan.hashes += blake2b(content, digest_size=8).digest()
            if pair.source in watched:
                scan.overlap.add(pair.source)
    return scan


def source_hash(source: str) -> int:
    """A number below 2**32 that depends only on a source's text. It decides which pairs are held
    out, so to change it would move pairs between training and validation as a corpus grows."""
    return int.from_bytes(blake2b(source.encode(), digest_size=4).digest(), "little")


def scan_warnings(scan: CorpusScan, name: str) -> Iterator[str]:
    """Yield warnings of what looks wrong in the corpus `name`, once it has been read.

    That is rows with too many cells, leftover markup or tokeniser's marks, text that was decoded
    wrongly, and sides that are out of step.
    """
    if VERDICT_INDEX["malformed"] in scan.verdicts:
        line = scan.lines[scan.verdicts.index(VERDICT_INDEX["malformed"])]
        yield (
            f"{name}, line {line:,}: this row has more cells than the others. Such rows are "
            "dropped as malformed; to keep them, put quotes around the cell that holds the "
            "delimiter."
        )
    yield from scan.residue.warnings(name, "pairs")
    yield from scan.mojibake.warnings(name)
    if slips := find_slips(scan.source_lengths, scan.target_lengths):
        places = describe_slips(slips, lambda index: scan.lines[index])
        yield (
            f"{name}: the two sides seem to slip out of step {places}. Look there for a missing or "
            "split line."
        )


def mark_duplicates(verdicts: NDArray[np.uint8], hashes: NDArray[np.uint64]) -> None:
    """Mark each kept pair that repeats an earlier one as a duplicate, in place in `verdicts`.

    `verdicts` has each pair's reason to be dropped, or `KEPT`. `hashes` has a hash of each pair
    that is kept so far, in the same order.
    """
    kept_indices = np.flatnonzero(verdicts == KEPT)
    _, first_occurrences = np.unique(hashes, return_index=True)
    verdicts[kept_indices] = VERDICT_INDEX["duplicate"]
    verdicts[kept_indices[first_occurrences]] = KEPT


def concatenate_buffers(buffers: Sequence[Any], dtype: type) -> NDArray[Any]:
    """Join the bytes of some `array.array` or `bytearray` objects into one writable NumPy array."""
    return np.frombuffer(bytearray().join(buffers), dtype)


def describe_dropped(counts: dict[str, int]) -> str:
    """The numbers of dropped pairs in words, as `3 empty, 12 duplicate`, or "" if all are 0."""
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
