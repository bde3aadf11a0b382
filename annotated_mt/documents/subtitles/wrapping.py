"""Breaking the text of a cue into lines that fit on the screen."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from annotated_mt.documents.codes import Chunk, is_space, plain_text, split_words

MAX_COLUMNS = 42  # The usual limit on a line of subtitles.


class Unbreakable(NamedTuple):
    """A word with the codes that touch it, or else the space between two words."""

    chunks: list[Chunk]
    is_space: bool
    columns: int  # It is 0 for codes with no word, and for the "space" between Chinese characters.


def wrap(chunks: Sequence[Chunk]) -> list[list[Chunk]]:
    """Break a subtitle's words and markup into as few lines as fit, of about the same width."""
    unbreakables = []
    for is_between_words, group in groupby(split_words(chunks), is_space):
        run = list(group)
        columns = (
            min(len(plain_text(run)), 1) if is_between_words else display_width(plain_text(run))
        )
        unbreakables.append(Unbreakable(run, is_between_words, columns))
    widest = fill_lines(unbreakables, MAX_COLUMNS)
    # The narrowest limit that needs no more lines than that gives the most even lines.
    mean_width = sum(unbreakable.columns for unbreakable in unbreakables) // len(widest)
    for limit in range(mean_width, MAX_COLUMNS):
        lines = fill_lines(unbreakables, limit)
        if len(lines) == len(widest):
            return lines
    return widest


def fill_lines(unbreakables: Sequence[Unbreakable], limit: int) -> list[list[Chunk]]:
    """Break a subtitle into lines greedily, each with as many words as fit in `limit` columns.

    Each unbreakable is a word with the markup that touches it, or the space between two words.
    """
    lines: list[list[Chunk]] = [[]]
    used = 0  # Columns of the last line.
    for index, unbreakable in enumerate(unbreakables):
        next_word = unbreakables[index + 1].columns if index + 1 < len(unbreakables) else 0
        if not unbreakable.is_space:
            lines[-1] += unbreakable.chunks
            used += unbreakable.columns
        elif not used or not next_word:
            # No word is on one side, so a break here could leave a line that shows nothing.
            # The space is dropped at the start of a line and at the end of the text.
            if used and index + 2 < len(unbreakables):
                lines[-1].append(" ")
        elif used + unbreakable.columns + next_word > limit:
            lines.append([])
            used = 0
        elif unbreakable.columns:
            lines[-1].append(" ")
            used += 1
    return lines


def display_width(text: str) -> int:
    """The columns that a text takes. A Chinese character takes two, and a combining accent none."""
    return sum(
        2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        for character in text
        if not unicodedata.combining(character)
    )
