"""Runs made of runs. The last stage trains on what the others have made.

Distillation (Kim and Rush, 2016): a teacher translates the sources.
Back-translation (Sennrich et al., 2016): a run in the reverse direction translates target text.

Each stage skips what it has done before, so the same command resumes any of them.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig, Languages
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.corpus.directions import label, open_directions, read_directions
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.plain_text import clean_lines, open_text, sources_of
from annotated_mt.events import Note, Report, silent
from annotated_mt.files import write_json
from annotated_mt.run.one_model import train_model
from annotated_mt.run.stages.distillation import (
    MOST_COMPARED,
    TEACHER_TO_STUDENT,
    compared,
    measure,
)
from annotated_mt.run.stages.pairs import Copy, scored_lines
from annotated_mt.run.stages.plan import StagePlan, plan_stages
from annotated_mt.run.stages.synthesis import Position, synthesise
from annotated_mt.runtime import best_precision, choose_runtime
from annotated_mt.storage.model_files import is_ctranslate2
from annotated_mt.storage.run_folder import RunFolder, read_object
from annotated_mt.training.distributed import World
from annotated_mt.translation.translator import Translator

# The most that each may take of --time. The last stage gets what they leave.
SHARES = {"teacher": 0.04, "distilled": 0.46, "reverse": 0.35, "back-translated": 0.15}
BACK_SEARCH: dict[str, Any] = {"beam": 4}
CHUNKS = {"cpu": 1000, "mps": 4000, "cuda": 4000}  # Lines that a process translates at a time.
SAMPLE_PAIRS = 50_000  # For the vocabulary. More synthetic text would only cost memory.


def train_in_stages(
    run: RunFolder,
    file: str | Path | None,
    settings: Mapping[str, Any],
    world: World,
    report: Report,
) -> dict[str, Any]:
    with ExitStack() as stack:
        plan = world.on_rank_zero(lambda: plan_stages(run, file, settings, stack, report))
        stages = Stages(run, plan, world, report)
        stages.announce()
        if plan.taught:
            stages.distil()
        if plan.back:
            stages.back_translate()
        summary = stages.train_last()
        return world.on_rank_zero(lambda: stages.sum_up(summary))


class Stages:
    def __init__(self, run: RunFolder, plan: StagePlan, world: World, report: Report) -> None:
        self.run, self.plan, self.world, self.report = run, plan, world, report
        self.config, self.folder = plan.config, run.stages.absolute()
        training = plan.config.training
        runtime = choose_runtime(
            training.device, "auto", silent, training=False, local_rank=world.local_rank
        )
        self.device = runtime.device
        whole = training.time * (0.6 if plan.taught and plan.back else 1)
        self.limits = {name: share * whole for name, share in SHARES.items()}
        self.done: list[dict[str, Any]] = []  # For the summary.
        self.teacher: dict[str, Any] = {}

    def announce(self) -> None:
        plan, limits, steps = self.plan, self.limits, []
        back = ", ".join(label(own[::-1]) for own in plan.back)
        if plan.taught:
            steps += [
                ("Translate the sources with the teacher", limits["teacher"] + limits["distilled"])
            ]
        if plan.back:
            steps += [(f"Train the reverse direction, {back}", limits["reverse"])]
            steps += [("Back-translate the plain text with that", limits["back-translated"])]
        ours = ", ".join(map(label, self.config.data.directions))
        self.report(Note(f"The plan, whose stages you can look at in {self.run.stages}:"))
        for number, (step, limit) in enumerate(steps, start=1):
            self.report(Note(f"  {number}. {step}" + f", in at most {limit:,.0f} s" * bool(limit)))
        rest = ", in the time that is left" * bool(self.config.training.time)
        self.report(Note(f"  {len(steps) + 1}. Train {ours} on the result{rest}"))

    def path(self, kind: str, languages: Languages) -> Path:
        return self.folder / f"{kind}.{label(languages)}.jsonl"

    def positions(self, kind: str, directions: list[Languages]) -> list[Position]:
        return self.world.on_rank_zero(
            lambda: [Position.of(self.path(kind, own)) for own in directions]
        )

    def load(self, model: str | Path, languages: Languages, precision: str = "auto") -> Translator:
        (src, tgt), report = languages, self.report
        return Translator.load(
            model, src=src, tgt=tgt, device=self.device, precision=precision, report=report
        )

    def load_teacher(self) -> Translator:
        """A large model is faster in bf16. Its output then depends on the batch: no harm here."""
        training, path = self.config.training, Path(self.config.training.teacher)
        is_bf16 = training.precision != "fp32" and best_precision(self.device) == "bf16"
        precision = "bf16" if is_bf16 and not is_ctranslate2(path) else "auto"
        teacher = self.load(path, self.plan.taught[0], precision)
        for own in self.plan.taught:  # One that it lacks should not wait for the others.
            teacher.engine_for(*own)
        return teacher

    def text(self, kind: str, languages: Languages) -> tuple[int, Iterator[str]]:
        """What a stage translates for one of the run's directions."""
        (src, tgt), data, texts = languages, self.config.data, []
        if kind == "distilled":
            reading = DataConfig(src=src, tgt=tgt)
            texts = [sources_of(open_corpus(str(x.path), reading)) for x in self.real(languages)]
        plain = (open_text(name, data) for name in data.mono)
        texts += [x for x in plain if x.languages == (src if kind == "distilled" else tgt,)]
        return clean_lines(texts, self.config.cleaning, scored_lines(self.plan.pairs), silent)

    def real(self, *directions: Languages) -> list[Copy]:
        return [x for x in self.plan.copies if x.languages in directions and not x.is_synthetic]

    def compared_pairs(self) -> list[Pair]:
        """With no references, some of the text still shows the speeds."""
        reading = DataConfig(src=self.config.data.src, tgt=self.config.data.tgt)
        for path in (self.plan.pairs / "valid.jsonl", self.plan.pairs / "test.jsonl"):
            if path.exists():
                return compared(read_directions(open_directions(str(path), reading), silent))
        own = self.plan.taught[0]
        lines = islice(self.text("distilled", own)[1], MOST_COMPARED)
        return [Pair(line, "", 0, languages=own) for line in lines]

    def distil(self) -> None:
        directions, record = self.plan.taught, self.folder / "teacher.json"
        positions, teacher = self.positions("distilled", directions), None
        is_scored = self.world.on_rank_zero(record.exists)
        if not (is_scored and all(position.is_finished for position in positions)):
            self.report(Note(f"Translating with the teacher, {self.config.training.teacher}."))
            teacher = self.load_teacher()

        def score_teacher() -> dict[str, Any]:
            if teacher and not is_scored:
                found = measure(teacher, self.compared_pairs(), self.config, self.limits["teacher"])
                lines = sum(self.text("distilled", own)[0] for own in directions)
                seconds = lines / found["sentences_per_second"] / self.world.size
                # All of the text, searched greedily, is worth more than some of it with a beam.
                write_json(record, found | {"is_greedy": 0 < self.limits["distilled"] < seconds})
            return read_object(record)

        self.teacher = self.world.on_rank_zero(score_teacher)
        self.done.append(
            {"stage": "teacher", "path": str(record), "seconds": self.teacher["seconds"]}
        )
        search = {"beam": 1} if self.teacher["is_greedy"] else {}
        self.translate("distilled", directions, positions, teacher, search)

    def back_translate(self) -> None:
        directions, reverse = self.plan.back, RunFolder(self.folder / "reverse")
        positions, model = self.positions("back-translated", directions), None
        summary = self.world.on_rank_zero(reverse.read_summary)
        if not (summary and all(position.is_finished for position in positions)):
            # Once it has begun to translate, a longer budget must not change the model.
            if not (summary and positions[0].lines):
                self.report(Note(f"Training the reverse direction, in {reverse.path}."))
                summary = train_model(
                    reverse, None, self.reverse_settings(), self.world, self.report
                )
            self.report(Note("Back-translating the plain text."))
            model = self.load(reverse.path, directions[0][::-1])
        self.done.append(trained("reverse", reverse, summary))
        self.translate("back-translated", directions, positions, model, BACK_SEARCH | {"raw": True})

    def reverse_settings(self) -> dict[str, Any]:
        copies = self.real(*self.plan.back)
        sources, targets = (",".join(dict.fromkeys(x)) for x in zip(*self.plan.back, strict=True))
        settings = self.plan.settings(self.limits["reverse"], valid="valid-reverse")
        settings.pop("data.general", None)
        return settings | {
            "data.src": targets,
            "data.tgt": sources,
            "data.train": [str(copy.path) for copy in copies],
            "data.weights": [copy.weight for copy in copies],
            "training.augmentation": 0.0,  # It will read no typed text.
        }

    def translate(
        self,
        kind: str,
        directions: list[Languages],
        positions: list[Position],
        model: Translator | None,
        search: dict[str, Any],
    ) -> None:
        left, step = self.limits[kind], 1 if kind == "distilled" else -1

        def translate(languages: Languages, lines: list[str], first: int) -> list[str]:
            assert model
            (src, tgt), seed = languages[::step], self.config.training.seed + first
            return model.translate(lines, src=src, tgt=tgt, seed=seed, report=silent, **search)

        for number, (own, position) in enumerate(zip(directions, positions, strict=True)):
            path, chunk = self.path(kind, own), CHUNKS[self.device.type]
            if not position.is_finished:
                limit = max(left / (len(directions) - number), 1e-3) if self.limits[kind] else 0
                text = partial(self.text, kind, own)
                position = synthesise(
                    path, text, partial(translate, own), step, chunk, limit, self.world, self.report
                )
            left -= position.seconds
            figures = {"seconds": position.seconds, "lines": position.lines, "of": position.total}
            self.done.append({"stage": kind, "path": str(path)} | figures)

    def train_last(self) -> dict[str, Any]:
        plan, whole = self.plan, self.config.training.time
        left = max(whole - sum(stage["seconds"] for stage in self.done), whole / 5)
        real = self.real(*self.config.data.directions)
        synthetic = [copy.path for copy in plan.copies if copy.is_synthetic]
        synthetic += [self.path("back-translated", own) for own in plan.back]
        settings: dict[str, Any] = {
            "tokenizer.sample_pairs": SAMPLE_PAIRS,
            "data.synthetic": synthetic,
        }
        if plan.taught:
            settings["data.train"] = [self.path("distilled", own) for own in plan.taught]
            settings["training.max_parameters"] = self.teacher["parameters"] // TEACHER_TO_STUDENT
        else:
            settings["data.train"] = [copy.path for copy in real]
            settings["data.weights"] = [copy.weight for copy in real]
        self.report(Note(f"Training the {'student' if plan.taught else 'final model'}."))
        settings |= plan.settings(left, valid="valid", test="test")
        return train_model(self.run, None, settings, self.world, self.report)

    def sum_up(self, summary: dict[str, Any]) -> dict[str, Any]:
        if "stages" in summary:
            return summary
        summary["stages"] = [*self.done, trained("last", self.run, summary)]
        if self.teacher:
            pairs = self.compared_pairs()[: self.teacher["sentences"]]
            student = measure(self.load(self.run.path, self.plan.taught[0]), pairs, self.config)
            summary |= {"teacher": {key: self.teacher[key] for key in student}, "student": student}
        write_json(self.run.summary, summary)
        return summary


def trained(stage: str, run: RunFolder, summary: Mapping[str, Any]) -> dict[str, Any]:
    seconds = summary["train_seconds"] + summary["valid_seconds"]
    figures = {"seconds": seconds, "valid_bleu": summary["best"]["valid_bleu"]}
    return {"stage": stage, "path": str(run.path.absolute())} | figures
