"""Whether translations keep what their sources had: numbers, placeholders, tags and terms."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from annotated_mt.corpus.glossary import Glossary, uses
from annotated_mt.evaluation.analysis import numbers
from annotated_mt.translation.protect.patterns import UNNAMED
from annotated_mt.translation.protect.spans import protect
from annotated_mt.translation.segment import STAND_IN, Segment, Span

KINDS = {
    "numbers": "The output's numbers are neither those of the source nor of a reference.",
    "placeholders": "A placeholder, link or path is lost, repeated, made up or out of order.",
    "tags": "The output's tags are not the source's, or do not pair up.",
    "terms": "The source has a term of the glossary, and the output lacks its translation.",
}


def spans_of(text: str) -> list[Span]:
    protected = protect(Segment(text, 0))
    return [(protected.spans or {})[each] for each in STAND_IN.findall(protected.text)]


def broken_kinds(
    source: str, output: str, references: Sequence[str], glossary: Glossary | None
) -> list[str]:
    """Which of `KINDS` one output has broken."""
    theirs, ours = spans_of(source), spans_of(output)
    wanted, found = ([s.text for s in each if s.kind == "placeholder"] for each in (theirs, ours))
    orders = [list(filter(UNNAMED.fullmatch, each)) for each in (wanted, found)]
    addresses = (span.text for span in theirs if span.kind in ("link", "path"))
    tags = [
        Counter((s.text, bool(s.partner)) for s in each if s.kind == "tag")
        for each in (theirs, ours)
    ]
    expected, used = terms_in(source, output, glossary)
    holds = {
        "numbers": output and numbers(output) not in map(numbers, (source, *references)),
        "placeholders": Counter(wanted) != Counter(found)
        or orders[0] != orders[1]
        or any(address not in output for address in addresses),
        "tags": tags[0] != tags[1],
        "terms": used < expected,
    }
    return [kind for kind in KINDS if holds[kind]]


def terms_in(source: str, output: str, glossary: Glossary | None) -> tuple[int, int]:
    """How many uses of terms the source asks for, and how many of them the output has."""
    wanted = Counter(match.targets for match in glossary.find(source)) if glossary else Counter()
    return wanted.total(), sum(min(n, uses(output, targets)) for targets, n in wanted.items())


def fidelity(
    sources: Sequence[str],
    outputs: Sequence[str],
    references: Sequence[Sequence[str]],
    glossary: Glossary | None,
) -> dict[str, Any]:
    """The lines in which each kind is broken and, with a glossary, the uses of its terms."""
    rows = zip(sources, outputs, zip(*references, strict=True), strict=True)
    counts = Counter(kind for row in rows for kind in broken_kinds(*row, glossary))
    result = {"broken": {kind: counts[kind] for kind in KINDS if glossary or kind != "terms"}}
    if glossary:
        pairs = [terms_in(*each, glossary) for each in zip(sources, outputs, strict=True)]
        result["terms"] = {"expected": sum(n for n, _ in pairs), "found": sum(n for _, n in pairs)}
    return result
