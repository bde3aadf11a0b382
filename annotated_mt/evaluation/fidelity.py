"""Whether translations keep what their sources had: numbers, placeholders, tags and terms."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from annotated_mt.corpus.glossary import Glossary, count_uses
from annotated_mt.evaluation.analysis import FAULTS, changes_numbers
from annotated_mt.translation.checks.spans import changes_placeholders
from annotated_mt.translation.protect.span_finder import spans_of
from annotated_mt.translation.segment import Span

# What an output can break, each with its explanation on the page.
BREAKAGES = {
    "numbers": FAULTS["numbers"],
    "placeholders": "A placeholder, link or path is lost, repeated, made up or out of order.",
    "tags": "The output's tags are not the source's, or do not pair up.",
    "terms": "The source has a term of the glossary, and the output lacks its translation.",
}


def broken_kinds(
    source: str, output: str, references: Sequence[str], glossary: Glossary | None
) -> list[str]:
    """Which of `numbers`, `placeholders`, `tags` and `terms` one line of output fails to keep.

    Links and paths count as placeholders, and the terms are those of the `glossary`.
    """
    source_spans = spans_of(source)
    output_spans = spans_of(output)
    kinds = []
    if output and changes_numbers(output, source, references):
        kinds.append("numbers")
    addresses = [span.text for span in source_spans if span.kind in ("link", "path")]
    loses_address = any(address not in output for address in addresses)
    if loses_address or changes_placeholders(source_spans, output_spans):
        kinds.append("placeholders")
    if tag_counts(source_spans) != tag_counts(output_spans):
        kinds.append("tags")
    expected, used = count_terms(source, output, glossary)
    if used < expected:
        kinds.append("terms")
    return kinds


def tag_counts(spans: list[Span]) -> Counter[tuple[str, bool]]:
    """How often each tag occurs, by its text and by whether it pairs up with another tag."""
    return Counter((span.text, bool(span.partner)) for span in spans if span.kind == "tag")


def count_terms(source: str, output: str, glossary: Glossary | None) -> tuple[int, int]:
    """How many terms the source has, and how many of those the output translates as listed."""
    if not glossary:
        return 0, 0
    expected = Counter(match.targets for match in glossary.find(source))
    used = sum(min(count, count_uses(output, targets)) for targets, count in expected.items())
    return expected.total(), used


def count_broken_lines(
    sources: Sequence[str],
    outputs: Sequence[str],
    references: Sequence[Sequence[str]],
    glossary: Glossary | None,
) -> dict[str, Any]:
    """Count one system's lines that fail to keep their sources' numbers, tags and the like.

    The result is the system's `broken` and `terms` entries in `amt eval --json`. `broken` counts
    the lines that have each of the `BREAKAGES`. With a glossary, `terms` counts the terms in all
    the sources, and those of them that were translated as it says.
    """
    counts: Counter[str] = Counter()
    for source, output, *line_references in zip(sources, outputs, *references, strict=True):
        counts.update(broken_kinds(source, output, line_references, glossary))
    if not glossary:
        return {"broken": {kind: counts[kind] for kind in BREAKAGES if kind != "terms"}}
    terms = {"expected": 0, "found": 0}
    for source, output in zip(sources, outputs, strict=True):
        expected, used = count_terms(source, output, glossary)
        terms["expected"] += expected
        terms["found"] += used
    return {"broken": {kind: counts[kind] for kind in BREAKAGES}, "terms": terms}
