"""Pairs from the translated segments of an XLIFF job."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.tally import Tally, direction
from annotated_mt.events import Report
from annotated_mt.formats.xliff import XliffSegment, read_xliff_segments


def read_xliff(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    """A pair for each translated segment in the user's two languages. The others are counted."""
    tally = Tally(str(path), config)
    direction_of = lru_cache(partial(direction, config=config))
    for segment in read_xliff_segments(path, config.encoding):
        if not (step := direction_of(*segment.languages)):
            source_language, target_language = segment.languages
            tally.left_out[f"from {source_language or '?'} to {target_language or '?'}"] += 1
        elif not segment.translate:
            tally.left_out["not to be translated"] += 1
        elif not is_translated(segment):
            tally.left_out["untranslated"] += 1
        else:
            tally.codes += segment.codes
            texts = segment.source, segment.target
            yield tally.take(segment.languages, texts, step, path, segment.line)
    tally.finish("segment", report)


def is_translated(segment: XliffSegment) -> bool:
    """Whether a segment's target is a translation of its source.

    Having a target is not enough: tools fill the target of a new segment with a copy of the
    source, and leave an outdated translation in a segment that needs another.
    """
    target = trim(segment.target)
    is_placeholder = segment.state in ("new", "initial") and target == trim(segment.source)
    return bool(target) and not is_placeholder and segment.state != "needs-translation"
