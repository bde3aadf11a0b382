"""The values that pass through the pipeline: a `Segment` goes in, and `Translated` comes back."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from statistics import fmean
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple

from annotated_mt.translation.protect.values.value import Value

if TYPE_CHECKING:
    from annotated_mt.decoding.values import Hypothesis
    from annotated_mt.memory.index import NearMatch

# One character, its stand-in, takes the place of each span in a segment's text. So no stage can
# cut or recase a span, and none has to keep offsets up to date. Unicode leaves these characters
# for private use.
FIRST_STAND_IN = 0xF0000
STAND_INS = "\U000f0000-\U000fffff"  # All of them, as a range for a character class.
STAND_IN = re.compile(f"[{STAND_INS}]")

SpanKind = Literal[
    "number",  # Any value: 12,500, 5 mg, 3-1, 7:30 PM, a date or a phone number.
    "name",  # A name or an acronym that the model does not know.
    "term",  # An entry of the glossary.
    "placeholder",  # %s, {name}, &amp;
    "code",  # `ls -l`, --flag, snake_case, XK0455509912
    "link",  # A web or mail address.
    "path",
    "emoji",
    "escape",  # A written \n or \t.
    "tag",  # <b>, Markdown's **, or an inline tag of a document.
    "link_target",  # The ](address) of a link in Markdown that lacks its opening bracket.
    "bracket",
    "prefix",  # A sign that the model can't read and that belongs to the next word, as in ~File.
    "unknown",  # Any other sign or word that the model can't read.
]


class Span(NamedTuple):
    """A part of the source that must come through the translation, such as a number or a tag."""

    kind: SpanKind
    text: str
    targets: tuple[str, ...] = ()  # A term's translations, with the preferred one first.
    term: str = ""  # A term as the glossary spells it.
    partner: str = ""  # The stand-in of the other half of a pair of tags or brackets.
    opens: bool = False  # Whether this is the first half of such a pair.
    value: Value | None = None  # What a number means, and how the target language writes it.
    keeps_order: bool = False  # It is or holds a placeholder such as %s, which is filled in turn.

    @property
    def written(self) -> str:
        """The span as a translation has it. Only a value may differ from the source."""
        return self.value.written if self.value else self.text

    @property
    def ordinary_text(self) -> str:
        """The span's text, or the glossary's spelling if it is a term typed in capitals."""
        return self.term if self.term and self.text.isupper() else self.text


Spans = Mapping[str, Span]  # The keys are the stand-ins.


class InlineTag(NamedTuple):
    """A document's markup, which travels beside the text and takes up no room in it.

    An opening and a closing tag with the same number mark the words between them, as bold type
    or a link does. A standalone tag is itself a part of the sentence, as a placeholder is. Tags
    are listed in the order in which they are read, also where several have the same offset.
    """

    offset: int
    role: Literal["opening", "closing", "standalone"]
    number: int
    text: str = ""  # How the document spells a standalone tag, so that a warning can name it.
    keeps_order: bool = False  # It is a placeholder such as %s, which a program fills in turn.


class Segment(NamedTuple):
    """A text to translate: at first a line, and after the stages have split it, a sentence."""

    text: str
    line: int
    tags: tuple[InlineTag, ...] = ()
    spans: Spans = MappingProxyType({})
    cell: int = 0  # Its number among the separate texts of its line.
    sentence: int = 0  # Its number among the sentences of its cell.
    matches: "tuple[NearMatch, ...]" = ()  # The pairs of the memory that are most like it.

    @property
    def sampling_seed(self) -> tuple[int, ...]:
        """The numbers that seed this segment's random sampling, which are its place in the input.

        So its samples do not depend on which other sentences are in its batch.
        """
        return (self.line, self.sentence, self.cell) if self.cell else (self.line, self.sentence)


class Exchange(NamedTuple):
    """What the model was shown of one sentence, and what it wrote."""

    source: str
    output: str
    output_ids: Sequence[int]  # Without the markers.
    complete: bool  # False if the length limit ended the output.
    log_probability: float  # Of the output, given the source.


class Translation(NamedTuple):
    text: str
    score: float
    # The chrF to expect, from 0 to 1. It is 1 for a text that is copied or looked up.
    confidence: float = 1.0
    exchanges: tuple[Exchange, ...] = ()  # Those with the model from which the text was made.


def joint_confidence(parts: Iterable[Translation]) -> float:
    """The confidence of a text that is put together from translated parts, or 1 if there are none.

    chrF counts characters, so each part weighs as much as it is long.
    """
    weighted = [(part.confidence, len(part.text)) for part in parts if part.text]
    return fmean(*zip(*weighted, strict=True)) if weighted else 1.0


class Problem(NamedTuple):
    """A warning as data, so that each caller can show it in its own way."""

    kind: str
    message: str


class Translated(NamedTuple):
    """What became of a segment."""

    translations: tuple[Translation, ...]  # The best comes first.
    warnings: tuple[Problem, ...] = ()
    tags: tuple[InlineTag, ...] = ()  # The segment's tags, at their places in the best translation.
    is_copy: bool = False  # The segment had nothing to translate, so its score means nothing.
    is_from_memory: bool = False  # The memory had all of it, and the model wrote none.
    runners_up: "Sequence[Hypothesis]" = ()  # The rest of a search's beam, decoded only if needed.

    @property
    def best(self) -> str:
        """The text of the best translation."""
        return self.translations[0].text

    @property
    def confidence(self) -> float:
        """The confidence of the best translation."""
        return self.translations[0].confidence

    def warn(self, *problems: Problem) -> "Translated":
        """A copy that also has these warnings, each of them once."""
        if not problems:
            return self
        return self._replace(warnings=tuple(dict.fromkeys(self.warnings + problems)))

    def rewrite(self, change: Callable[[str], str]) -> "Translated":
        """A copy in which `change` has been applied to the text of each translation."""
        changed = (each._replace(text=change(each.text)) for each in self.translations)
        return self._replace(translations=tuple(changed))


def all_from_memory(parts: Iterable[Translated]) -> bool:
    """Whether the memory gave all the parts of a text that needed translating."""
    origins = {part.is_from_memory for part in parts if not part.is_copy}
    return origins == {True}


class StageOutput(NamedTuple):
    """What a stage makes of a segment: the parts for the next stage, and the way back."""

    parts: list[Segment]
    undo: Callable[[list[Translated]], Translated]  # It gets one result for each part.


ONLY_RESULT = itemgetter(0)  # The way back through a stage that has changed nothing.


def pass_on(segment: Segment, undo: Callable[[str], str] | None = None) -> StageOutput:
    """What a pipeline stage returns to hand one segment to the next stage, without splitting it.

    `undo`, if given, is later applied to the text of each of that segment's translations.
    """
    if undo is None:
        return StageOutput([segment], ONLY_RESULT)
    return StageOutput([segment], lambda results: results[0].rewrite(undo))


def answer_with(result: Translated) -> StageOutput:
    """What a pipeline stage returns if it knows a segment's translation without the model.

    It hands no parts on, so the later stages never see the segment.
    """
    return StageOutput([], lambda _: result)
