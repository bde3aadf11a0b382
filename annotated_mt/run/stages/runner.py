"""Runs made of runs. The last stage trains on what the others have made.

Distillation (Kim and Rush, 2016): a teacher translates the sources.
Back-translation (Sennrich et al., 2016): a run in the reverse direction translates target text.

Each stage skips what it has done before, so the same command resumes any of them.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig, Languages
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.corpus.directions import label, open_directions, read_directions
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.plain_text import clean_lines, open_text, sources_of
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Warn, silent
from annotated_mt.files import write_json
from annotated_mt.run.budget import Stopwatch
from annotated_mt.run.context import RunContext, TrainingRequest
from annotated_mt.run.one_model import train_model
from annotated_mt.run.resuming import as_finished
from annotated_mt.run.scoring import Scoring
from annotated_mt.run.stages.distillation import (
    MOST_COMPARED,
    TEACHER_TO_STUDENT,
    measure,
    sample_to_compare,
)
from annotated_mt.run.stages.pairs import CorpusCopy, scored_lines, translations_name
from annotated_mt.run.stages.starting import StagedRun, start_stages
from annotated_mt.run.stages.synthesis import SynthesisRecord, SyntheticFile, synthesise
from annotated_mt.runtime import best_precision, choose_runtime
from annotated_mt.storage.run_folder import RunFolder, read_object
from annotated_mt.storage.spec_files import is_ctranslate2
from annotated_mt.translation.translator import Translator

# The most that each stage may take of --time. The last stage gets what they leave.
SHARES = {"teacher": 0.04, "distilled": 0.46, "reverse": 0.35, "back-translated": 0.15}
SHARE_WITH_ALL_STAGES = 0.6  # With both a teacher and back-translation, each gets this part of it.
LEAST_LAST_SHARE = 0.2
BACK_SEARCH: dict[str, Any] = {"beam": 4, "raw": True}
CHUNKS = {"cpu": 1000, "mps": 4000, "cuda": 4000}  # Lines that a process translates at a time.
SAMPLE_PAIRS = 50_000  # For the vocabulary. More synthetic text would only cost memory.


def train_in_stages(request: TrainingRequest, context: RunContext) -> dict[str, Any]:
    """Carry out each stage that the request calls for, and return the summary of the last."""
    with ExitStack() as locks:
        run = context.world.on_rank_zero(lambda: start_stages(request, context, locks))
        stages = Stages(run, context)
        if run.summary:
            for entry in run.summary["stages"]:
                stages.add_entry(entry)
            return as_finished(context.folder, run.summary, context.report)
        stages.announce()
        if run.distilled:
            stages.distil()
        if run.back_translated:
            stages.back_translate()
        summary = stages.train_last()
        return context.world.on_rank_zero(lambda: stages.sum_up(summary))


class Stages:
    """Each stage records its own seconds, and takes them off the command's stopwatch. What is left
    on that, such as starting up and loading models, counts as the last stage's set-up."""

    def __init__(self, run: StagedRun, context: RunContext) -> None:
        self.run, self.config, self.context = run, run.config, context
        self.world, self.report = context.world, context.report
        self.folder = context.folder.stages.absolute()
        self.scoring = Scoring(run.config.data, run.config.validation.tokenize)
        training, rank = run.config.training, self.world.local_rank
        runtime = choose_runtime(training.device, "auto", silent, training=False, local_rank=rank)
        self.device = runtime.device
        seconds = training.time
        if run.distilled and run.back_translated:
            seconds *= SHARE_WITH_ALL_STAGES
        self.limits = {name: share * seconds for name, share in SHARES.items()}
        self.entries: list[dict[str, Any]] = []  # The summary's entry for each stage so far.
        self.back_translated: list[Languages] = []  # Where the reverse model was good enough.
        self.teacher_scores: dict[str, Any] = {}

    def announce(self) -> None:
        """Tell the user the stages, and the time that each may take."""
        run, limits = self.run, self.limits
        steps = []
        if run.distilled:
            limit = limits["teacher"] + limits["distilled"]
            steps.append(("Translate the sources with the teacher", limit))
        if run.back_translated:
            reverse = ", ".join(label((tgt, src)) for src, tgt in run.back_translated)
            steps.append((f"Train the reverse direction, {reverse}", limits["reverse"]))
            steps.append(("Back-translate the plain text with that", limits["back-translated"]))
        lines = [f"{step}, in at most {limit:,.0f} s" if limit else step for step, limit in steps]
        last = f"Train {', '.join(map(label, self.config.data.directions))} on the result"
        lines.append(f"{last}, in the time that is left" if self.config.training.time else last)
        self.report(
            Note(f"The plan, whose stages you can look at in {self.context.folder.stages}:")
        )
        for number, line in enumerate(lines, start=1):
            self.report(Note(f"  {number}. {line}"))

    def output_path(self, stage: str, languages: Languages) -> Path:
        return self.folder / translations_name(stage, languages)

    def progress(self, stage: str, languages: Languages) -> SynthesisRecord:
        """How far a translating stage has come in one direction."""
        path = self.output_path(stage, languages)
        return self.world.on_rank_zero(lambda: SynthesisRecord.of(path))

    def add_entry(self, entry: dict[str, Any]) -> None:
        """Keep a finished stage's entry for the summary, and warn of text that it left unused."""
        self.entries.append(entry)
        for name, bleu in entry.get("too_weak", {}).items():
            self.report(
                Warn(
                    f"The reverse model scores a BLEU of only {bleu:.1f} in {name}, and its "
                    "translations would do more harm than good. So that --mono text is left out, "
                    "and the time goes to the real pairs. To use it all the same, give another "
                    "--out and --set data.least_reverse_bleu=0."
                )
            )
        if missing := entry.get("of", 0) - entry.get("lines", 0):
            remedy = "A longer --time takes more"
            if entry["stage"] == "distilled" and not self.run.has_its_teacher:
                remedy += f", if you put the teacher back at {self.config.training.teacher}"
            self.report(
                Warn(
                    f"The last {missing:,} of the {entry['of']:,} lines are not {entry['stage']}, "
                    f"since the time for that ran out. {remedy}."
                )
            )

    def load(self, model: str | Path, languages: Languages, precision: str = "auto") -> Translator:
        src, tgt = languages
        return Translator.load(
            model, src=src, tgt=tgt, device=self.device, precision=precision, report=self.report
        )

    def load_teacher(self) -> Translator:
        """The teacher, in bf16 where that is faster. Its output then depends a little on the
        batch, which does training data no harm."""
        training = self.config.training
        if not self.run.has_its_teacher:
            raise InputError(
                f"The teacher {training.teacher} is gone or has changed, and the run still needs "
                "it. Put it back, or choose another --out for a new run."
            )
        self.report(Note(f"Translating with the teacher, {training.teacher}."))
        is_bf16 = training.precision != "fp32" and best_precision(self.device) == "bf16"
        precision = "bf16" if is_bf16 and not is_ctranslate2(Path(training.teacher)) else "auto"
        teacher = self.load(Path(training.teacher), self.run.distilled[0], precision)
        for src, tgt in self.run.distilled:  # Refuse a direction that it lacks before any work.
            teacher.engine_for(src, tgt)
        return teacher

    def lines_to_translate(self, stage: str, languages: Languages) -> tuple[int, Iterator[str]]:
        """The number of lines that a stage translates for one of the run's directions, and those
        lines. The teacher gets the real sources and the plain source text, and the reverse model
        the plain target text."""
        (src, tgt), data = languages, self.config.data
        texts = []
        if stage == "distilled":
            reading = DataConfig(src=src, tgt=tgt)
            corpora = (open_corpus(str(copy.path), reading) for copy in self.real_copies(languages))
            texts = [sources_of(corpus) for corpus in corpora]
        language = src if stage == "distilled" else tgt
        plain = (open_text(name, data) for name in data.mono)
        texts += [text for text in plain if text.languages == (language,)]
        return clean_lines(texts, self.config.cleaning, scored_lines(self.run.pairs), silent)

    def real_copies(self, *directions: Languages) -> list[CorpusCopy]:
        """The training corpora in these directions that are not back-translated."""
        copies = self.run.copies
        return [copy for copy in copies if copy.languages in directions and not copy.is_synthetic]

    def compared_pairs(self) -> list[Pair]:
        """The pairs on which teacher and student are compared. If the run has no references,
        some of the text to translate still shows their speeds."""
        reading = DataConfig(src=self.config.data.src, tgt=self.config.data.tgt)
        for path in (self.run.pairs / "valid.jsonl", self.run.pairs / "test.jsonl"):
            if path.exists():
                pairs = read_directions(open_directions(str(path), reading), silent)
                return sample_to_compare(pairs)
        languages = self.run.distilled[0]
        _, lines = self.lines_to_translate("distilled", languages)
        return [Pair(line, "", 0, languages=languages) for line in islice(lines, MOST_COMPARED)]

    def distil(self) -> None:
        """Score the teacher, and have it translate the sources."""
        scores_path, teacher = self.folder / "teacher.json", cache(self.load_teacher)
        if not self.world.on_rank_zero(scores_path.exists):
            self.world.on_rank_zero(partial(self.score_teacher, teacher(), scores_path))
        self.teacher_scores = self.world.on_rank_zero(lambda: read_object(scores_path))
        seconds = self.teacher_scores["seconds"]
        self.add_entry({"stage": "teacher", "path": str(scores_path), "seconds": seconds})
        search = {"beam": 1} if self.teacher_scores["is_greedy"] else {}
        self.translate("distilled", self.run.distilled, teacher, search)

    def score_teacher(self, teacher: Translator, path: Path) -> None:
        """Write the teacher's scores, and decide from its speed whether it must search greedily.
        All of the text, searched greedily, is worth more than some of it with a beam."""
        scores = measure(teacher, self.compared_pairs(), self.scoring, self.limits["teacher"])
        self.context.stopwatch.leave_out(scores["seconds"])
        counts = (self.lines_to_translate("distilled", key)[0] for key in self.run.distilled)
        needed = sum(counts) / scores["sentences_per_second"] / self.world.size
        write_json(path, scores | {"is_greedy": 0 < self.limits["distilled"] < needed})

    def back_translate(self) -> None:
        """Train a model in the reverse direction, and have it translate the plain target text in
        the directions in which it is good enough."""
        directions, reverse = self.run.back_translated, RunFolder(self.folder / "reverse")
        settled = self.run.back_translated_in_last
        summary = self.world.on_rank_zero(reverse.read_summary)
        if settled == [] and not summary:  # It was too weak, and the user has deleted it since.
            return
        begun = [key for key in directions if self.progress("back-translated", key).lines]
        # Once it has begun to translate or has been judged, a longer budget must not change it.
        if not summary or (not begun and settled is None):
            summary = self.train_reverse(reverse)
        bleus = {key: validation_bleu(summary, key[::-1]) for key in directions}
        least = self.config.data.least_reverse_bleu
        strong = [key for key in directions if key in begun or bleus[key] >= least]
        self.back_translated = strong if settled is None else settled
        entry = training_stage("reverse", reverse, summary)
        if weak := [key for key in directions if key not in self.back_translated]:
            entry["too_weak"] = {label(key[::-1]): bleus[key] for key in weak}
        self.add_entry(entry)

        @cache
        def reverse_model() -> Translator:
            self.report(Note("Back-translating the plain text."))
            return self.load(reverse.path, directions[0][::-1])

        self.translate("back-translated", self.back_translated, reverse_model, BACK_SEARCH)

    def train_reverse(self, folder: RunFolder) -> dict[str, Any]:
        """Train the model for back-translation, as an ordinary run in `folder`."""
        self.report(Note(f"Training the reverse direction, in {folder.path}."))
        directions = self.run.back_translated
        copies = self.real_copies(*directions)
        settings = self.run.settings(self.limits["reverse"], valid="valid-reverse")
        settings.pop("data.general", None)
        settings |= {
            "data.src": ",".join(dict.fromkeys(tgt for _, tgt in directions)),
            "data.tgt": ",".join(dict.fromkeys(src for src, _ in directions)),
            "data.train": [str(copy.path) for copy in copies],
            "data.weights": [copy.weight for copy in copies],
            "training.augmentation": 0.0,  # This model will read no typed text.
        }
        whole_stage = Stopwatch()
        context = self.context._replace(folder=folder, stopwatch=Stopwatch())
        summary = train_model(TrainingRequest(None, settings), context)
        self.context.stopwatch.leave_out(whole_stage.elapsed())
        return summary

    def translate(
        self,
        stage: str,
        directions: list[Languages],
        load_model: Callable[[], Translator],
        search: dict[str, Any],
    ) -> None:
        """Fill a stage's file for each of the `directions`, which share its time evenly. A file
        that an earlier command ran out of time for grows, if this one gives the stage more."""
        is_reversed, seconds_left = stage == "back-translated", self.limits[stage]
        may_grow = is_reversed or self.run.has_its_teacher

        def translate_chunk(
            model: Translator, languages: Languages, lines: list[str], first: int
        ) -> list[str]:
            src, tgt = languages[::-1] if is_reversed else languages
            seed = self.config.training.seed + first
            return model.translate(lines, src=src, tgt=tgt, seed=seed, report=silent, **search)

        for number, languages in enumerate(directions):
            path, record = self.output_path(stage, languages), self.progress(stage, languages)
            share = (
                max(seconds_left / (len(directions) - number), 1e-3) if self.limits[stage] else 0
            )
            if not record.is_finished or (may_grow and record.affordable_lines(share)):
                lines = partial(self.lines_to_translate, stage, languages)
                seconds_before = record.seconds
                record = synthesise(
                    partial(SyntheticFile, path, lines, is_reversed, self.report),
                    partial(translate_chunk, load_model(), languages),
                    CHUNKS[self.device.type],
                    share,
                    self.world,
                )
                self.context.stopwatch.leave_out(record.seconds - seconds_before)
            seconds_left -= record.seconds
            figures = {"seconds": record.seconds, "lines": record.lines, "of": record.total}
            self.add_entry({"stage": stage, "path": str(path)} | figures)

    def train_last(self) -> dict[str, Any]:
        """Train the final model on what the stages have made, in the time that they have left."""
        run, budget = self.run, self.config.training.time
        seconds = budget - sum(entry["seconds"] for entry in self.entries)
        synthetic = [copy.path for copy in run.copies if copy.is_synthetic]
        synthetic += [self.output_path("back-translated", key) for key in self.back_translated]
        settings: dict[str, Any] = {
            "tokenizer.sample_pairs": SAMPLE_PAIRS,
            "data.synthetic": synthetic,
        }
        if run.distilled:
            teacher = self.teacher_scores
            settings["data.train"] = [self.output_path("distilled", key) for key in run.distilled]
            settings["training.max_parameters"] = teacher["parameters"] // TEACHER_TO_STUDENT
            seconds -= teacher["seconds"] / TEACHER_TO_STUDENT  # To score the student likewise.
        else:
            real = self.real_copies(*self.config.data.directions)
            settings["data.train"] = [copy.path for copy in real]
            settings["data.weights"] = [copy.weight for copy in real]
        self.report(Note(f"Training the {'student' if run.distilled else 'final model'}."))
        seconds = max(seconds, LEAST_LAST_SHARE * budget)
        settings |= run.settings(seconds, valid="valid", test="test")
        request = TrainingRequest(None, settings, made_by_stages=("data.train", "data.synthetic"))
        return train_model(request, self.context)

    def sum_up(self, summary: dict[str, Any]) -> dict[str, Any]:
        """Add the stages, and any comparison with the teacher, to the last stage's summary."""
        folder, teacher = self.context.folder, self.teacher_scores
        summary["stages"] = [*self.entries, training_stage("last", folder, summary)]
        if teacher:
            pairs = self.compared_pairs()[: teacher["sentences"]]
            student = measure(self.load(folder.path, self.run.distilled[0]), pairs, self.scoring)
            summary |= {"teacher": {key: teacher[key] for key in student}, "student": student}
        write_json(folder.summary, summary)
        return summary


def validation_bleu(summary: Mapping[str, Any], languages: Languages) -> float:
    """The validation BLEU of a run's best model in one of its directions."""
    scores = summary["directions"][label(languages)] if "directions" in summary else summary["best"]
    return float(scores["valid_bleu"])


def training_stage(stage: str, folder: RunFolder, summary: Mapping[str, Any]) -> dict[str, Any]:
    """The entry in the list of stages for one that trained a model."""
    figures = {"seconds": summary["seconds"], "valid_bleu": summary["best"]["valid_bleu"]}
    return {"stage": stage, "path": str(folder.path.absolute())} | figures
