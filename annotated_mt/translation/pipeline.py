"""The stages that all text goes through: split, search, join."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from annotated_mt.data.pair import trim
from annotated_mt.data.tokenizer import LINE_BREAKS
from annotated_mt.data.vocabulary import Vocabulary
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.events import Done, Progress, Report, Warn, lines_of
from annotated_mt.runtime import release_freed_memory
from annotated_mt.translation.engines import Engine
from annotated_mt.translation.mbr import expected_chrf
from annotated_mt.translation.segment import Problem, Segment, Translation
from annotated_mt.translation.splitting import join, split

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

        segments = [Segment(trim(line), n) for n, line in enumerate(lines, start=done + 1)]
        segments = translate_segments(segments, engine, search, progress)
        numbers = defaultdict(list)
        for segment in segments:
            for problem in segment.warnings:
                numbers[problem].append(segment.line)
        for problem in numbers:
            report(Warn(f"{lines_of(numbers[problem])}: {problem.message}"))
        yield list(zip(lines, segments, strict=True))
        done += len(lines)
    report(Done("Translating"))


def translate_segments(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: Callable[[float], None]
) -> list[Segment]:
    search = search.with_defaults(engine.spec.search)
    parts = split(segments, engine.spec, search.split)
    parts = run_search(parts, engine, search, progress)
    return join(segments, parts, engine.spec.tgt, search.nbest)


def run_search(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: Callable[[float], None]
) -> list[Segment]:
    """The stage at the centre, which gives each segment its translations."""
    source, target = engine.spec.vocabularies
    sources, done = source.encode([segment.text for segment in segments]), {}
    keys = [(segment.line, segment.part) for segment in segments]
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
    texts = [LINE_BREAKS.sub(" ", vocabulary.decode(each.ids)).strip() for each in found]
    scores = [each.score for each in found]
    candidates = expected_chrf(texts).items() if search.mbr else zip(texts, scores, strict=True)
    best = sorted(map(Translation._make, candidates), key=lambda each: -each.score)
    return tuple(best[: search.nbest]), found[texts.index(best[0].text)].complete
