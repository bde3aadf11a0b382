"""The centre of the pipeline: translate each sentence, and mend it if the last check fails.

A translation that omits words, or leaves them untranslated, is first replaced by another hypothesis
of its beam. If it still lacks much, the sentence is translated in two halves. What neither mends
keeps its warning.
"""

from collections.abc import Sequence

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.checks.comparison import relative_length
from annotated_mt.translation.checks.words import SHORT
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.protect.casing import truecase, without_capital
from annotated_mt.translation.protect.final_marks import ascii_mark, with_final_mark, written_mark
from annotated_mt.translation.searching import may_mend, next_runner_up
from annotated_mt.translation.segment import STAND_IN, Segment, Translated
from annotated_mt.translation.sentences import finish_and_check, search_with_retries
from annotated_mt.translation.splitting import best_joins
from annotated_mt.translation.windows import ShareDone, no_progress

WORD_FAULTS = {"omission", "untranslated"}  # The kinds of warning that we try to mend.
CLAUSE_END = regex.compile(r"[,;:] |[，、；：]")
SMALLEST_HALF = 0.25  # Of the sentence. A smaller part is seldom a clause of its own.


def translate_sentences(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate what the stages have left, and give each result its confidence and warnings."""
    spec = engine.spec
    results = translate_whole(segments, engine, search, progress)
    if not may_mend(search) or search.split == "never":
        return results
    cuts = {
        index: cut
        for index, (segment, result) in enumerate(zip(segments, results, strict=True))
        if "omission" in kinds_of(result)
        and relative_length(segment.text, result.best, spec) < SHORT
        and (cut := middle_clause_end(segment))
    }
    halves = [half for index, cut in cuts.items() for half in halves_of(segments[index], cut, spec)]
    translated = iter(translate_whole(halves, engine, search, no_progress))
    for index, cut in cuts.items():
        joined = join_halves(next(translated), next(translated), cut[0].strip(), spec)
        is_whole = relative_length(segments[index].text, joined.best, spec) >= SHORT
        if is_whole and mends(joined, results[index]):
            results[index] = joined
    return results


def kinds_of(result: Translated) -> set[str]:
    """The kinds of a result's warnings."""
    return {problem.kind for problem in result.warnings}


def translate_whole(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate each sentence in one piece, by the best hypothesis that passes the last check.

    If none of them passes, the best one stays, with its warnings.
    """
    attempts, searched = search_with_retries(segments, engine, search, progress)
    results = finish_and_check(attempts, searched, engine, search)
    vocabulary = engine.spec.vocabularies.target
    outputs = dict(enumerate(searched))
    while outputs := {
        index: next_runner_up(output, vocabulary, search)
        for index, output in outputs.items()
        if output.runners_up and kinds_of(results[index]) & WORD_FAULTS
    }:
        retried = [attempts[index] for index in outputs]
        candidates = finish_and_check(retried, list(outputs.values()), engine, search)
        for index, candidate in zip(outputs, candidates, strict=True):
            if mends(candidate, results[index]):
                results[index] = candidate
    return results


def mends(candidate: Translated, failed: Translated) -> bool:
    """Whether a candidate passes the check of words, with no warning that is new in its kind."""
    return kinds_of(candidate) <= kinds_of(failed) - WORD_FAULTS


def middle_clause_end(segment: Segment) -> regex.Match[str] | None:
    """The comma, or similar mark, that is nearest to a sentence's middle, if any is near it.

    A sentence with a pair of tags or brackets is not cut, since the pair might be torn apart.
    """
    text = segment.text
    if any(segment.spans[stand_in].partner for stand_in in STAND_IN.findall(text)):
        return None
    central = [
        match
        for match in CLAUSE_END.finditer(text)
        if SMALLEST_HALF < match.end() / len(text) < 1 - SMALLEST_HALF
        and any(map(str.isalpha, text[: match.start()]))
        and any(map(str.isalpha, text[match.end() :]))
    ]
    return min(central, key=lambda match: abs(match.end() - len(text) / 2), default=None)


def halves_of(segment: Segment, cut: regex.Match[str], spec: ModelSpec) -> list[Segment]:
    """The parts of a sentence before and after a mark, each made to look like a sentence."""
    first = segment.text[: cut.start()].rstrip()
    first += written_mark(".", first, spec.usage.source)
    first_word, space, rest = segment.text[cut.end() :].lstrip().partition(" ")
    capitalized = truecase(first_word, spec.vocabularies.source, keep_inner_capitals=True)
    return [segment._replace(text=first), segment._replace(text=capitalized + space + rest)]


def join_halves(first: Translated, second: Translated, mark: str, spec: ModelSpec) -> Translated:
    """One sentence from the translations of two halves, with the `mark` between them again."""
    first = first.rewrite(lambda text: with_final_mark(text, ascii_mark(mark), spec.usage))
    second = second.rewrite(lambda text: without_capital(text, spec.vocabularies.target))
    gap = spec.usage.target.sentence_gap
    translations = best_joins([first.translations, second.translations], gap, nbest=1)
    return Translated(translations).warn(*first.warnings, *second.warnings)
