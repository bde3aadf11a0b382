"""What is wrong with a translation, as far as can be seen without a reference."""

import regex

from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.languages import UNSPACED
from annotated_mt.translation.segment import Problem, Span

LOOP = regex.compile(
    r"(?i)(?<!\w)(\w++(?:\W++\w++){0,7}?)(?:\W++\1(?!\w)){2}|([^\W\d]{2,20}?)\2{3}"
)
STUTTER = regex.compile(r"(?i)(?<!\w)(\w++(?: \w++)??)(?:[ ,.!-]++\1(?!\w))+")
ECHO = regex.compile(rf"([{UNSPACED}]{{2,20}}?)\W*+\1|([{UNSPACED}])(?:\W*+\2){{2}}")
LOOPED = Problem("loop", "the model looped, so this was searched again without repeats. Check it.")
LOOPING = Problem("loop", "the translation repeats itself, and the source does not.")
TOO_SHORT = Problem(
    "length", "the translation is far shorter than the source, and may lack a part."
)
TOO_LONG = Problem("length", "the translation is far longer than the source, and may be made up.")


def problems_of(source: str, translation: str) -> list[Problem]:
    problems = [LOOPING] if is_looping(source, translation) else []
    ratio = (weighted_length(translation) + 10) / (weighted_length(source) + 10)
    return problems + [TOO_SHORT] * (ratio < 0.4) + [TOO_LONG] * (ratio > 2.5)


def is_looping(source: str, translation: str) -> bool:
    """Where the source repeats itself, so may the translation."""
    return loops(translation) and not (STUTTER.search(source) or ECHO.search(source))


def loops(text: str) -> bool:
    words = text.split()
    is_varied = len(words) - len(set(words)) < 2 and max(map(len, words), default=0) < 16
    return not is_varied and bool(LOOP.search(text))


def without_stutter(source: str, translation: str) -> str:
    """A model that knows only sentences fills one with the single word that it was given."""
    if source.count(" ") > 2 or weighted_length(source) > 24 or STUTTER.search(source):
        return translation
    return STUTTER.sub(r"\1", translation)


def lost(span: Span) -> Problem:
    if span.kind == "term":
        return Problem("term", f"the model would not use the term “{span.targets[0]}”.")
    kind = span.kind if span.kind in ("number", "tag") else "placeholder"
    text = span.text if len(span.text) <= 40 else f"{span.text[:40]}…"
    return Problem(kind, f"the model lost “{text}”, which was put in by its position. Check it.")
