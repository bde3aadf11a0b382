"""Search for each sentence until the model has kept its spans, and finish its translation."""

from collections.abc import Sequence

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.attempts import (
    Attempt,
    first_attempt,
    has_kept_spans,
    next_attempt,
    shortened_to_fit,
)
from annotated_mt.translation.checks.comparison import compare
from annotated_mt.translation.checks.confidence import with_confidences
from annotated_mt.translation.checks.words import check_words
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.faults import SWAPPED, faults_of, lost_span_warning, without_stutter
from annotated_mt.translation.protect.casing import without_capital
from annotated_mt.translation.protect.final_marks import with_final_mark
from annotated_mt.translation.protect.locating import swapped_placeholders
from annotated_mt.translation.protect.reinsertion import reinsert_spans
from annotated_mt.translation.protect.tag_alignment import PieceScores, probe_sources
from annotated_mt.translation.protect.terms import write_terms
from annotated_mt.translation.searching import AT_LIMIT, next_runner_up, search_without_loops
from annotated_mt.translation.segment import Problem, Segment, Translated
from annotated_mt.translation.windows import ShareDone, no_progress

MOST_ATTEMPTS = 6  # Enough to add a final mark, and then to try all five methods for a term.


def search_with_retries(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> tuple[list[Attempt], list[Translated]]:
    """Translate each sentence, and try it again in another form while its output has a fault.

    This returns each sentence's last attempt, and the model's output for that. A fault is, for
    example, a lost placeholder. Each round searches all the sentences that are still waiting, in
    batches.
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
            results[index] = best_with_spans(attempt, answer, engine.spec, search)
            if retry := next_attempt(attempt, results[index].best, vocabulary):
                waiting[index] = retry
    return list(tried.values()), list(results.values())


def best_with_spans(
    attempt: Attempt, searched: Translated, spec: ModelSpec, search: Search
) -> Translated:
    """The result of a search, or else the best of its runners-up that has kept the spans, if any.

    That saves a new attempt. An output that was cut off at the length limit is never swapped.
    """
    if not attempt.fallbacks or AT_LIMIT in searched.warnings:
        return searched
    candidate = searched
    while AT_LIMIT in candidate.warnings or not has_kept_spans(attempt, candidate.best):
        if not candidate.runners_up:
            return searched
        candidate = next_runner_up(candidate, spec.vocabularies.target, search)
    return candidate


def finish_and_check(
    attempts: Sequence[Attempt], outputs: Sequence[Translated], engine: Engine, search: Search
) -> list[Translated]:
    """Make translations of the model's outputs, with their confidences and their warnings.

    Tags, placeholders and the like come back as stand-in characters, which the stages turn into
    text again.
    """
    spec = engine.spec
    scores = score_on_probes(attempts, outputs, engine)
    results = []
    best_comparisons = []
    for attempt, output, sentence_scores in zip(attempts, outputs, scores, strict=True):
        result = finish_nbest(attempt, output, sentence_scores, spec)
        comparisons = [
            compare(attempt.sentence.segment.text, each.text, each.exchanges[0], spec)
            for each in result.translations
        ]
        if search.scores:
            result = with_confidences(result, comparisons, spec.calibration)
        results.append(result)
        best_comparisons.append(comparisons[0])
    problems = check_words(best_comparisons, engine)
    return [result.warn(*warnings) for result, warnings in zip(results, problems, strict=True)]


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
    # Lengths are compared with the spans as the model saw them, since a stand-in is one character.
    faults = faults_of(attempt.source, without_stutter(attempt.masked.text, output))
    problems = [*map(lost_span_warning, lost), *faults]
    if spans:
        if swapped_placeholders(text, attempt.masked):
            problems.append(SWAPPED)
        text = write_terms(text, spans)
    return text, problems
