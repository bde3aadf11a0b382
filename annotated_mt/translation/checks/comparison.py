"""A sentence beside its translation, as the last check and the confidence both see them."""

from typing import NamedTuple

from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.checks.counterparts import Links, strongest_links
from annotated_mt.translation.faults import length_ratio
from annotated_mt.translation.segment import Exchange


class Comparison(NamedTuple):
    """A sentence and its translation. Both may have a stand-in for each span that is copied."""

    source: str
    translation: str
    exchange: Exchange  # The same two as the model saw and wrote them.
    relative_length: float  # That of the translation, where 1 is usual.
    links: Links | None  # None for a model with no lexicon.


def compare(source: str, translation: str, exchange: Exchange, spec: ModelSpec) -> Comparison:
    """Measure a finished translation against its source: its length, and its words' links."""
    links = strongest_links(source, translation, spec.lexicon) if spec.lexicon else None
    length = relative_length(source, translation, spec)
    return Comparison(source, translation, exchange, length, links)


def compare_raw(exchange: Exchange, spec: ModelSpec) -> Comparison:
    """Measure an output of the model against what it was shown, with no stages around them."""
    return compare(exchange.source, exchange.output, exchange, spec)


def relative_length(source: str, translation: str, spec: ModelSpec) -> float:
    """A translation's length, as a share of what is usual for the model and such a source."""
    return length_ratio(source, translation) / spec.calibration.length_ratio
