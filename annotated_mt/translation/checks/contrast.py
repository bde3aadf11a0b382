"""Finding an omission with no lexicon, from the model's own scores (Vamvas and Sennrich, 2022).

If a translation is no less likely given a source that lacks some part, it does not translate that
part. This needs only scores, so it works with any model and either engine.
"""

from collections.abc import Sequence
from itertools import pairwise

import regex

from annotated_mt.translation.engines.engine import Engine

CLAUSE_START = regex.compile(r"(?<=[,;:.!?–—] |[，、；：。！？])(?=\S)")
WORD_START = regex.compile(r"(?<= )(?=\S)")
MOST_PARTS = 4  # Of a sentence. Each costs one more pass of the model.
FEWEST_WORDS = 2  # In each part of a sentence that has no marks to cut it at.
# In nats. A translation that loses no more without a part omits it. This was chosen with t5-small
# on the validation pairs of Tatoeba and Multi30k.
LEAST_LOSS = 0.0


def omitted_parts(pairs: Sequence[tuple[str, str]], engine: Engine) -> list[str]:
    """For each (source, output), the part of the source that the output omits, or "" if none is.

    The engine gets all the work in one call.
    """
    if not pairs:
        return []
    parts_of_pairs = [parts_of(source) for source, _ in pairs]
    sources = []
    outputs = []
    for (source, output), parts in zip(pairs, parts_of_pairs, strict=True):
        rests = ["".join(parts[:n] + parts[n + 1 :]).strip() for n in range(len(parts))]
        sources += [source, *rests]
        outputs += [output] * (1 + len(rests))
    source_vocabulary, target_vocabulary = engine.spec.vocabularies
    scores = engine.piece_scores(
        source_vocabulary.encode(sources), target_vocabulary.encode(outputs)
    )
    log_probabilities = map(sum, scores)
    omitted = []
    for parts in parts_of_pairs:
        given_whole = next(log_probabilities)
        losses = {part: given_whole - next(log_probabilities) for part in parts}
        unneeded = [part for part, loss in losses.items() if loss <= LEAST_LOSS]
        omitted.append(max(unneeded, key=len, default="").strip())
    return omitted


def parts_of(source: str) -> list[str]:
    """A sentence in a few parts that join to give it back: its clauses, or else runs of words.

    A sentence that is too short to divide has none.
    """
    starts = [match.start() for match in CLAUSE_START.finditer(source)]
    count = min(len(starts) + 1, MOST_PARTS)
    if not starts:
        starts = [match.start() for match in WORD_START.finditer(source)]
        count = min((len(starts) + 1) // FEWEST_WORDS, MOST_PARTS)
    if count < 2:
        return []
    cuts = [starts[(len(starts) + 1) * n // count - 1] for n in range(1, count)]
    return [source[start:end] for start, end in pairwise([0, *cuts, len(source)])]
