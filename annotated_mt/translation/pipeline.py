"""The stages that all text goes through on its way to the model, and back.

A model knows clean sentences. Each stage takes something off a segment or splits it, and returns
the parts together with its own inverse. What is left after the last stage is translated, and then
the inverses run in the opposite order:

    - "THE <b>DOG</b> RUNS!"            - "DER <b>HUND</b> RENNT!"
        | protect_spans                     ^ put_back_spans
    - "THE ①DOG② RUNS!"                 - "DER ①HUND② RENNT!"
        | split_cells                       ^ join_parts
    "THE ①DOG② RUNS!"                   "DER ①HUND② RENNT!"
        | remove_frame                      ^ restore_frame
    THE ①DOG② RUNS!                     DER ①HUND② RENNT!
        | normalize_case                    ^ recase
    The ①dog② runs!   -- translate_sentences ->   Der ①Hund② rennt!

To add a stage, write a function like `remove_frame`, and give it a place in `STAGES`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, wraps
from itertools import islice

from annotated_mt.corpus.pair import trim
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.events import Done, Report, Warn, lines_of
from annotated_mt.host import release_freed_memory, without_cycle_collection
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.checks.comparison import compare_raw
from annotated_mt.translation.checks.confidence import with_confidences
from annotated_mt.translation.checks.spans import check_spans
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.layout import split_branches, split_cells
from annotated_mt.translation.memory.stages import find_near_matches, use_exact_match
from annotated_mt.translation.mending import translate_sentences
from annotated_mt.translation.protect.casing import normalize_case
from annotated_mt.translation.protect.frames import remove_frame
from annotated_mt.translation.protect.inline_tags import protect_inline_tags
from annotated_mt.translation.protect.names import protect_names
from annotated_mt.translation.protect.quotations import protect_quotations
from annotated_mt.translation.protect.spans import protect_spans
from annotated_mt.translation.protect.terms import look_up_wordless
from annotated_mt.translation.searching import search_once
from annotated_mt.translation.segment import Segment, StageOutput, Translated, pass_on
from annotated_mt.translation.splitting import split_paragraphs
from annotated_mt.translation.windows import PROGRESS_TASK, ShareDone, window_progress

# A stage gets all the segments at once, in case it can batch its work, and has an output for each.
Stage = Callable[[Sequence[Segment], ModelSpec, Search], list[StageOutput]]

MOST_WARNINGS = 5  # Different messages of a kind, in one window. The rest are summed up in one.


def trim_line(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that trims a line as the training sentences were trimmed.

    Every stage gets `spec` and `search`, and this one needs neither.
    """
    return pass_on(segment._replace(text=trim(segment.text)))


def one_by_one(function: Callable[[Segment, ModelSpec, Search], StageOutput]) -> Stage:
    """Turn a function of one segment into a pipeline stage, which takes a list of segments."""

    @wraps(function)
    def stage(segments: Sequence[Segment], spec: ModelSpec, search: Search) -> list[StageOutput]:
        return [function(segment, spec, search) for segment in segments]

    return stage


def skippable(name: str, stage: Stage) -> Stage:
    """A stage that does nothing for a model whose run found that it loses (`run/closing/guard.py`).

    `name` is its key in `SKIPPABLE_STAGES`. A glossary's terms are spans, so those then stay on.
    """

    @wraps(stage)
    def guarded(segments: Sequence[Segment], spec: ModelSpec, search: Search) -> list[StageOutput]:
        if name in spec.usage.skipped_stages and not (name == "spans" and search.glossary):
            return [pass_on(segment) for segment in segments]
        return stage(segments, spec, search)

    return guarded


STAGES: list[Stage] = [
    one_by_one(use_exact_match),
    one_by_one(protect_inline_tags),
    one_by_one(split_branches),
    one_by_one(check_spans),
    skippable("spans", one_by_one(protect_spans)),
    skippable("cells", one_by_one(split_cells)),
    one_by_one(protect_quotations),
    split_paragraphs,
    one_by_one(use_exact_match),
    one_by_one(look_up_wordless),
    one_by_one(find_near_matches),
    skippable("frames", one_by_one(remove_frame)),
    skippable("case", one_by_one(normalize_case)),
    skippable("names", protect_names),
]
# With --raw the model gets the text as it is. It sees no inline tags, and none come back.
RAW_STAGES: list[Stage] = [
    one_by_one(trim_line),
    one_by_one(use_exact_match),
    split_paragraphs,
    one_by_one(find_near_matches),
]


