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
    """Stream the translated segments of an XLIFF file as pairs, and report those left out.

    It is an error if all are left out, for example because they are in other languages.
    """
    tally = Tally(str(path), config)
    orientation_for = lru_cache(partial(orientation_of, config=config))
    for segment in read_xliff_segments(path, config.encoding):
        orientation = orientation_for(*segment.languages)
        if not orientation:  # It is in other languages than the run's.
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
    """Whether an XLIFF segment's target is a translation, and not empty, outdated or a filler."""
    target = trim(segment.target)
    return bool(target) and not awaits_translation(segment.state, trim(segment.source), target)
