"""The last check of a whole text: has its translation the source's values and placeholders?

The stages inside this one look after those, and warn when they fail. This looks only at the two
finished texts, so it also finds what a stage has spoiled, or has never noticed.
"""

from collections import Counter
from functools import partial

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.protect.patterns import PLACEHOLDER, UNNAMED
from annotated_mt.translation.protect.span_finder import spans_of
from annotated_mt.translation.protect.values.comparing import changed_values
from annotated_mt.translation.segment import Problem, Segment, Span, StageOutput, Translated

DIGIT = regex.compile(r"\d")
OTHER_PLACEHOLDERS = Problem(
    "placeholder", "the translation's placeholders are not those of the source, in their order."
)


def check_spans(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that changes nothing, but checks the translation on its way back.

    Every stage gets `search`, and this one does not need it.
    """
    return StageOutput([segment], partial(with_span_warnings, segment.text, spec))


def with_span_warnings(source: str, spec: ModelSpec, results: list[Translated]) -> Translated:
    """The one result of a segment, with a warning for each value or placeholder that it changed.

    A result that has a warning of that kind already gets no second one.
    """
    [result] = results
    if result.is_copy:
        return result
    kinds = {problem.kind for problem in result.warnings}
    if "number" not in kinds and DIGIT.search(source):
        for value in changed_values(source, result.best, spec.usage):
            fault = "lacks" if value.in_translation < value.in_source else "repeats"
            result = result.warn(Problem("number", f"the translation {fault} “{value.text}”."))
    may_have_placeholders = "placeholder" not in kinds and PLACEHOLDER.search(source)
    if may_have_placeholders and changes_placeholders(spans_of(source), spans_of(result.best)):
        result = result.warn(OTHER_PLACEHOLDERS)
    return result


def changes_placeholders(source_spans: list[Span], output_spans: list[Span]) -> bool:
    """Whether the output has other placeholders than the source, or swaps some that have no name.

    A program fills `%s` and `{}` in order, so only placeholders with names may move.
    """
    in_source = [span.text for span in source_spans if span.kind == "placeholder"]
    in_output = [span.text for span in output_spans if span.kind == "placeholder"]
    if Counter(in_source) != Counter(in_output):
        return True
    return list(filter(UNNAMED.fullmatch, in_source)) != list(filter(UNNAMED.fullmatch, in_output))
