"""The first rule for all formats: what a reader does not understand is copied unchanged.

Such text becomes a code, which keeps it from the model, and is noted in the code's `unread`. If it
looks like prose, its passage gets a warning, since it stays in the source language.
"""

from collections.abc import Iterable

import regex

from annotated_mt.documents.codes import CJK, Chunk, Code
from annotated_mt.translation.segment import Problem

LEFT_UNTRANSLATED = Problem(
    "untranslated",
    "this text is in a syntax that is copied as it is, so it stays untranslated. If readers see "
    "it, translate it by hand.",
)
# Code has words too, but seldom a phrase that starts its line or its string and has only words.
PROSE = regex.compile(
    rf"""
    (?: ^ | ["'{{(>:=|*_] ) [ \t]*+
    (?: [\p{{Lu}}\p{{Lo}}] (?&word)? (?: [ ] (?&word) )++ (?= [.,!?:"}})\]<] | [ ]*(?:\||$) )
      | (?&word) (?: ,?[ ] (?&word) ){{4}}  # Five words in any case.
    )
    | \b (?i: title|subtitle|description|summary ) [ ]* [:=] [ ]* ["']? \p{{L}}  # Its name tells.
    | \{{\#[ ]\p{{L}}  # A plural form in ICU's messages.
    | [{CJK}]{{6}}
    (?(DEFINE) (?P<word> [\p{{L}}\p{{M}}'’-]++ ) )
    """,
    regex.VERBOSE | regex.MULTILINE,
)


def is_prose(text: str) -> bool:
    """Whether a text seems to have a phrase for people to read, as opposed to only code."""
    return bool(PROSE.search(text))


def unread_warnings(chunks: Iterable[Chunk]) -> list[Problem]:
    """The warning for a passage with prose inside a code that is copied, or else no warning."""
    if any(isinstance(chunk, Code) and is_prose(chunk.unread) for chunk in chunks):
        return [LEFT_UNTRANSLATED]
    return []
