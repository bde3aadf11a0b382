"""Placing pairs of tags that the model never saw, by asking it which words they were around.

A word of the translation belongs to a phrase of the source if it is likely given that phrase
alone, and unlikely given all but that phrase (after Li et al., 2019). So the translation is scored
on several probes: the whole source, and for each pair, the phrase inside it and the rest. This
needs only scores, so it works with any model and either engine.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from annotated_mt.translation.protect.edits import Edit, OutputWord
from annotated_mt.translation.protect.masking import MaskedText, Method, show
from annotated_mt.vocabulary.vocabulary import Vocabulary

PieceScores = list[float]  # The log-probability of each piece of a translation, given one probe.

MOST_PAIRS = 64  # A sentence with more gets no probes, and only distance counts as evidence.
# Evidence is in nats. These three were chosen on the validation set of Hanneman and Dinu (2020).
PHRASE_ALONE_WEIGHT = 0.3  # Of the probe with only the phrase, against the one without it.
EVIDENCE_THRESHOLD = 2.0  # A word with less evidence is better left outside the pair.
SIZE_PENALTY = 1.0  # For the log of how much larger or smaller than expected a pair comes out.
DISTANCE_PENALTY = 3  # For a word that is a whole sentence away from where the pair was.
PUNCTUATION_PENALTY = 2  # Tags seldom take in the punctuation beside them.
CERTAIN = 20  # The evidence of a word that is a span, whose place in the source is known.


class TagPair(NamedTuple):
    """Two hidden tags or brackets. One stand-in is empty if that half is in another sentence."""

    opening: str
    closing: str
    start: int  # The offset of the opening in the source, or -1.
    end: int  # The offset of the closing, or the length of the source.

    @property
    def is_empty(self) -> bool:
        """Whether it holds nothing, as an element that a script fills does. It gets no words."""
        return bool(self.opening and self.closing) and self.end == self.start + 1


class PairNode(NamedTuple):
    """A pair in the tree of pairs, with all that is needed to place it."""

    pair: TagPair
    evidence: list[float]  # For each word of the output, that it belongs inside the pair.
    expected_words: float
    expected_start: float  # The index of the word that is as far into the output as the pair was.
    children: list["PairNode"]  # The pairs directly inside it.


def hidden_pairs(masked: MaskedText) -> list[TagPair]:
    """The pairs of tags and brackets that were left out of what the model saw, with their offsets.

    They must be put into the translation afterwards. A pair may have only one half in this
    sentence.
    """
    text = masked.text
    pairs = []
    for stand_in, substitute in masked.substitutes.items():
        span = masked.spans[stand_in]
        if not span.partner or substitute.method is not Method.HIDDEN:
            continue
        offset = text.index(stand_in)
        if span.opens and span.partner in text:
            pairs.append(TagPair(stand_in, span.partner, offset, text.index(span.partner)))
        elif span.opens:
            pairs.append(TagPair(stand_in, "", offset, len(text)))
        elif span.partner not in text:
            pairs.append(TagPair("", stand_in, -1, offset))
    return pairs


def probe_sources(
    masked: MaskedText, source: str, final_mark: str, vocabulary: Vocabulary
) -> list[str]:
    """The variants of a source on which its translation is scored, to find where its tags belong.

    The model does not see paired tags, and a word belongs inside a pair if its probability depends
    on the phrase there. First comes the whole `source`. Then each pair has two variants: the phrase
    inside it, and the rest. There are none if the sentence has no pairs, or too many.
    """
    pairs = hidden_pairs(masked)
    if not pairs or len(pairs) > MOST_PAIRS:
        return []
    probes = [source]
    for pair in pairs:
        phrase = masked.text[pair.start + 1 : pair.end]
        rest = masked.text[: max(pair.start, 0)] + masked.text[pair.end :]
        probes.append(show(phrase, masked.substitutes, vocabulary))
        probes.append(show(rest, masked.substitutes, vocabulary) + final_mark)
    return probes


def align_pairs(
    masked: MaskedText,
    output: str,
    words: Sequence[OutputWord],
    span_edits: Sequence[Edit],
    probe_scores: Sequence[PieceScores],
    vocabulary: Vocabulary,
) -> list[Edit]:
    """Edits that put each pair of tags that the model did not see around the right output words.

    The pairs nest as in the source. `probe_scores` are the output's log-probabilities given each
    text of `probe_sources`, and show which words translate a pair's phrase. `span_edits` say where
    the other spans, such as numbers, are in the output.
    """
    pairs = hidden_pairs(masked)
    if not pairs:
        return []
    if probe_scores:
        whole, *others = word_scores(output, words, probe_scores, vocabulary)
        phrases_and_rests = zip(others[::2], others[1::2], strict=True)
        from_model = [model_evidence(whole, phrase, rest) for phrase, rest in phrases_and_rests]
    else:
        from_model = [[0.0] * len(words) for _ in pairs]
    nodes = []
    for pair, evidence in zip(pairs, from_model, strict=True):
        evidence = with_surface_evidence(evidence, pair, masked.text, output, words, span_edits)
        share = (pair.end - pair.start - 1) / len(masked.text)
        start = pair.start / max(len(masked.text) - 2, 1) * (len(words) - 1)
        nodes.append(PairNode(pair, evidence, max(1.0, share * len(words)), start, children=[]))
    return place_siblings(nest(nodes), words, range(len(words)))


def word_scores(
    output: str,
    words: Sequence[OutputWord],
    probe_scores: Sequence[PieceScores],
    vocabulary: Vocabulary,
) -> list[np.ndarray]:
    """Sum the log-probabilities of the output's pieces into those of its words.

    `probe_scores` has the pieces' scores given each of several variants of the source, and the
    result has an array for each variant.
    """
    [ids] = vocabulary.encode([output])
    # The last piece is the end marker, which belongs to no word.
    piece_starts = [len(vocabulary.decode(ids[:n])) for n in range(len(ids) - 1)]
    word_of_piece = np.searchsorted([word.end for word in words], piece_starts, side="right")
    return [
        np.bincount(word_of_piece, weights=scores[:-1], minlength=len(words))[: len(words)]
        for scores in probe_scores
    ]


def model_evidence(whole: np.ndarray, phrase: np.ndarray, rest: np.ndarray) -> list[float]:
    """For each word, how strongly the model ties it to a phrase of the source.

    The arguments are the words' log-probabilities given the whole source, only the phrase, and
    only the rest. Both differences are clipped, so that no single word decides.
    """
    needs_phrase = np.minimum(whole - rest, 12)
    needs_rest = np.clip(whole - phrase, -3, 8)
    return (needs_phrase - PHRASE_ALONE_WEIGHT * needs_rest - EVIDENCE_THRESHOLD).tolist()


def with_surface_evidence(
    evidence: Sequence[float],
    pair: TagPair,
    source_text: str,
    output: str,
    words: Sequence[OutputWord],
    span_edits: Sequence[Edit],
) -> list[float]:
    """Adjust each output word's score for belonging inside a pair of tags, without the model.

    Words far from the pair's position in the source lose some, and so does punctuation. A word that
    is a span, such as a number, is certainly inside the pair if it was so in the source, and else
    certainly outside. `span_edits` say which words those are.
    """
    corrected = []
    for word, score in zip(words, evidence, strict=True):
        position = (word.start + word.end) / 2 / len(output) * len(source_text)
        distance = max(pair.start - position, position - pair.end, 0)
        score -= DISTANCE_PENALTY * distance / len(source_text)
        if not output[word.start].isalnum():
            score -= PUNCTUATION_PENALTY
        for edit in span_edits:
            if edit.text and word.start <= edit.start < word.end:
                was_inside = pair.start < source_text.index(edit.text) < pair.end
                score = CERTAIN if was_inside else -CERTAIN
        corrected.append(score)
    return corrected


def nest(nodes: Sequence[PairNode]) -> list[PairNode]:
    """Arrange pairs of tags in a tree, as they nest in the source, and return the outermost.

    This fills each node's `children` with the pairs directly inside it.
    """
    outermost: list[PairNode] = []
    enclosing: list[PairNode] = []
    for node in sorted(nodes, key=lambda node: (node.pair.start, -node.pair.end)):
        while enclosing and enclosing[-1].pair.end < node.pair.end:
            enclosing.pop()
        siblings = enclosing[-1].children if enclosing else outermost
        siblings.append(node)
        enclosing.append(node)
    return outermost


def place_siblings(
    siblings: Sequence[PairNode], words: Sequence[OutputWord], within: range
) -> list[Edit]:
    """Edits that insert pairs of tags, none of which holds another, around words of the output.

    They share the words whose indices are in `within`. The pairs inside each one are then placed in
    the same way, within the words that it got.
    """
    edits = []
    for run, node in share_out_words(siblings, within):
        end_of_previous = words[run.start - 1].end if run.start else 0
        # An empty pair clings to the word before it, unless it has none within the range.
        leads_range = bool(within) and run.start == within.start
        start = words[run.start].start if run or leads_range else end_of_previous
        end = words[run.stop - 1].end if run else start
        edits.append(Edit(start, start, node.pair.opening))
        for inner in place_siblings(node.children, words, run):
            offset = min(max(inner.start, start), end)
            edits.append(Edit(offset, offset, inner.text))
        edits.append(Edit(end, end, node.pair.closing))
    return edits


def share_out_words(siblings: Sequence[PairNode], within: range) -> list[tuple[range, PairNode]]:
    """Give each pair of tags a run of the output's words, from `within`, that no other pair has.

    The result is in the output's order. A pair that goes on in another sentence chooses first, as
    it must reach this one's edge. The others follow by the strength of their evidence.
    """

    def choosing_order(node: PairNode) -> tuple[bool, float]:
        """A sort key: pairs with a half in another sentence first, then by strongest evidence."""
        is_whole = bool(node.pair.opening and node.pair.closing)
        return is_whole, -max(node.evidence, default=0)

    def output_order(placed: tuple[range, PairNode]) -> tuple[int, int, bool, bool, int]:
        """A sort key that puts pairs in the order in which their tags stand in the output."""
        run, node = placed
        pair = node.pair
        # Among empty runs at one place, an earlier sentence's pair closes before others open.
        return run.start, run.stop, bool(pair.opening), not pair.closing, pair.start

    free = [within]
    placed = []
    for node in sorted(siblings, key=choosing_order):
        run = best_run(node, free, within)
        # The run splits one free range in two, so the sorted edges still pair up.
        edges = sorted(edge for words in (*free, run) for edge in (words.start, words.stop))
        free = list(map(range, edges[::2], edges[1::2]))
        # Nothing may stand beyond a pair that reaches into another sentence, not even an empty one.
        if not node.pair.opening:
            del free[0]
        if not node.pair.closing:
            del free[-1]
        placed.append((run, node))
    return sorted(placed, key=output_order)


def best_run(node: PairNode, free: Sequence[range], within: range) -> range:
    """The indices of the consecutive output words that a pair of tags should go around.

    It is the run, inside one of the `free` ranges, with the most evidence for the pair, less a
    penalty for an unexpected size. A pair that opens in an earlier sentence must start where
    `within` does, and one that closes in a later sentence must end there. If no words are left, the
    run is empty.
    """
    if node.pair.is_empty:
        places = (place for words in free for place in range(words.start, words.stop + 1))
        nearest = min(places, key=lambda place: abs(place - node.expected_start))
        return range(nearest, nearest)
    sums = [0.0, *accumulate(node.evidence)]

    def score(start: int, stop: int) -> float:
        """The summed evidence of these words, less a penalty if they are too many or too few."""
        size_error = abs(math.log((stop - start) / node.expected_words))
        return sums[stop] - sums[start] - SIZE_PENALTY * size_error

    candidates = [
        (score(start, stop), start, stop)
        for words in free
        for start in words
        for stop in range(start + 1, words.stop + 1)
        if (node.pair.opening or start == within.start)
        and (node.pair.closing or stop == within.stop)
    ]
    if not candidates:
        edge = free[-1].stop if node.pair.opening else within.start
        return range(edge, edge)
    _, start, stop = max(candidates)
    return range(start, stop)
