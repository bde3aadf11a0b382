"""Putting the stand-in of every span into the model's output, whatever the model wrote."""

from collections.abc import Sequence

import regex

from annotated_mt.translation.protect.by_position import Anchor, WordBoundary, place_by_position
from annotated_mt.translation.protect.edits import Edit, OutputWord, apply_edits, output_words
from annotated_mt.translation.protect.locating import locate_spans
from annotated_mt.translation.protect.masking import MaskedText, Method
from annotated_mt.translation.protect.patterns import DIGITS
from annotated_mt.translation.protect.tag_alignment import PieceScores, align_pairs, hidden_pairs
from annotated_mt.translation.segment import Span
from annotated_mt.vocabulary.vocabulary import Vocabulary

NUMBER = regex.compile(DIGITS)


def reinsert_spans(
    output: str,
    masked: MaskedText,
    source: str,
    probe_scores: Sequence[PieceScores],
    vocabulary: Vocabulary,
) -> tuple[str, list[Span]]:
    """Put the stand-in character of each span (a number, a tag and so on) into the model's output.

    This returns that text, and the spans that the model lost, of which the user must be warned.

    A span goes where the model copied its substitute. A hidden pair of tags goes around the words
    that `probe_scores` align with it. A lost number replaces one that the model garbled, and any
    other lost span is placed by position, except for a term, which is only reported. `source` is
    the text that the model got, and `vocabulary` is that of the output.
    """
    if not masked.substitutes:
        return output, []
    edits, lost = locate_spans(output, masked)
    words = output_words(output, edits)
    placed = {edit.text for edit in edits}
    for pair in hidden_pairs(masked):
        placed |= {pair.opening, pair.closing}
    missing = {
        stand_in: masked.spans[stand_in]
        for stand_in, substitute in masked.substitutes.items()
        if (stand_in in lost or substitute.method is Method.HIDDEN) and stand_in not in placed
    }
    garbled = garbled_numbers(output, source, edits)
    insertions = []
    for stand_in, span in missing.items():
        if span.kind == "number" and garbled:
            start, end = garbled.pop(0)
            edits.append(Edit(start, end, stand_in))
        elif span.kind != "term":
            insertions.append(insert_lost_span(stand_in, masked, output, words))
    tags = align_pairs(masked, output, words, edits, probe_scores, vocabulary)
    text = apply_edits(output, tags + insertions + edits)
    # A prefix is always hidden and placed by position, so that is no fault.
    return text, [span for span in missing.values() if span.kind != "prefix"]


def garbled_numbers(output: str, source: str, edits: Sequence[Edit]) -> list[tuple[int, int]]:
    """The start and end of each number of the output that the source lacks and no edit touches.

    Most likely the model meant to copy a number there, and got its digits wrong.
    """

    def digits_of(number: str) -> str:
        return regex.sub(r"\D", "", number)

    in_source = {digits_of(number) for number in NUMBER.findall(source)}
    return [
        match.span()
        for match in NUMBER.finditer(output)
        if digits_of(match[0]) not in in_source
        and not any(edit.start < match.end() and match.start() < edit.end for edit in edits)
    ]


def insert_lost_span(
    stand_in: str, masked: MaskedText, output: str, words: Sequence[OutputWord]
) -> Edit:
    """An edit that inserts a span which the model lost, as far into the output as into the source.

    It inserts the span's `stand_in` character before one of the output's `words`. A span that came
    before all the words of the source, or after them, does so again.
    """
    words = [word for word in words if output[word.start].isalnum()]
    if not words:
        return Edit(0, 0, stand_in)
    before, _, after = masked.text.partition(stand_in)
    is_prefix = masked.spans[stand_in].kind == "prefix"
    if not is_prefix and not any(map(str.isalpha, after)):
        return Edit(words[-1].end, words[-1].end, f" {stand_in}")
    share = len(before) / len(masked.text) if any(map(str.isalpha, before)) else 0.0
    boundaries = [WordBoundary(word.start) for word in words]
    [index] = place_by_position([Anchor(share)], boundaries, len(output))
    start = words[index].start
    return Edit(start, start, stand_in if is_prefix else f"{stand_in} ")
