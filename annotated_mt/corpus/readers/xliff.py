"""Pairs from the translated segments of an XLIFF job."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.orientation import orientation_of
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.events import Report
from annotated_mt.formats.xliff import XliffSegment, awaits_translation, read_xliff_segments


def read_xliff(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    """A pair for each translated segment in the user's two languages. The others are counted."""
    tally = Tally(str(path), config)
    orientation_for = lru_cache(partial(orientation_of, config=config))
    for segment in read_xliff_segments(path, config.encoding):
        if not (orientation := orientation_for(*segment.languages)):
            source_language, target_language = segment.languages
            tally.left_out[f"from {source_language or '?'} to {target_language or '?'}"] += 1
        elif not segment.translate:
            tally.left_out["not to be translated"] += 1
        elif not is_translated(segment):
            tally.left_out["untranslated"] += 1
        else:
            tally.codes += segment.codes
            texts = segment.source, segment.target
            yield tally.take(segment.languages, texts, orientation, path, segment.line)
    tally.refuse_if_nothing_taken("segment")
    tally.report_counts("segment", report)


def is_translated(segment: XliffSegment) -> bool:
    """Whether a segment has a target that is a translation, and no stand-in for one."""
    target = trim(segment.target)
    return bool(target) and not awaits_translation(segment.state, trim(segment.source), target)
