"""What is wrong with a translation, as far as can be seen without a reference."""

import regex

from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.languages import UNSPACED
from annotated_mt.translation.segment import STAND_IN, Problem, Span

# Up to eight words that come three times in a row, or some letters that come four times.
LOOP = regex.compile(
    r"(?i)(?<!\w)(\w++(?:\W++\w++){0,7}?)(?:\W++\1(?!\w)){2}|([^\W\d]{2,20}?)\2{3}"
)
# One or two words that come at least twice in a row.
STUTTER = regex.compile(r"(?i)(?<!\w)(\w++(?: \w++)??)(?:[ ,.!-]++\1(?!\w))+")
# The same in a script without spaces: some characters twice, or one three times.
UNSPACED_STUTTER = regex.compile(rf"([{UNSPACED}]{{2,20}}?)\W*+\1|([{UNSPACED}])(?:\W*+\2){{2}}")

LOWEST_LENGTH_RATIO = 0.4  # Of the translation to the source.
HIGHEST_LENGTH_RATIO = 2.5
LENGTH_SMOOTHING = 10  # Characters added to both lengths, as the ratio of short texts says little.
LONGEST_QUOTE = 40  # Characters of a span that a warning shows.

LOOPING = Problem("loop", "the translation repeats itself, and the source does not.")
TOO_SHORT = Problem(
    "length", "the translation is far shorter than the source, and may lack a part."
)
TOO_LONG = Problem("length", "the translation is far longer than the source, and may be made up.")
SWAPPED = Problem(
    "placeholder",
    "placeholders with no name changed their order, so each would get another's value. Reword the "
    "translation, or number them in the source, as in %1$s or {0}.",
)


def faults_of(source: str, translation: str) -> list[Problem]:
    """Warnings for a translation that loops, or whose length does not suit its source."""
    problems = []
    if is_looping(source, translation):
        problems.append(LOOPING)
    ratio = length_ratio(source, translation)
    if ratio < LOWEST_LENGTH_RATIO:
        problems.append(TOO_SHORT)
    if ratio > HIGHEST_LENGTH_RATIO:
        problems.append(TOO_LONG)
    return problems


def length_ratio(source: str, translation: str) -> float:
    """The length of a translation over that of its source, drawn towards 1 for short texts."""
    source_length = weighted_length(source) + LENGTH_SMOOTHING
    return (weighted_length(translation) + LENGTH_SMOOTHING) / source_length


def is_looping(source: str, translation: str) -> bool:
    """Whether the translation repeats itself although the source does not."""
    return has_repeats(translation) and not (
        STUTTER.search(source) or UNSPACED_STUTTER.search(source)
    )


def has_repeats(text: str) -> bool:
    """Whether some words come three times in a row, or some letters four times.

    That pattern is slow, so we skip it where hardly a word recurs and none is unusually long.
    """
    words = text.split()
    recurring_words = len(words) - len(set(words))
    longest_word = max(map(len, words), default=0)
    return (recurring_words >= 2 or longest_word >= 16) and bool(LOOP.search(text))


def without_stutter(source: str, translation: str) -> str:
    """The translation without immediate repeats, if the source is very short and has none.

    A model that was trained only on sentences repeats a single word to fill one, and so gives "Hund
    Hund" for "Dog".
    """
    is_short = source.count(" ") <= 2 and weighted_length(source) <= 24
    if not is_short or STUTTER.search(source):
        return translation
    return STUTTER.sub(r"\1", translation)


def lost_span_warning(span: Span) -> Problem:
    """The warning for a term, number, name, tag or placeholder that the model failed to write.

    It is given only after every way of showing that span to the model has been tried.
    """
    if span.kind == "term":
        return Problem("term", f"the model would not use the term “{span.targets[0]}”.")
    kind = span.kind if span.kind in ("number", "name", "tag") else "placeholder"
    # Code may hold the stand-ins of inline tags. An unknown sign may be such a character itself.
    text = span.text if span.kind == "unknown" else STAND_IN.sub("", span.text)
    if len(text) > LONGEST_QUOTE:
        text = f"{text[:LONGEST_QUOTE]}…"
    return Problem(kind, f"the model lost “{text}”, which was put in by its position. Check it.")
