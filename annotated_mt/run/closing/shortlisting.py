"""Making a finished model's shortlist, and checking it on validation pairs.

The list comes from the lexicon's IBM Model 1, estimated again on pieces. The stored lexicon is too
coarse for it: a list from its stems lacked many times more of the pieces that a model got right.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from annotated_mt.batching.store import TokenStore
from annotated_mt.corpus.pair import Pair
from annotated_mt.events import Note, Report, silent
from annotated_mt.lexicon import ibm1
from annotated_mt.lexicon.sentences import Ints, as_sets
from annotated_mt.lexicon.shortlist import Shortlist
from annotated_mt.run.scoring import GREEDY_AND_RAW, Scoring, evenly_spaced
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import Vocabularies


class Width(NamedTuple):
    common: int  # So many of the targets' commonest pieces are always allowed,
    each: int  # and so many more for each piece of the source.


WIDTHS = (Width(500, 20), Width(1000, 20), Width(2000, 40))  # They are tried in this order.
MOST_LINKS = 12_000_000  # In the sample of pairs. This bounds the time and the memory.
SECONDS_PER_LINK = 5e-7
LEAST_PROBABILITY = 0.0002  # A piece that is a less likely translation is never listed.
LARGEST_SHARE = 0.5  # Of the vocabulary. With more common pieces, a shortlist would save no time.
TOLERATED_LOSS = 0.1  # In BLEU.
FEWEST_PAIRS = 200  # With fewer, the check would measure chance.
MOST_PAIRS = 1000
CHECK_COST = 2.5  # For each pair, the check takes about so many times as long as validating.


def widths_for(spec: ModelSpec) -> list[Width]:
    """The widths that are worth trying for a model. One with no lexicon has none."""
    most = LARGEST_SHARE * len(spec.vocabularies.target) if spec.lexicons else 0
    return [width for width in WIDTHS if width.common <= most and not spec.summarizes]


def shortlist_cost(spec: ModelSpec, pairs: int) -> float:
    """How long the check takes, as a multiple of one validation on so many `pairs`. It is 0 if the
    model can have no shortlist."""
    if pairs < FEWEST_PAIRS or not widths_for(spec):
        return 0.0
    return CHECK_COST * min(pairs, MOST_PAIRS) / pairs


def estimate_seconds(store: TokenStore) -> float:
    """About how long `piece_translations` takes."""
    return SECONDS_PER_LINK * min(int(links_of(store).sum()), MOST_LINKS)


def choose_shortlist(
    engine: TorchEngine,
    store: TokenStore,
    test_sets: Sequence[Sequence[Pair]],
    scoring: Scoring,
    report: Report,
) -> dict[str, Any]:
    """Give the engine's model the narrowest shortlist that costs no BLEU on any of the `test_sets`,
    or none if they all do. Returns the scores and the width, for the run's summary."""
    spec = replace(engine.spec, shortlist=None)
    samples = [evenly_spaced(pairs, MOST_PAIRS) for pairs in test_sets]

    def bleus_with(shortlist: Shortlist | None) -> np.ndarray:
        engine.use_spec(replace(spec, shortlist=shortlist))
        translated = (
            scoring.translate(engine, pairs, **GREEDY_AND_RAW, report=silent) for pairs in samples
        )
        return np.array([fmean(direction.bleu() for direction in each) for each in translated])

    full = bleus_with(None)
    table = piece_translations(store, spec.vocabularies)
    frequencies = store.frequencies(len(spec.vocabularies.target), [1])
    for width in widths_for(spec):
        bleus = bleus_with(make_shortlist(table, frequencies, width, spec.vocabularies))
        if max(full - bleus) <= TOLERATED_LOSS:
            report(
                Note(
                    f"The shortlist has {width.common:,} common pieces, and {width.each} for each "
                    f"of the source. {len(samples[0]):,} validation pairs score a raw BLEU of "
                    f"{bleus[0]:.2f} with it, and {full[0]:.2f} without."
                )
            )
            return width._asdict() | {"bleu": bleus.item(0), "full_bleu": full.item(0)}
    engine.use_spec(spec)
    report(Note("A shortlist would cost this model BLEU, so it will consider every piece."))
    return {"full_bleu": full.item(0)}


def piece_translations(store: TokenStore, vocabularies: Vocabularies) -> ibm1.Table:
    """p(target piece | source piece), from a sample of the training pairs in all directions.

    Short pairs tell the most for their cost, so they have the better chance to be in it.
    """
    links = links_of(store)
    order = (links * np.random.default_rng(0).random(len(links))).argsort(kind="stable")
    sample = np.sort(order[links[order].cumsum() <= MOST_LINKS])
    source, target = (
        as_sets([ids.tolist() for ids in store.sentences(sample, side)]) for side in (0, 1)
    )
    return ibm1.estimate_one_way(source, target, max(map(len, vocabularies)), LEAST_PROBABILITY)


def links_of(store: TokenStore) -> Ints:
    """For each pair, the number of ways to join a piece of its source to one of its target."""
    return store.lengths.prod(axis=1, dtype=np.int64)


def make_shortlist(
    table: ibm1.Table, frequencies: np.ndarray, width: Width, vocabularies: Vocabularies
) -> Shortlist:
    """The shortlist of one width, from `piece_translations` and the target pieces' frequencies.

    The common pieces include those that search must find in order to forbid them. Each source piece
    allows its own copy, since names, numbers, markers and a glossary's terms are copied.
    """
    source, target = vocabularies
    commonest = (-frequencies).argsort(kind="stable")[: width.common].tolist()
    common = {*commonest, *target.banned_ids(), *target.blank_ids(), target.special.bos}
    order = np.lexsort((-table.probabilities, table.sources))
    order = order[~np.isin(table.targets[order], list(common))]
    by_row = np.split(
        table.targets[order], table.sources[order].searchsorted(range(1, len(source)))
    )
    by_source = [
        sorted({*likeliest[: width.each].tolist(), *copies_of(piece, vocabularies)} - common)
        for piece, likeliest in zip(source.table, by_row, strict=True)
    ]
    return Shortlist(sorted(common), by_source)


def copies_of(piece: str, vocabularies: Vocabularies) -> list[int]:
    """The target pieces that can copy a source piece, with a space before it or with none.

    A vocabulary of its own may cut the same text elsewhere, so there any part of it counts.
    """
    bare = piece.removeprefix(SPACE_MARK)
    parts = [bare]
    if not vocabularies.joint:
        parts = [bare[start:end] for end in range(len(bare) + 1) for start in range(end)]
    ids = vocabularies.target.ids
    return [ids[form] for part in parts for form in (part, SPACE_MARK + part) if form in ids]
