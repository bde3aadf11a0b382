"""A document's text goes through the same stages as lines do, in batches across the document."""

from collections.abc import Callable, Iterator, Sequence

from annotated_mt.documents.markers import Stretch
from annotated_mt.documents.passage import Document
from annotated_mt.events import Done, Progress, Report
from annotated_mt.translation.segment import Problem, Segment
from annotated_mt.translation.windows import windows

# `translate_segments`, with its engine and search chosen.
Translate = Callable[[Sequence[Segment], Callable[[float], None]], list[Segment]]


def stretches_of(document: Document) -> list[Stretch]:
    return [stretch for passage in document.passages for stretch in passage.stretches]


def translate_document(document: Document, translate: Translate, report: Report) -> str:
    stretches, done = stretches_of(document), 0
    for window in windows(stretches, lambda stretch: len(stretch.text)):

        def progress(share: float, before: int = done, count: int = len(window)) -> None:
            report(Progress("Translating", before + int(share * count), len(stretches), "texts"))

        segments = [Segment(stretch.text, n) for n, stretch in enumerate(window, start=done + 1)]
        for stretch, segment in zip(window, translate(segments, progress), strict=True):
            stretch.accept(segment.translations[0].text, segment.warnings)
        done += len(window)
    report(Done("Translating"))
    return document.write()


def warnings_of(document: Document) -> Iterator[tuple[str, Problem]]:
    """Each with its place, such as `line 31 (cue 8)`. Some appear only once it is written."""
    for passage in sorted(document.passages, key=lambda passage: passage.line):
        place = f"line {passage.line:,}" + f" ({passage.label})" * bool(passage.label)
        yield from ((place, problem) for problem in passage.warnings)