def translate_segments(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate the segments through the whole pipeline, and give the results in their order.

    With --raw, and for a model that summarises, the text is only trimmed and split, and a glossary
    is refused. `progress` is called with the share of the work that is done.
    """
    spec = engine.spec
    search = search.with_defaults(spec.search)
    is_raw = search.raw or spec.summarizes  # A summary need not keep its source's spans or layout.
    if is_raw and search.glossary:
        raise InputError("A glossary can't be used with --raw, or with a model that summarises.")
    translate = translate_raw if is_raw else translate_sentences
    with without_cycle_collection():
        return run_stages(
            RAW_STAGES if is_raw else STAGES,
            segments,
            spec,
            search,
            partial(translate, engine=engine, search=search, progress=progress),
        )


def translate_raw(
    segments: Sequence[Segment], engine: Engine, search: Search, progress: ShareDone
) -> list[Translated]:
    """Translate the texts exactly as they are, with no second try and no last check."""
    results = search_once(segments, engine, search, progress)
    if not search.scores:
        return results
    estimated = []
    for result in results:
        comparisons = [compare_raw(each.exchanges[0], engine.spec) for each in result.translations]
        estimated.append(with_confidences(result, comparisons, engine.spec.calibration))
    return estimated


def run_stages(
    stages: Sequence[Stage],
    segments: Sequence[Segment],
    spec: ModelSpec,
    search: Search,
    translate: Callable[[Sequence[Segment]], list[Translated]],
) -> list[Translated]:
    """Take the segments through the stages, translate what is left, and undo the stages again.

    This is recursive: the first stage splits each segment into parts, the other stages deal with
    those, and the first stage's `undo` makes one result of the parts' results. `translate` gets
    what the last stage leaves of all segments at once, so that it can batch.
    """
    if not stages:
        return translate(segments)
    outputs = stages[0](segments, spec, search)
    parts = [part for output in outputs for part in output.parts]
    results = iter(run_stages(stages[1:], parts, spec, search, translate))
    return [output.undo([*islice(results, len(output.parts))]) for output in outputs]


def translate_windows(
    windows: Iterable[list[str]], engine: Engine, search: Search, total: int | None, report: Report
) -> Iterator[list[tuple[str, Translated]]]:
    """Translate groups of lines in turn, and yield each group as a list of (line, result).

    Only one such group, a window, is held at a time, so input of any size fits in memory. Progress
    and warnings go to `report`. `total` is the number of lines, if that is known.
    """
    lines_done = 0
    for lines in windows:
        if lines_done:
            release_freed_memory()
        segments = [Segment(text, number) for number, text in enumerate(lines, lines_done + 1)]
        progress = window_progress(report, lines_done, len(lines), total, "lines")
        results = translate_segments(segments, engine, search, progress)
        report_warnings(results, lines_done + 1, report)
        yield list(zip(lines, results, strict=True))
        lines_done += len(lines)
    report(Done(PROGRESS_TASK))


def report_warnings(results: Sequence[Translated], first_line: int, report: Report) -> None:
    """Report each different warning once, with the numbers of all the lines that have it.

    Each kind is cut short by itself, so that a common one can't hide a rare one.
    """
    by_kind: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for line, result in enumerate(results, first_line):
        for problem in result.warnings:
            by_kind[problem.kind][problem.message].append(line)
    for kind, lines_with in by_kind.items():
        messages = list(lines_with)
        for message in messages[:MOST_WARNINGS]:
            report(Warn(f"{lines_of(lines_with[message])}: {message}"))
        if others := {line for message in messages[MOST_WARNINGS:] for line in lines_with[message]}:
            more = f"more warnings of the kind “{kind}”. `amt translate --review` lists them all."
            report(Warn(f"{lines_of(others)}: {more}"))
