"""Translation memories (TMX)."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair
from annotated_mt.corpus.readers.columns import (
    candidates,
    numbered_columns,
    other_varieties,
    unclear_columns,
)
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, plural
from annotated_mt.formats.inline import segment_text
from annotated_mt.formats.xmlfile import XML, read_elements
from annotated_mt.languages import fits_language

MAX_UNIT_PAIRS = 100


class Layout(NamedTuple):
    """Which of a unit's texts are read."""

    sources: list[int]
    targets: list[int]
    passed_over: list[str]  # Labels that would do, if the unit had no closer match.
    unwanted: list[str]  # Those of other regions, where the unit has nothing else for a side.


def read_tmx(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    name = str(path)
    tally, layout_of = Tally(name, config), lru_cache(lambda labels: find_layout(labels, config))
    first, passed, several, lost = None, "", 0, 0
    for unit in read_elements(path, "tu", config.encoding):
        line, variants = unit.sourceline, list(unit.iter("{*}tuv"))
        labels = tuple(each.get(f"{XML}lang") or each.get("lang", "") for each in variants)
        layout, first = layout_of(labels), first or (line, labels)
        if layout.unwanted:
            tally.left_out[f"in {layout.unwanted[0]}"] += 1
            continue
        count = len(layout.sources) * len(layout.targets)
        if count > MAX_UNIT_PAIRS:
            raise InputError(
                f"{path}, line {line:,}: this unit's texts make more pairs than the limit of "
                f"{MAX_UNIT_PAIRS}. Give each pair a unit of its own."
            )
        several, lost = several + (count > 1), lost + len(layout.passed_over)
        if layout.passed_over and not passed:
            passed = f"{layout.passed_over[0]} on line {line:,}"
        texts = {-1: ""}  # For a side that the unit lacks.
        for index in {*layout.sources, *layout.targets}:
            parts = [segment_text(seg) for seg in variants[index].iter("{*}seg")]
            texts[index] = "".join(text for text, _ in parts)
            tally.codes += sum(codes for _, codes in parts)
        for source, target in product(layout.sources or [-1], layout.targets or [-1]):
            if count:
                tally.taken[labels[source], labels[target]] += 1
            yield cell_pair(texts[source], texts[target], name, line)
    if first and not tally.taken:
        raise unclear_columns(name, *first, config)
    tally.tell("unit", report)
    if several:
        units = plural(several, "unit")
        report(Warn(f"{path} has {units} with several texts in a language. Each makes a pair."))
    if lost:
        report(
            Warn(
                f"{path}: left out {plural(lost, 'text')}, such as the {passed}, whose unit has a "
                "closer match for the language. To read those instead, give their label."
            )
        )


def find_layout(labels: tuple[str, ...], config: DataConfig) -> Layout:
    sources, targets = candidates(labels, config)
    if not (sources and targets) and (numbered := numbered_columns(config, len(labels))):
        sources, targets = [numbered[0]], [numbered[1]]
    if {*sources} & {*targets}:  # As with a plain `pt`, from pt-BR to pt-PT.
        sources, targets = [], []
    if not (sources and targets):
        return Layout(sources, targets, [], other_varieties(labels, config))
    sides, taken = ((config.src, config.tgt), (config.tgt, config.src)), {*sources, *targets}
    passed_over = [
        label
        for index, label in enumerate(labels)
        if index not in taken and any(fits_language(label, *side) for side in sides)
    ]
    return Layout(sources, targets, passed_over, [])
