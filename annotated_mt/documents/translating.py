"""A document's texts go through the same stages as lines do, in batches across the document."""

from collections.abc import Callable, Iterator, Sequence

from annotated_mt.documents.passage import Document, Passage
from annotated_mt.events import Done, Report
from annotated_mt.translation.segment import Problem, Segment, Translated
from annotated_mt.translation.windows import PROGRESS_TASK, ShareDone, window_progress, windows

# `translate_segments`, with its engine and search chosen.
Translate = Callable[[Sequence[Segment], ShareDone], list[Translated]]


def translate_document(document: Document, translate: Translate, report: Report) -> str:
    """Translate the texts of a parsed document, and return the content of the translated file."""
    translate_passages(document.passages, translate, report)
    return document.write()


def translate_passages(passages: Sequence[Passage], translate: Translate, report: Report) -> None:
    """Translate the texts of these passages, each of which keeps its translation and warnings.

    They are translated a few thousand at a time, and progress goes to `report`.
    """
    fragments = [fragment for passage in passages for fragment in passage.fragments]
    done = 0
    for window in windows(fragments, size=lambda fragment: len(fragment.text)):
        segments = [
            Segment(fragment.text, number, fragment.tags)
            for number, fragment in enumerate(window, start=done + 1)
        ]
        progress = window_progress(report, done, len(window), len(fragments), "texts")
        for fragment, result in zip(window, translate(segments, progress), strict=True):
            fragment.set_translation(result)
        done += len(window)
    report(Done(PROGRESS_TASK))


def warnings_of(document: Document) -> Iterator[tuple[str, Problem]]:
    """Yield each warning about a translated document, after its place, such as `line 31 (cue 8)`.

    Call this after `translate_document`, since a format finds some faults only as it writes.
    """
    for passage in sorted(document.passages, key=lambda passage: passage.line):
        for problem in passage.warnings:
            yield place_of(passage), problem


def place_of(passage: Passage) -> str:
    """Where a passage is in its document, such as `line 31 (cue 8)`."""
    line = f"line {passage.line:,}"
    return f"{line} ({passage.label})" if passage.label else line
