"""The stage that replaces each span of a text by a stand-in, and its inverse."""

from functools import partial

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.protect.span_finder import find_spans, restore_spans
from annotated_mt.translation.segment import (
    Problem,
    Segment,
    Spans,
    StageOutput,
    Translated,
    Translation,
    answer_with,
    pass_on,
)

UNKNOWN_SCRIPT = Problem("unknown", "the model does not know this script, so the text was copied.")


def protect_spans(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that protects numbers, placeholders, tags, terms and unreadable words.

    Each becomes one stand-in character, and `restore_spans` puts it back in the translation. If
    that leaves no words to translate, the text is copied exactly as it came, with a warning if the
    model does not know its script.
    """
    if not search.glossary and not has_words(segment.text, segment.spans):
        return answer_with(copy_of(segment))
    text, new_spans = find_spans(segment, spec.vocabularies.source, search.glossary)
    spans = {**segment.spans, **new_spans}
    if not has_words(text, spans):
        copy = copy_of(segment)
        if any(span.kind == "unknown" and span.text.isalpha() for span in new_spans.values()):
            copy = copy.warn(UNKNOWN_SCRIPT)
        return answer_with(copy)
    undo = partial(restore_spans, spans=new_spans) if new_spans else None
    return pass_on(segment._replace(text=text, spans=spans), undo)


def copy_of(segment: Segment) -> Translated:
    """A result that gives the segment's text unchanged, for one that has nothing to translate."""
    return Translated((Translation(segment.text, 0.0),), is_copy=True)


def has_words(text: str, spans: Spans) -> bool:
    """Whether there is anything to translate: a letter, or the stand-in of a glossary's term."""
    return any(
        character.isalpha() or (character in spans and spans[character].kind == "term")
        for character in text
    )
