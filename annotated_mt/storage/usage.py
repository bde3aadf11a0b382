"""What is usual in the text that a model was trained on: its characters, case, marks and markup.

The stages around a model must not take English habits for granted. So a run counts the habits of
its own corpus (`run/usage.py`), and stores them with the model. A model that has no such
record, as a public one has not, gets what Unicode's CLDR says of its languages.
"""

from functools import lru_cache
from typing import Literal

from babel.numbers import get_decimal_symbol, get_group_symbol
from pydantic import BaseModel, ConfigDict

from annotated_mt.languages import locale_of

# How a line is cased. "lower" means that it has no capital at all.
Casing = Literal["ordinary", "capitals", "title", "lower"]
# The stages that a run may turn off for its model, by their stored names, with what each does.
# They are tried in this order, so that those which keep text from getting lost are the last to go.
SKIPPABLE_STAGES = {
    "repeats": "Forbidding repeats that the source does not have",
    "case": "Recasing text in capitals or title case",
    "final_marks": "Replacing a sentence's final mark",
    "frames": "Taking off the quotes and brackets around a sentence",
    "names": "Copying unknown names",
    "cells": "Splitting lines at bars, tabs and list marks",
    "sentences": "Splitting short lines into sentences",
    "spans": "Protecting numbers, placeholders and markup",
}


class Writing(BaseModel):
    """How one side of a corpus, the source or the target, is written."""

    model_config = ConfigDict(frozen=True)

    # How the side writes each of ASCII's final marks, with any space before it: "。" for "." in
    # Chinese, and " ?" for "?" in French. A mark that is missing here goes by the text's script.
    marks: dict[str, str] = {}
    sentence_gap: str | None = None  # What stands between two sentences. None goes by the script.
    group: str = ""  # The separator of thousands. This and the next are empty if they are unknown.
    decimal: str = ""  # The decimal point.


class Usage(BaseModel):
    """What is usual in one direction of a model. None means that nobody has counted it."""

    model_config = ConfigDict(frozen=True)

    src: str
    tgt: str
    source: Writing
    target: Writing
    # The characters that the sources had often enough for the model to learn them.
    characters: str | None = None
    # The final marks with which sources commonly end, in their ASCII forms. "" is for no mark.
    endings: tuple[str, ...] | None = None
    last_words: tuple[str, ...] = ()  # They look like abbreviations, but they ended sentences.
    casings: tuple[Casing, ...] | None = None  # Those that are common among the sources.
    has_paragraphs: bool | None = None  # Whether most sources have several sentences.
    markup: tuple[str, ...] = ()  # The forms that the model learned to copy: see `markup_form`.
    needless_repeat: int = 0  # See `translation/repeats.py`. 0 forbids no repeats.
    skipped_stages: tuple[str, ...] = ()  # Those that made the validation pairs' translation worse.


@lru_cache(maxsize=256)
def usage_by_unicode(src: str, tgt: str) -> Usage:
    """What can be said of a direction without its corpus."""
    return Usage(src=src, tgt=tgt, source=writing_by_unicode(src), target=writing_by_unicode(tgt))


def writing_by_unicode(language: str) -> Writing:
    """A language's separators of numbers, from the CLDR. A region counts: `de-CH` is not `de`."""
    locale = locale_of(language)
    if locale.language == "root":
        return Writing()
    return Writing(group=get_group_symbol(locale), decimal=get_decimal_symbol(locale))
