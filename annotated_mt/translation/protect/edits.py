"""Changes to the model's output. They are applied together, so all offsets refer to one text."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from annotated_mt.translation.protect.patterns import ALNUM

WORD_OR_CHARACTER = regex.compile(rf"{ALNUM}++(?:[-'’]{ALNUM}++)*+|\X(?<=\S)", regex.V1)


class Edit(NamedTuple):
    """`text` takes the place of `output[start:end]`. Either of them may be empty."""

    start: int
    end: int
    text: str


class OutputWord(NamedTuple):
    """Where the output has a word, a sign or a span: something that no tag may split."""

    start: int
    end: int


def output_words(output: str, edits: Sequence[Edit]) -> list[OutputWord]:
    """Where each word and sign of the model's output starts and ends, in order.

    Tags may be put only between these. The words that one of the `edits` will replace count as one.
    """
    ranges = [match.span() for match in WORD_OR_CHARACTER.finditer(output)]
    ranges += [(edit.start, edit.end) for edit in edits]
    words: list[OutputWord] = []
    for start, end in sorted(ranges):
        if words and start < words[-1].end:
            words[-1] = OutputWord(words[-1].start, max(end, words[-1].end))
        else:
            words.append(OutputWord(start, end))
    return words


def apply_edits(output: str, edits: Sequence[Edit]) -> str:
    """The output with all the edits made. Their offsets all refer to the unedited output.

    Insertions at one place keep their order, and a deletion takes the space before it along.
    """
    parts = []
    copied_to = 0
    for start, end, text in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        before = output[copied_to:start]
        is_deletion = start < end and not text
        parts += [before.removesuffix(" ") if is_deletion else before, text]
        copied_to = max(copied_to, end)
    return "".join([*parts, output[copied_to:]]).strip()
