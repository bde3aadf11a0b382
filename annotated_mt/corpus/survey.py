"""One streaming pass over the training corpora that decides the fate of every pair.

It keeps a few numbers for each pair, and none of the text.
"""

from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from annotated_mt.config import CleaningConfig
from annotated_mt.corpus.cleaning import REASONS, fault, weighted_length
from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.line_shifts import describe_slips, find_slips
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.residue import Residue
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, counted, plural, silent

VERDICTS = (None, *REASONS)  # None means kept.
KEPT = 0


@dataclass(frozen=True)
class Survey:
    corpora: Sequence[Corpus]
    ends: list[int]  # Where each corpus ends in the arrays below, which cover all pairs read.
    verdicts: NDArray[np.uint8]  # Indices into VERDICTS.
    source_lengths: NDArray[np.uint32]
    target_lengths: NDArray[np.uint32]
    overlap: set[str]  # The watched sentences that are the source of a kept pair.

    @property
    def kept(self) -> NDArray[np.bool_]:
        return self.verdicts == KEPT

    @property
    def dropped(self) -> dict[str, int]:
        return self.dropped_among(slice(None))

    def dropped_among(self, pairs: NDArray[np.bool_] | slice) -> dict[str, int]:
        counts = np.bincount(self.verdicts[pairs], minlength=len(VERDICTS))
        return dict(zip(REASONS, counts[1:].tolist(), strict=True))

    def where(self, test: Callable[[Corpus], bool]) -> NDArray[np.bool_]:
        """The pairs of the corpora that pass a test."""
        return np.repeat(list(map(test, self.corpora)), np.diff([0, *self.ends]))

    def describe(self) -> str:
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in self.dropped.items() if n)
        text = f"Read {plural(len(self.verdicts), 'pair')} and kept {int(self.kept.sum()):,}."
        return f"{text} Dropped: {reasons}. `amt data --dropped` lists them." if reasons else text

    def select(self, wanted: NDArray[np.bool_]) -> Iterator[tuple[int, Corpus, Pair]]:
        """Read the corpora again, and yield the `wanted` pairs with their indices."""
        flags, index = wanted.tobytes(), 0
        for corpus, end in zip(self.corpora, self.ends, strict=True):
            for pair in corpus.pairs(silent):
                if index < end and flags[index]:
                    yield index, corpus, pair
                index += 1
            if index != end:
                raise InputError(f"{corpus.name} changed while it was being read. Run this again.")

    def draw(self, count: int, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A random few of some pairs. The seed is fixed, so that runs can be compared."""
        indices = np.flatnonzero(among)
        chosen = np.zeros_like(among)
        chosen[np.random.default_rng(0).choice(indices, min(count, len(indices)), False)] = True
        return chosen


def survey_corpora(
    corpora: Sequence[Corpus], config: CleaningConfig, report: Report, watched: Collection[str] = ()
) -> Survey:
    verdicts, hashes, overlap, ends = bytearray(), bytearray(), set(), []
    source_lengths, target_lengths = array("I"), array("I")
    codes = {verdict: code for code, verdict in enumerate(VERDICTS)}
    for corpus in corpora:
        start, lines, residue = len(verdicts), array("I"), Residue()
        direction = " ".join(corpus.languages).encode()  # A pair in another is no duplicate.
        for pair in counted(corpus.pairs(report), "Reading", "pairs", report):
            lengths = weighted_length(pair.source), weighted_length(pair.target)
            verdict = fault(pair, *lengths, config)
            verdicts.append(codes[verdict])
            source_lengths.append(lengths[0])
            target_lengths.append(lengths[1])
            lines.append(pair.line)
            residue.see(pair.line, pair.source, pair.target)
            if verdict is None:
                both = direction + pair.source.encode() + b"\xff" + pair.target.encode()
                hashes += blake2b(both, digest_size=8).digest()
                if pair.source in watched:
                    overlap.add(pair.source)
        ends.append(len(verdicts))
        if not lines:
            raise InputError(f"{corpus.name} holds no pairs. Check that it is the right file.")
        if (first := verdicts.find(codes["malformed"], start)) >= 0:
            report(
                Warn(
                    f"{corpus.name}, line {lines[first - start]:,}: this row has more cells than "
                    "the others. Such rows are dropped as malformed; to keep them, put quotes "
                    "around the cell that holds the delimiter."
                )
            )
        for warning in residue.warnings(corpus.name, "pairs"):
            report(Warn(warning))
        if slips := find_slips(source_lengths[start:], target_lengths[start:]):
            report(
                Warn(
                    f"{corpus.name}: the two sides seem to slip out of step "
                    f"{describe_slips(slips, lines.__getitem__)}. Look there for a missing or "
                    "split line."
                )
            )
    judged = np.array(verdicts, dtype=np.uint8)
    if config.duplicates:
        passed = np.flatnonzero(judged == KEPT)
        _, firsts = np.unique(np.frombuffer(hashes, dtype=np.uint64), return_index=True)
        judged[passed] = codes["duplicate"]
        judged[passed[firsts]] = KEPT
    return Survey(
        corpora, ends, judged, np.asarray(source_lengths), np.asarray(target_lengths), overlap
    )
