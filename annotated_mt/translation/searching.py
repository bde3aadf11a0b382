"""From texts to their translations by an engine's search, and again where the model loops."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress
from operator import not_

from annotated_mt.decoding.options import Search
from annotated_mt.decoding.values import Hypothesis, length_penalty
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.faults import is_looping
from annotated_mt.translation.mbr import expected_chrf
from annotated_mt.translation.memory.guiding import guides_for
from annotated_mt.translation.repeats import may_repeat
from annotated_mt.translation.segment import (
    STAND_IN,
    Exchange,
    Problem,
    Segment,
    Translated,
    Translation,
)
from annotated_mt.translation.windows import ShareDone, no_progress
from annotated_mt.vocabulary.tokenizer import LINE_BREAKS
from annotated_mt.vocabulary.vocabulary import Vocabulary

NO_REPEAT_SIZES = (3, 2)  # The n-grams of pieces that a looping sentence may not repeat, in turn.
SENTENCES_BETWEEN_REPORTS = 16
# Byte pieces can spell these. A line break would shift the lines, and a stand-in pass for a span.
UNWRITABLE = re.compile(f"{LINE_BREAKS.pattern}|{STAND_IN.pattern}")
UNKNOWN = Problem(
    "unknown", "the model's tokeniser has no piece for some characters, and reads them as <unk>."
)
AT_LIMIT = Problem(
    "limit", "the translation reached its length limit and ends there. The model may be looping."
)
LOOPED = Problem("loop", "the model looped, so this was searched again without repeats. Check it.")


def search_without_loops(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate the segments, and search again wherever a translation keeps repeating itself.

    The new searches forbid repeated trigrams, and then bigrams, and their results carry a warning.
    To forbid repeats from the start would spoil the sentences that need them.
    """
    results = search_without_needless_repeats(segments, engine, search, progress)
    if search.temperature and not search.mbr:
        return results  # Whoever asks for plain samples wants the model's own distribution.
    looping: Sequence[int] = range(len(segments))
    for size in NO_REPEAT_SIZES:
        looping = [i for i in looping if is_looping(segments[i].text, results[i].best)]
        stricter = replace(search, no_repeat=min(size, search.no_repeat or size))
        retried = search_once([segments[i] for i in looping], engine, stricter, no_progress)
        for index, result in zip(looping, retried, strict=True):
            # A translation that still loops gets another warning later, from `faults_of`.
            still_loops = is_looping(segments[index].text, result.best)
            results[index] = result if still_loops else result.warn(LOOPED)
    return results


def search_without_needless_repeats(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate the segments under the model's own limit on repeats, which `repeats.py` explains.
    Sampling has no such limit, and `--no-repeat` takes its place."""
    limit = engine.spec.usage.needless_repeat
    is_skipped = "repeats" in engine.spec.usage.skipped_stages
    if not limit or is_skipped or search.no_repeat or search.is_sampling:
        return search_once(segments, engine, search, progress)
    sources = engine.spec.vocabularies.source.encode([segment.text for segment in segments])
    is_free = [may_repeat(source, limit) for source in sources]
    free = list(compress(segments, is_free))
    limited = list(compress(segments, map(not_, is_free)))
    free_results = iter(search_once(free, engine, search, no_progress))
    limited_results = iter(search_once(limited, engine, replace(search, no_repeat=limit), progress))
    return [next(free_results if each else limited_results) for each in is_free]


def search_once(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate the texts exactly as they are: encode, search and decode, keeping their order.

    A result carries a warning if its source has `<unk>`, or if it reached the length limit.
    """
    if not segments:
        return []
    source_vocabulary, target_vocabulary = engine.spec.vocabularies
    sources = source_vocabulary.encode([segment.text for segment in segments])
    sampling_seeds = [segment.sampling_seed for segment in segments]
    guides = guides_for(segments, search.memory, target_vocabulary) if search.memory else []
    results: dict[int, Translated] = {}
    # A beam finishes its other hypotheses anyway, so it costs next to nothing to keep them.
    wanted = replace(search, nbest=search.width) if may_mend(search) else search
    with closing(engine.search(sources, sampling_seeds, wanted, guides)) as searched:
        for index, hypotheses in searched:
            kept = 1 if may_mend(search) else len(hypotheses)
            result = decode_result(
                segments[index].text, hypotheses[:kept], target_vocabulary, search
            )
            if source_vocabulary.special.unk in sources[index]:
                result = result.warn(UNKNOWN)
            results[index] = result._replace(runners_up=hypotheses[kept:])
            if len(results) % SENTENCES_BETWEEN_REPORTS == 0:
                progress(len(results) / len(segments))
    return [results[index] for index in range(len(segments))]


def may_mend(search: Search) -> bool:
    """Whether another translation may take the place of one that fails the last check.

    A raw translation, an n-best list and a sample all stay as the model made them.
    """
    return search.nbest == 1 and not search.raw and not search.is_sampling


def next_runner_up(searched: Translated, vocabulary: Vocabulary, search: Search) -> Translated:
    """The result that a search would have given without its best hypothesis. It must have more."""
    source = searched.translations[0].exchanges[0].source
    hypothesis, *others = searched.runners_up
    result = decode_result(source, [hypothesis], vocabulary, search)._replace(runners_up=others)
    return result.warn(*(problem for problem in searched.warnings if problem != AT_LIMIT))


def decode_result(
    source: str, hypotheses: list[Hypothesis], vocabulary: Vocabulary, search: Search
) -> Translated:
    """The best hypotheses as text, with a warning if the very best reached the length limit.

    They are ranked by the model's score or, for minimum Bayes risk, by their expected chrF.
    """
    texts = [
        UNWRITABLE.sub(" ", vocabulary.decode(hypothesis.ids)).strip() for hypothesis in hypotheses
    ]
    candidates = []
    for text, hypothesis in zip(texts, hypotheses, strict=True):
        ids, score, is_complete, penalty = hypothesis
        log_probability = score * (penalty or length_penalty(len(ids) + is_complete, search.alpha))
        exchange = Exchange(source, text, ids, is_complete, log_probability)
        candidates.append(Translation(text, score, exchanges=(exchange,)))
    if search.mbr:
        samples = {sample.text: sample for sample in candidates}
        candidates = [
            samples[text]._replace(score=chrf) for text, chrf in expected_chrf(texts).items()
        ]
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    warnings = () if ranked[0].exchanges[0].complete else (AT_LIMIT,)
    return Translated(tuple(ranked[: search.nbest]), warnings)
