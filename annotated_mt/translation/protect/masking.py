"""What the model sees in the place of a span.

Each kind of span has a list of methods, from the most natural to the safest. A span that does not
come through the translation is shown by the next one in a new attempt.
"""

from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto
from itertools import chain, count
from typing import NamedTuple

import regex

from annotated_mt.batching.augmentation import marker
from annotated_mt.storage.usage import Usage
from annotated_mt.translation.protect.markup import is_learned_markup
from annotated_mt.translation.protect.patterns import ALNUM
from annotated_mt.translation.protect.typography import with_known_punctuation
from annotated_mt.translation.protect.values.units import starts_with_measure
from annotated_mt.translation.segment import STAND_IN, Segment, Span, Spans
from annotated_mt.vocabulary.vocabulary import Vocabulary

LONGEST_VERBATIM = 24  # Characters. A longer span only distracts the model.
NEVER_VERBATIM = ("link", "path", "emoji", "unknown", "tag", "link_target")
# Numbers that a translation is likely to copy. Small and round ones are often written as words.
DUMMY_NUMBERS = [n for n in range(23, 99) if n % 10 > 2 and n % 11]
NUMERIC_FORMAT = regex.compile(r"%(?:\d+\$|\(\w+\))?[\d.l]*[diuf]")  # As in %d and %.2f
AROUND_STAND_INS = regex.compile(f"({STAND_IN.pattern})")
TWO_ALNUMS = regex.compile(f"{ALNUM}{{2}}", regex.V1)
SPARE_SPACES = regex.compile(r" +(?=[ ,.])")


class Method(Enum):
    VERBATIM = auto()  # The span's own text.
    TARGET_TERM = auto()  # A term's translation, which the model can copy and still inflect.
    MARKER = auto()  # X1, X2 and so on, which our models learn to copy in training.
    DUMMY_NUMBER = auto()  # A number such as 23, which nearly any model copies.
    PARENTHESIS = auto()  # A round bracket for any bracket, since models know those best.
    HIDDEN = auto()  # Nothing. The span is put into the translation afterwards.


class Substitute(NamedTuple):
    """What the model sees for one span."""

    method: Method
    text: str

    @property
    def is_mask(self) -> bool:
        """Whether the text is a marker such as X1 or a dummy number, and so has no meaning."""
        return self.method in (Method.MARKER, Method.DUMMY_NUMBER)


class MaskedText(NamedTuple):
    """A sentence with stand-ins, and a substitute for each of them in the order of the text."""

    text: str
    spans: Spans
    substitutes: Mapping[str, Substitute]


def methods_by_span(
    sentence: Segment, vocabulary: Vocabulary, usage: Usage
) -> dict[str, tuple[Method, ...]]:
    """For the stand-in of each span of a sentence, the ways to show the span to the model.

    Two `%s` are never shown as they are, since the output would not tell which is which.
    """
    spans = {stand_in: sentence.spans[stand_in] for stand_in in STAND_IN.findall(sentence.text)}
    unnamed = Counter(span.text for span in spans.values() if span.keeps_order)
    fallbacks = {}
    for stand_in, span in spans.items():
        following = sentence.text.partition(stand_in)[2]
        methods = methods_for(span, acts_as_number(span, following, usage.src), vocabulary, usage)
        if span.keeps_order and unnamed[span.text] > 1:
            methods = tuple(method for method in methods if method is not Method.VERBATIM)
        fallbacks[stand_in] = methods
    return fallbacks


def acts_as_number(span: Span, following: str, language: str) -> bool:
    """Whether a dummy number would get the right words for a span, as "23 Uhr" does for a time.

    It would for a placeholder that counts something, as in "%s miles". It would not for a value
    that has its own unit or is no amount. `following` is the text after the span.
    """
    if span.value:
        return span.value.form in ("number", "range", "time")
    is_placeholder = span.kind in ("placeholder", "tag") and not span.partner
    return is_placeholder and bool(
        NUMERIC_FORMAT.fullmatch(span.text) or starts_with_measure(following, language)
    )


