"""The stages that all text goes through, and their inverses.

protect spans -> cut into cells -> split into sentences -> take off frame and case
                                                                      |  search, and again
restore spans <-   join cells   <-    join sentences    <- put them back <  if a span is lost
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from annotated_mt.corpus.pair import trim
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.errors import InputError
from annotated_mt.events import Done, Progress, Report, Warn, lines_of
from annotated_mt.runtime import release_freed_memory
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.faults import LOOPED, is_looping
from annotated_mt.translation.layout import put_together, take_apart
from annotated_mt.translation.mbr import expected_chrf
from annotated_mt.translation.segment import STAND_IN, Problem, Segment, Translation
from annotated_mt.translation.sentences import Sentence
from annotated_mt.translation.splitting import join, split
from annotated_mt.vocabulary.tokenizer import LINE_BREAKS
from annotated_mt.vocabulary.vocabulary import Vocabulary

MOST_ROUNDS, MOST_WARNINGS = 6, 20
FORBIDDEN_RUNS = (3, 2)  # In pieces.
UNWRITABLE = re.compile(f"{LINE_BREAKS.pattern}|{STAND_IN.pattern}")
UNKNOWN = Problem(
    "unknown", "the model's tokeniser has no piece for some characters, and reads them as <unk>."
)
AT_LIMIT = Problem(
    "limit", "the translation reached its length limit and ends there. The model may be looping."
)


def translate_windows(
    windows: Iterable[list[str]], engine: Engine, search: Search, total: int | None, report: Report
) -> Iterator[list[tuple[str, Segment]]]:
    """Each window's lines, and what became of them. Only one window is held at a time."""
    done = 0
    for lines in windows:
        if done:
            release_freed_memory()

        def progress(share: float, before: int = done, count: int = len(lines)) -> None:
            report(Progress("Translating", before + int(share * count), total, "lines"))

        segments = [Segment(line, n) for n, line in enumerate(lines, start=done + 1)]
        segments = translate_segments(segments, engine, search, progress)
        report_warnings(segments, report)
        yield list(zip(lines, segments, strict=True))
        done += len(lines)
    report(Done("Translating"))


def report_warnings(segments: Sequence[Segment], report: Report) -> None:
    numbers = defaultdict(list)
    for segment in segments:
        for problem in segment.warnings:
            numbers[problem].append(segment.line)
    for problem in list(numbers)[:MOST_WARNINGS]:
        report(Warn(f"{lines_of(numbers.pop(problem))}: {problem.message}"))
    if lines := {line for each in numbers.values() for line in each}:
        report(Warn(f"{lines_of(lines)}: more such faults. --format jsonl lists them all."))


def translate_segments(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: Callable[[float], None]
) -> list[Segment]:
    search, spec = search.with_defaults(engine.spec.search), engine.spec
    if search.glossary and (search.raw or spec.summarizes):
        raise InputError("A glossary can't be used with --raw, or with a model that summarises.")
    if search.raw or spec.summarizes:
        segments = [replace(segment, text=trim(segment.text)) for segment in segments]
        parts = run_search(split(segments, spec, search.split), engine, search, progress)
        return join(segments, parts, spec.tgt, search.nbest)
    lines = [take_apart(segment, spec.vocabularies.source, search.glossary) for segment in segments]
    cells = [cell for line in lines for cell in line.cells]
    parts = translate_sentences(split(cells, spec, search.split), engine, search, progress)
    done = iter(join(cells, parts, spec.tgt, search.nbest))
    return [put_together(line, [next(done) for _ in line.cells]) for line in lines]


def translate_sentences(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: Callable[[float], None]
) -> list[Segment]:
    """Each round is one batch of searches, for those sentences whose last answer would not do."""
    sentences = [Sentence(segment, engine.spec) for segment in segments]
    waiting = [sentence for sentence in sentences if sentence.needs_model]
    for left in reversed(range(MOST_ROUNDS)):
        asked = [sentence.question() for sentence in waiting]
        answers = search_without_loops(asked, engine, search, progress) if asked else []
        waiting = [
            s for s, answer in zip(waiting, answers, strict=True) if not s.accept(answer, left)
        ]
        progress = lambda _: None  # noqa: E731

    source, target = engine.spec.vocabularies
    questions = [sentence.questions() for sentence in sentences]
    pairs = [
        (question, translation.text)
        for sentence, own in zip(sentences, questions, strict=True)
        for translation in sentence.answer.translations
        for question in own
    ]
    sides = source.encode([a for a, _ in pairs]), target.encode([b for _, b in pairs])
    scores = iter(engine.piece_scores(*sides) if pairs else [])
    return [
        sentence.finish([[next(scores) for _ in own] for _ in sentence.answer.translations])
        for sentence, own in zip(sentences, questions, strict=True)
    ]


def search_without_loops(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: Callable[[float], None]
) -> list[Segment]:
    """Search freely, and again for each sentence on which the model loops, with ever shorter
    repeats forbidden. To forbid them from the start would spoil the sentences that need them."""
    answers = run_search(segments, engine, search, progress)
    for run in () if search.temperature and not search.mbr else FORBIDDEN_RUNS:
        looping = [at for at, a in enumerate(answers) if is_looping(a.text, a.translations[0].text)]
        if not looping:
            break
        stricter = replace(search, no_repeat=min(run, search.no_repeat or run))
        again = run_search([segments[at] for at in looping], engine, stricter, lambda _: None)
        for at, answer in zip(looping, again, strict=True):
            still_loops = is_looping(answer.text, answer.translations[0].text)
            answers[at] = answer if still_loops else answer.warn(LOOPED)
    return answers


def run_search(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: Callable[[float], None]
) -> list[Segment]:
    """The stage at the centre, which gives each segment its translations."""
    source, target = engine.spec.vocabularies
    sources, done = source.encode([segment.text for segment in segments]), {}
    keys = [segment.key for segment in segments]
    with closing(engine.search(sources, keys, search)) as results:
        for index, found in results:
            translations, complete = best_first(found, target, search)
            problems = [UNKNOWN] * (source.special.unk in sources[index]) + [AT_LIMIT] * (
                not complete
            )
            done[index] = replace(segments[index].warn(*problems), translations=translations)
            if len(done) % 16 == 0:
                progress(len(done) / len(segments))
    return [done[index] for index in range(len(segments))]


def best_first(
    found: list[Hypothesis], vocabulary: Vocabulary, search: Search
) -> tuple[tuple[Translation, ...], bool]:
    """The n-best list as text, and whether its first ended by itself."""
    texts = [UNWRITABLE.sub(" ", vocabulary.decode(each.ids)).strip() for each in found]
    scores = [each.score for each in found]
    candidates = expected_chrf(texts).items() if search.mbr else zip(texts, scores, strict=True)
    best = sorted(map(Translation._make, candidates), key=lambda each: -each.score)
    return tuple(best[: search.nbest]), found[texts.index(best[0].text)].complete
