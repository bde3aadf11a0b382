"""The centre of the pipeline: try each sentence until its translation will do, and finish that."""

from collections.abc import Sequence

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.attempts import Attempt, first_attempt, next_attempt, shortened_to_fit
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.faults import faults_of, lost_span_warning, without_stutter
from annotated_mt.translation.protect.casing import without_capital
from annotated_mt.translation.protect.final_marks import with_final_mark
from annotated_mt.translation.protect.number_formats import localize_numbers
from annotated_mt.translation.protect.reinsertion import reinsert_spans
from annotated_mt.translation.protect.tag_alignment import PieceScores, probe_sources
from annotated_mt.translation.protect.terms import write_terms
from annotated_mt.translation.searching import search_without_loops
from annotated_mt.translation.segment import Problem, Segment, Translated, Translation
from annotated_mt.translation.windows import ShareDone, no_progress

MOST_ATTEMPTS = 6  # Enough to add a final mark, and then to try all five methods for a term.


def translate_sentences(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate the sentences that the stages left. The translations keep their stand-ins."""
    attempts, results = search_with_retries(segments, engine, search, progress)
    scores = score_on_probes(attempts, results, engine)
    return [
        finish(attempt, result, sentence_scores, engine.spec)
        for attempt, result, sentence_scores in zip(attempts, results, scores, strict=True)
    ]


def search_with_retries(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> tuple[list[Attempt], list[Translated]]:
    """Each sentence's last attempt, and what the model made of it.

    Each round searches, in batches, all the sentences for which a retry has proposed an attempt.
    """
    vocabulary = engine.spec.vocabularies.source
    waiting = dict(enumerate(first_attempt(segment, vocabulary) for segment in segments))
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
            results[index] = answer
            if retry := next_attempt(attempt, answer.best, vocabulary):
                waiting[index] = retry
    return list(tried.values()), list(results.values())


def score_on_probes(
    attempts: Sequence[Attempt], results: Sequence[Translated], engine: Engine
) -> list[list[list[PieceScores]]]:
    """Score each translation given parts of its source, which shows where its tags belong.

    The result is indexed by sentence, then translation, then probe (see `probe_sources`). A
    sentence with no paired tags has no probes. The engine gets all the work in one call.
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


def finish(
    attempt: Attempt, result: Translated, scores: list[list[PieceScores]], spec: ModelSpec
) -> Translated:
    """Finish each of a sentence's n best outputs. Only the faults of the best are reported."""
    translations = []
    problems = []
    for (output, score), probe_scores in zip(result.translations, scores, strict=True):
        text, output_problems = finish_output(attempt, output, probe_scores, spec)
        translations.append(Translation(text, score))
        problems.append(output_problems)
    return Translated(tuple(translations), result.warnings).warn(*problems[0])


def finish_output(
    attempt: Attempt, output: str, probe_scores: list[PieceScores], spec: ModelSpec
) -> tuple[str, list[Problem]]:
    """The inverse of an attempt: the output with the sentence's own spans and final mark.

    It also returns the faults that can be seen in it.
    """
    sentence = attempt.sentence
    spans = attempt.masked.spans
    vocabulary = spec.vocabularies.target
    text, lost = reinsert_spans(output, attempt.masked, attempt.source, probe_scores, vocabulary)
    text = without_stutter(attempt.masked.text, text)
    if attempt.shown_mark != sentence.final_mark:
        text = with_final_mark(text, sentence.final_mark, spec.tgt)
    if attempt.shown_mark and not sentence.final_mark and sentence.is_lowercase:
        text = without_capital(text, vocabulary)
    problems = [*map(lost_span_warning, lost), *faults_of(attempt.source, text)]
    if spans:
        text = localize_numbers(write_terms(text, spans), spans, spec.src, spec.tgt)
    return text, problems