def methods_for(
    span: Span, is_number: bool, vocabulary: Vocabulary, usage: Usage
) -> tuple[Method, ...]:
    """The ways to show a span (a number, term, tag and so on) to the model, in the order to try.

    The most natural comes first. The next is tried if the span does not survive translation. A
    dummy number comes before a marker if the span `is_number` to the sentence around it.
    """
    methods = [Method.VERBATIM] if can_show_verbatim(span, vocabulary, usage) else []
    if span.kind == "prefix":
        return (Method.HIDDEN,)
    if span.kind == "tag" and span.partner:
        return (*methods, Method.HIDDEN)
    if span.kind == "bracket":
        return (Method.PARENTHESIS, Method.HIDDEN)
    if span.kind == "term":
        # Training shows the model words of the target among its sources, so their pieces will do.
        has_pieces = any(character in vocabulary.ids for character in span.targets[0])
        if has_pieces or is_readable(span.targets[0], vocabulary):
            methods.append(Method.TARGET_TERM)
        # A term is never hidden. If no method brings it, it is at least translated freely.
        return (*methods, Method.MARKER, Method.DUMMY_NUMBER, Method.VERBATIM)
    if is_number:
        return (*methods, Method.DUMMY_NUMBER, Method.MARKER, Method.HIDDEN)
    return (*methods, Method.MARKER, Method.DUMMY_NUMBER, Method.HIDDEN)


def can_show_verbatim(span: Span, vocabulary: Vocabulary, usage: Usage) -> bool:
    """Whether a span (a number, placeholder, term and so on) may be shown to the model as it is.

    It may if the model has a fair chance to copy it or, for a glossary term, to translate it.
    Markup that was common in its training is what it copies best, however long that is.
    """
    holds_inline_tag = STAND_IN.search(span.text)
    if holds_inline_tag or not span.text:
        return False
    if is_learned_markup(span, usage):
        return is_readable(span.text, vocabulary)
    if span.kind == "unknown" and span.text.isascii():  # Augmentation teaches many such signs.
        return vocabulary.can_spell(span.text)
    if span.kind in NEVER_VERBATIM:
        return False
    if span.value:  # Even a model that has seldom seen digits copies those more often than not.
        return vocabulary.knows_all(regex.sub(r"\d", "", span.value.shown))
    if span.kind == "name":
        return vocabulary.knows_all(span.text)
    if span.kind != "term" and len(span.text) > LONGEST_VERBATIM:
        return False
    return is_readable(span.text, vocabulary)


def is_readable(text: str, vocabulary: Vocabulary) -> bool:
    """Whether the model knows the script of the text, if not each of its characters."""
    return vocabulary.knows_all(text) or not vocabulary.lacks(text)


def mask(text: str, spans: Spans, methods: Mapping[str, Method]) -> MaskedText:
    """Choose the text that the model will see for each span of a sentence.

    `text` has a stand-in character for each span, and `methods` says how to show each: as it is, as
    a marker such as X1, as a dummy number, and so on. A marker or a dummy number must be found
    again in the output, so none is used that occurs in the sentence, in its spans, or in the
    translations of its terms.
    """
    if not methods:
        return MaskedText(text, spans, {})
    span_texts = (spans[stand_in].text + "".join(spans[stand_in].targets) for stand_in in methods)
    taken = (text + " ".join(span_texts)).lower()
    markers = (name for name in map(marker, count(1)) if name.lower() not in taken)
    numbers = (str(n) for n in chain(DUMMY_NUMBERS, count(123)) if str(n) not in taken)
    substitutes = {}
    for stand_in, method in methods.items():
        span = spans[stand_in]
        match method:
            case Method.VERBATIM:
                shown = span.value.shown if span.value else span.ordinary_text
            case Method.TARGET_TERM:
                shown = span.targets[0]
            case Method.MARKER:
                shown = next(markers)
            case Method.DUMMY_NUMBER:
                shown = next(numbers)
            case Method.PARENTHESIS:
                shown = "(" if span.opens else ")"
            case Method.HIDDEN:
                shown = ""
        substitutes[stand_in] = Substitute(method, shown)
    return MaskedText(text, spans, substitutes)


def show(text: str, substitutes: Mapping[str, Substitute], vocabulary: Vocabulary) -> str:
    """The text as the model gets it, with a substitute in the place of each stand-in character.

    A space keeps a mask, such as X1, apart from a word or number that it touches, or the two would
    be read as one. The space that a hidden span leaves over is removed, and punctuation that the
    vocabulary lacks becomes ASCII.
    """
    text = with_known_punctuation(text, vocabulary)
    if not substitutes:
        return text
    shown = ""
    follows_mask = False
    for part in AROUND_STAND_INS.split(text):
        substitute = substitutes.get(part) or Substitute(Method.VERBATIM, part)
        if not substitute.text:
            continue
        seam = shown[-1:] + substitute.text[0]
        if (follows_mask or substitute.is_mask) and TWO_ALNUMS.match(seam):
            shown += " "
        shown += substitute.text
        follows_mask = substitute.is_mask
    if any(substitute.method is Method.HIDDEN for substitute in substitutes.values()):
        return SPARE_SPACES.sub("", shown).strip()
    return shown
