"""Pairs from a WMT test set in XML, which holds its sources and references in one file."""

from collections.abc import Iterator
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.orientation import orientation_of
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.events import Report
from annotated_mt.formats.wmt import SegmentSet, read_wmt_xml


def read_wmt(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    """Stream the pairs of a WMT XML test set in the run's two languages, and report the rest."""
    tally = Tally(str(path), config)
    segment_sets = read_wmt_xml(path, config.encoding)
    references = [segment_set for segment_set in segment_sets if segment_set.role == "ref"]
    for segment_set in segment_sets:
        if segment_set.role == "src":
            yield from pairs_of_sources(segment_set, references, path, config, tally)
    tally.refuse_if_nothing_taken("segment")
    tally.report_counts("segment", report)


def pairs_of_sources(
    sources: SegmentSet, references: list[SegmentSet], path: Path, config: DataConfig, tally: Tally
) -> Iterator[Pair]:
    """Pair each source with the first of its references that gives the user's two languages.

    Sources that have no such reference, and the further references, are counted in `tally`.
    """
    orientations = {
        reference.language: orientation_of(sources.language, reference.language, config)
        for reference in references
    }
    for segment_id, source_text in sources.texts.items():
        available = [reference for reference in references if reference.texts.get(segment_id)]
        fitting = [
            (reference, orientation)
            for reference in available
            if (orientation := orientations[reference.language])
        ]
        if not available:
            tally.left_out["with no reference"] += 1
        elif not fitting:
            tally.left_out[f"from {sources.language} to {available[0].language}"] += 1
        else:
            (reference, orientation), *further_references = fitting
            if further_references:
                tally.left_out["in a further reference"] += len(further_references)
            languages = sources.language, reference.language
            texts = source_text, reference.texts[segment_id]
            line = sources.lines[segment_id]
            yield tally.take(languages, texts, orientation, path, line)
