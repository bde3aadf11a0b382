"""The stage that replaces each span of a text by a stand-in, and its inverse."""

from functools import partial

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.protect.span_finder import find_spans, write_spans
from annotated_mt.translation.segment import (
    Problem,
    Segment,
    Spans,
    StageOutput,
    Translated,
    Translation,
    answer_with,
)

UNKNOWN_SCRIPT = Problem("unknown", "the model does not know this script, so the text was copied.")


def protect_spans(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that protects numbers, placeholders, tags, terms and unreadable words.

    Each becomes one stand-in character, and `put_back_spans` puts it back in the translation. If
    that leaves no words to translate, the text is copied, with a warning if the model does not know
    its script. Only values with letters, such as "7:30 PM", then take the target language's form.
    """
    if not search.glossary and not has_words(segment.text, segment.spans):
        return answer_with(copy_of(segment))
    text, new_spans = find_spans(segment, spec.vocabularies.source, search.glossary, spec.usage)
    spans = {**segment.spans, **new_spans}
    undo = partial(put_back_spans, new_spans)
    if has_words(text, spans):
        return StageOutput([segment._replace(text=text, spans=spans)], undo)
    if any(span.kind == "unknown" and span.text.isalpha() for span in new_spans.values()):
        return answer_with(untranslatable(segment, UNKNOWN_SCRIPT))
    if any(span.value and has_words(span.text, {}) for span in new_spans.values()):
        return answer_with(undo([copy_of(segment._replace(text=text))]))
    return answer_with(copy_of(segment))


def put_back_spans(spans: Spans, results: list[Translated]) -> Translated:
    """Write each span in the place of its stand-in character, in the one result of a segment.

    A value that could be read in two ways stays as typed, and adds a warning.
    """
    [result] = results
    if not spans:
        return result
    doubts = [span.value.doubt for span in spans.values() if span.value and span.value.doubt]
    result = result.rewrite(partial(write_spans, spans=spans))
    return result.warn(*(Problem("number", doubt) for doubt in doubts))


def copy_of(segment: Segment) -> Translated:
    """A result that gives the segment's text unchanged, for one that has nothing to translate."""
    return Translated((Translation(segment.text, 0.0),), is_copy=True)


def untranslatable(segment: Segment, problem: Problem) -> Translated:
    """A result that copies words because the model can't translate them. It has no confidence."""
    return Translated((Translation(segment.text, 0.0, confidence=0.0),), (problem,), is_copy=True)


def has_words(text: str, spans: Spans) -> bool:
    """Whether there is anything to translate: a letter, or the stand-in of a glossary's term."""
    return any(
        character.isalpha() or (character in spans and spans[character].kind == "term")
        for character in text
    )
