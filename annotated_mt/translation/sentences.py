"""The centre of the pipeline: try each sentence until its translation will do, and finish that."""

from collections.abc import Sequence
from dataclasses import replace

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.attempts import (
    Attempt,
    first_attempt,
    next_attempt,
    shortened_to_fit,
    with_spans_first,
)
from annotated_mt.translation.checks.confidence import with_confidences
from annotated_mt.translation.checks.words import Finished, check_words
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.faults import SWAPPED, faults_of, lost_span_warning, without_stutter
from annotated_mt.translation.protect.casing import without_capital
from annotated_mt.translation.protect.final_marks import with_final_mark
from annotated_mt.translation.protect.locating import swapped_placeholders
from annotated_mt.translation.protect.reinsertion import reinsert_spans
from annotated_mt.translation.protect.tag_alignment import PieceScores, probe_sources
from annotated_mt.translation.protect.terms import write_terms
from annotated_mt.translation.searching import search_without_loops
from annotated_mt.translation.segment import Problem, Segment, Translated
from annotated_mt.translation.windows import ShareDone, no_progress

MOST_ATTEMPTS = 6  # Enough to add a final mark, and then to try all five methods for a term.


def translate_sentences(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate single sentences, with retries, and put each one's protected parts back in place.

    This is the centre of the pipeline, and gets what the stages have left. Tags, placeholders and
    the like come back as stand-in characters, which the stages turn into text again.
    """
    # A beam finishes its other hypotheses anyway, so they are the cheapest way to try again. An
    # n-best list, or a sample, is left as the model made it.
    has_runners_up = search.nbest == 1 and not search.is_sampling
    wider = replace(search, nbest=search.width) if has_runners_up else search
    attempts, searched = search_with_retries(segments, engine, wider, progress, has_runners_up)
    wanted = [each._replace(translations=each.translations[: search.nbest]) for each in searched]
    results = finish_and_check(attempts, wanted, engine, search)

    runners_up = [
        (index, searched[index]._replace(translations=(output,)))
        for index, result in enumerate(results)
        if has_runners_up and has_word_fault(result)
        for output in searched[index].translations[1:]
        if output.exchanges[0].complete
    ]
    retried_attempts = [attempts[index] for index, _ in runners_up]
    retried = finish_and_check(retried_attempts, [each for _, each in runners_up], engine, search)
    for (index, _), candidate in zip(runners_up, retried, strict=True):
        if is_mended(results[index], candidate):
            results[index] = candidate
    return results


def has_word_fault(result: Translated) -> bool:
    """Whether the last check found that words are missing, or left untranslated."""
    return any(problem.kind in ("omission", "untranslated") for problem in result.warnings)


def is_mended(result: Translated, candidate: Translated) -> bool:
    """Whether a candidate is free of the result's faults of words, and brings no new warning."""
    has_nothing_new = set(candidate.warnings) <= set(result.warnings)
    return has_word_fault(result) and not has_word_fault(candidate) and has_nothing_new


def finish_and_check(
    attempts: Sequence[Attempt], outputs: Sequence[Translated], engine: Engine, search: Search
) -> list[Translated]:
    """Make translations of the model's outputs, each with its confidence and its warnings."""
    if search.scores:
        outputs = [with_confidences(output, engine.spec) for output in outputs]
    scores = score_on_probes(attempts, outputs, engine)
    results = [
        finish_nbest(attempt, output, sentence_scores, engine.spec)
        for attempt, output, sentence_scores in zip(attempts, outputs, scores, strict=True)
    ]
    finished = [
        Finished(attempt.sentence.segment.text, result.best, result.translations[0].exchanges[0])
        for attempt, result in zip(attempts, results, strict=True)
    ]
    problems = check_words(finished, engine)
    return [result.warn(*warnings) for result, warnings in zip(results, problems, strict=True)]


def search_with_retries(
    segments: Sequence[Segment],
    engine: Engine,
    search: Search,
    progress: ShareDone,
    may_reorder: bool,
) -> tuple[list[Attempt], list[Translated]]:
    """Translate each sentence, and try it again in another form while its output has a fault.

    This returns each sentence's last attempt, and the model's output for that. A fault is, for
    example, a lost placeholder. Each round searches all the sentences that are still waiting, in
    batches. If we `may_reorder` the outputs, one that has kept its spans comes first.
    """
    vocabulary = engine.spec.vocabularies.source
    usage = engine.spec.usage
    waiting = dict(enumerate(first_attempt(segment, vocabulary, usage) for segment in segments))
    tried: dict[int, Attempt] = {}
    results: dict[int, Translated] = {}
    for _ in range(MOST_ATTEMPTS):
        if not waiting:
            break
        batch = {i: shortened_to_fit(attempt, engine.spec) for i, attempt in waiting.items()}
        sources = [segments[i]._replace(text=attempt.source) for i, attempt in batch.items()]
        answers = search_without_loops(sources, engine, search, progress)
        progress = no_progress  # The later rounds are short, and would set the count back.
        waiting = {}
        for (index, attempt), answer in zip(batch.items(), answers, strict=True):
            tried[index] = attempt
            results[index] = with_spans_first(attempt, answer) if may_reorder else answer
            if retry := next_attempt(attempt, results[index].best, vocabulary):
                waiting[index] = retry
    return list(tried.values()), list(results.values())


def score_on_probes(
    attempts: Sequence[Attempt], results: Sequence[Translated], engine: Engine
) -> list[list[list[PieceScores]]]:
    """Score each translation given parts of its source, the probes, to show where its tags belong.

    The result is indexed by sentence, then translation, then probe (see `probe_sources`), and holds
    the log-probability of each piece. A sentence with no paired tags has no probes. The engine gets
    all the work in one call.
    """
    source_vocabulary, target_vocabulary = engine.spec.vocabularies
    probes = [
        probe_sources(attempt.masked, attempt.source, attempt.shown_mark, source_vocabulary)
        for attempt in attempts
    ]
    sources: list[str] = []
    targets: list[str] = []
    for sentence_probes, result in zip(probes, results, strict=True):
        for translation in result.translations:
            sources += sentence_probes
            targets += [translation.text for _ in sentence_probes]
    scores = iter(
        engine.piece_scores(source_vocabulary.encode(sources), target_vocabulary.encode(targets))
        if sources
        else []
    )
    return [
        [[next(scores) for _ in sentence_probes] for _ in result.translations]
        for sentence_probes, result in zip(probes, results, strict=True)
    ]


def finish_nbest(
    attempt: Attempt, result: Translated, scores: list[list[PieceScores]], spec: ModelSpec
) -> Translated:
    """Turn each of the n best outputs for a sentence into a translation, by `finish_output`.

    `scores` has each output's scores for placing tags. Only the faults of the best output become
    warnings.
    """
    translations = []
    problems = []
    for output, probe_scores in zip(result.translations, scores, strict=True):
        text, output_problems = finish_output(attempt, output.text, probe_scores, spec)
        translations.append(output._replace(text=text))
        problems.append(output_problems)
    return Translated(tuple(translations), result.warnings).warn(*problems[0])


def finish_output(
    attempt: Attempt, output: str, probe_scores: list[PieceScores], spec: ModelSpec
) -> tuple[str, list[Problem]]:
    """Turn one output of the model into the sentence's translation, and list its visible faults.

    This undoes what `attempt` changed in the source. The protected spans go back in, terms as
    text and the others as stand-in characters, and so does the sentence's own final
    punctuation. `probe_scores` show where paired tags belong.
    """
    sentence = attempt.sentence
    spans = attempt.masked.spans
    vocabulary = spec.vocabularies.target
    text, lost = reinsert_spans(output, attempt.masked, attempt.source, probe_scores, vocabulary)
    text = without_stutter(attempt.masked.text, text)
    if attempt.shown_mark != sentence.final_mark:
        text = with_final_mark(text, sentence.final_mark, spec.usage)
    if attempt.shown_mark and not sentence.final_mark and sentence.is_lowercase:
        text = without_capital(text, vocabulary)
    problems = [*map(lost_span_warning, lost), *faults_of(attempt.source, text)]
    if spans:
        if swapped_placeholders(text, attempt.masked):
            problems.append(SWAPPED)
        text = write_terms(text, spans)
    return text, problems
