"""Pairs from a translation memory (TMX), whose units may hold any number of languages."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair
from annotated_mt.corpus.readers.columns import (
    candidate_columns,
    fits_either_side,
    numbered_columns,
    other_varieties,
    unclear_columns,
)
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, plural
from annotated_mt.formats.tmx import TmxUnit, read_tmx_units, variant_text

MAX_UNIT_PAIRS = 100  # Each source of a unit is paired with each target, which could be millions.


class ChosenVariants(NamedTuple):
    """The indices of a unit's texts that are read, and the languages of some that aren't."""

    sources: list[int]
    targets: list[int]
    passed_over: list[str]  # These would do if there were no closer match, as `de-AT` beside `de`.
    unwanted_varieties: list[str]  # These, such as `zh-TW`, stand in place of a missing side.


def read_tmx(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    """Stream a translation memory's pairs in the run's two languages, and report the rest."""
    name = str(path)
    tally = Tally(name, config)
    choose = lru_cache(partial(choose_variants, config=config))
    first_unit: TmxUnit | None = None
    units_with_several_pairs = 0
    passed_over_count = 0
    passed_over_example = ""
    for unit in read_tmx_units(path, config.encoding):
        first_unit = first_unit or unit
        chosen = choose(unit.languages)
        if chosen.unwanted_varieties:
            tally.left_out[f"in {chosen.unwanted_varieties[0]}"] += 1
            continue
        if len(chosen.sources) * len(chosen.targets) > 1:
            units_with_several_pairs += 1
        if chosen.passed_over and not passed_over_example:
            passed_over_example = f"{chosen.passed_over[0]} on line {unit.line:,}"
        passed_over_count += len(chosen.passed_over)
        yield from unit_pairs(unit, chosen, name, tally)

    if first_unit and not tally.taken:
        raise unclear_columns(name, first_unit.line, first_unit.languages, config)
    tally.report_counts("unit", report)
    if units_with_several_pairs:
        units = plural(units_with_several_pairs, "unit")
        report(Warn(f"{name} has {units} with several texts in a language. Each makes a pair."))
    if passed_over_count:
        report(
            Warn(
                f"{name}: left out {plural(passed_over_count, 'text')}, such as the "
                f"{passed_over_example}, whose unit has a closer match for the language. To read "
                "those instead, give their label."
            )
        )


def choose_variants(languages: tuple[str, ...], config: DataConfig) -> ChosenVariants:
    """Which texts of a TMX unit are sources and which are targets, by their language labels.

    The result also has the labels of near matches that are not read, for telling the user.
    """
    sources, targets = candidate_columns(languages, config)
    numbered = numbered_columns(config, len(languages))
    if numbered and not (sources and targets):
        sources, targets = [numbered[0]], [numbered[1]]
    # From pt-BR into pt-PT, a text in plain `pt` fits both sides, and so can be neither.
    if set(sources) & set(targets):
        sources, targets = [], []
    if not (sources and targets):
        return ChosenVariants(sources, targets, [], other_varieties(languages, config))
    taken = {*sources, *targets}
    passed_over = [
        language
        for index, language in enumerate(languages)
        if index not in taken and fits_either_side(language, config)
    ]
    return ChosenVariants(sources, targets, passed_over, [])


def unit_pairs(unit: TmxUnit, chosen: ChosenVariants, name: str, tally: Tally) -> Iterator[Pair]:
    """Pair each chosen source of a TMX unit with each chosen target, and count them in `tally`.

    A side that the unit lacks is empty, so that cleaning drops the pair and counts it.
    """
    if len(chosen.sources) * len(chosen.targets) > MAX_UNIT_PAIRS:
        raise InputError(
            f"{name}, line {unit.line:,}: this unit's texts make more pairs than the limit of "
            f"{MAX_UNIT_PAIRS}. Give each pair a unit of its own."
        )
    texts = {}
    for index in (*chosen.sources, *chosen.targets):
        texts[index], codes = variant_text(unit.variants[index])
        tally.codes += codes
    for source_index, target_index in product(chosen.sources, chosen.targets):
        tally.taken[unit.languages[source_index], unit.languages[target_index]] += 1
    sources = [texts[index] for index in chosen.sources] or [""]
    targets = [texts[index] for index in chosen.targets] or [""]
    for source, target in product(sources, targets):
        yield cell_pair(source, target, name, unit.line)
