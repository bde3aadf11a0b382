"""All that comes before the first step: check the input, settle the plan, prepare the data."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import torch

from annotated_mt.config import AUTO_KEYS, KEYS, Config
from annotated_mt.convert.hub import is_on_hub
from annotated_mt.corpus.legacy import LEGACY_CLEANING
from annotated_mt.corpus.pair import Pair
from annotated_mt.errors import InputError
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.files import check_utf8, discard, explain_write_errors, write_bytes
from annotated_mt.model.build import CHOICES, build_model
from annotated_mt.run.finetune.base import inherit, load_base
from annotated_mt.run.finetune.replay import General, general_text
from annotated_mt.run.finetune.rules import fine_tuning_settings
from annotated_mt.run.inputs import open_inputs
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.recipe.rules import choose_settings
from annotated_mt.run.recipe.speed import measured_flops
from annotated_mt.run.resuming import continued_plan, extends
from annotated_mt.run.tensorboard import require_tensorboard
from annotated_mt.runtime import Runtime, best_precision, choose_device, choose_runtime
from annotated_mt.settings import flatten, load_config
from annotated_mt.storage.model_files import SETTINGS, load_model, load_spec, save_spec
from annotated_mt.storage.run_folder import Plan, RunFolder
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.training.distributed import World
from annotated_mt.training.freezing import freeze
from annotated_mt.training.schedule import SCHEDULES
from annotated_mt.vocabulary.vocabulary import Vocabularies

# The keys that name a part of the code, with the parts that there are.
NAMED_PARTS = {f"model.{key}": CHOICES[key] for key in CHOICES} | {"training.schedule": SCHEDULES}


class Prepared(NamedTuple):
    plan: Plan
    store: Path
    valid: list[Pair]
    test: list[Pair]
    device: str
    precision: str


def prepare_run(
    run: RunFolder,
    file: str | Path | None,
    settings: Mapping[str, Any],
    world: World,
    stack: ExitStack,
    report: Report,
) -> Prepared | dict[str, Any]:
    """What training needs, or the summary of a run that is finished. `stack` gets the lock."""
    run.check_is_ours()
    is_new = not run.record.exists()
    if not is_new:
        stack.enter_context(run.lock())
    before = run.read_plan()
    if before and not file and "data.train" not in settings:
        file = run.path / "config.toml"
    given = asked = load_config(file, settings, NAMED_PARTS)
    if before:  # It keeps the rules that chose its pairs.
        rules = before.config.cleaning.model_dump(include=set(LEGACY_CLEANING))
        asked = asked.with_defaults(cleaning=rules)
    base = None
    if init := asked.training.init:
        init = init if is_on_hub(init) else str(Path(init).expanduser().resolve())
        asked = asked.update(training={"init": init})
        if before:  # The model that it started from may be gone by now.
            asked = asked.with_defaults(data=before.config.data.model_dump(include={"src", "tgt"}))
            if "training.precision" in before.chosen:
                asked = asked.with_defaults(
                    training={"precision": before.config.training.precision}
                )
        else:
            base = load_base(asked, report)
            asked = inherit(asked, base.spec, report)
            if base.spec.overflows_fp16 and is_fp16_by_default(asked):
                asked = asked.update(training={"precision": "fp32"})
    if asked.gives("model.d_model") and asked.gives("model.heads"):
        asked.model.complete()  # A shape that can't be should not wait for the data.
    if asked.training.tensorboard:
        require_tensorboard()
    device, precision = asked.training.device, asked.training.precision
    runtime = choose_runtime(device, precision, report, training=True, local_rank=world.local_rank)
    inputs = open_inputs(asked, report)
    check_utf8(run.path.absolute(), *flatten(inputs.config.model_dump()).values())
    for tgt in asked.data.targets:
        Scorer(tgt, asked.validation.tokenize, fallback=report)
    preparation = Preparation(inputs, report)

    if before:
        plan = continued_plan(before, inputs, run)
        summary = run.read_summary()
        if summary and not extends(before, plan, summary) and has_model(run, report):
            report(Note(f"{run.path} is finished. A larger budget would extend it."))
            return summary
        vocabularies, general = saved_vocabularies(run)[0], General.load(run, plan.config)
    else:
        spec = base.spec if base else None
        general = general_text(inputs.config, base, runtime, report) if base else General([], [])
        config = resolve(preparation, spec, general, runtime, world, report)
        vocabularies = preparation.vocabularies(config, spec.vocabularies if spec else None)
        ours = {*AUTO_KEYS, *filter(config.gives, KEYS)} - {*filter(given.gives, KEYS)}
        digests = dict(inputs.digests)
        if config.training.replay:
            digests["replayed"] = [hashlib.sha256(repr(general.replayed).encode()).hexdigest()]
        plan = Plan(config.complete(), sorted(ours), digests)
        if is_new:  # Only now that the input has proved good do we make the folder.
            stack.enter_context(run.lock())
            if run.record.exists():
                raise InputError(f"Another run has started in {run.path}. Choose another --out.")
        start_folder(run, plan, vocabularies, spec, general)
    run.tidy()
    home = Path(plan.config.data.store or run.path / "data")
    replayed = general.replayed if plan.config.training.replay else []
    store = preparation.store(vocabularies, plan, home, replayed)
    return Prepared(plan, store, inputs.valid, inputs.test, device, runtime.precision)


def is_fp16_by_default(config: Config) -> bool:
    device = choose_device(config.training.device, silent)
    return config.training.precision == "auto" and best_precision(device) == "fp16"


def has_model(run: RunFolder, report: Report) -> bool:
    try:
        load_model(run.model)
    except InputError as error:
        if not run.checkpoints.steps():
            raise InputError(
                f"{run.model} is missing or damaged, and so are the checkpoints. Restore it, or "
                "train again in another --out."
            ) from error
        lost = "If its weights are lost, the last ones stand in for the best."
        report(Warn(f"{run.model} is missing or damaged, and is made again. {lost}"))
        return False
    return True


def resolve(
    preparation: Preparation,
    base: ModelSpec | None,
    general: General,
    runtime: Runtime,
    world: World,
    report: Report,
) -> Config:
    """The config of a new run, with what the rules have chosen."""
    asked, facts = preparation.config, preparation.facts()
    if asked.training.time and runtime.device.type == "cpu" and not base:
        runtime = replace(runtime, measured_flops=measured_flops(runtime))
    if base:
        config = fine_tuning_settings(
            asked, base, facts, runtime, world.size, bool(general.replayed)
        )
    else:
        config = choose_settings(asked, facts, runtime, world.size)
    shape = config.complete().model
    if parts := config.training.freeze:  # A wrong name should not wait for the data.
        with torch.device("meta"):
            freeze(build_model(shape, 1, None if config.tokenizer.joint else 1), parts)
    automatic = (name for name in KEYS if name in AUTO_KEYS)
    if chosen := [name for name in automatic if config.gives(name) and not asked.gives(name)]:
        report(Note("Chosen from the corpus, the device and the budget (--set changes any):"))
    for section, names in groupby(chosen, lambda name: name.partition(".")[0]):
        values = (f"{name.partition('.')[2]}={shown(config[name])}" for name in names)
        report(Note(f"  {section:<11}{' '.join(values)}"))
    return config


def shown(value: float | str) -> str:
    return str(value).lower() if isinstance(value, bool | str) else f"{value:g}"


def start_folder(
    run: RunFolder, plan: Plan, vocabularies: Vocabularies, base: ModelSpec | None, general: General
) -> None:
    run.write_plan(plan)
    with explain_write_errors(run.path):
        run.checkpoints.folder.mkdir(exist_ok=True)
        for earlier in run.checkpoints.folder.iterdir():  # Of an attempt that saved nothing.
            discard(earlier)
    for name, content in vocabularies.files().items():
        write_bytes(run.checkpoints.folder / name, content)
    if base and base.family:  # Its segmenters alone don't make its vocabularies.
        save_spec(run.checkpoints.folder, replace(base, vocabularies=vocabularies))
    if general.replayed or general.scored:
        general.save(run)


def saved_vocabularies(run: RunFolder) -> tuple[Vocabularies, str]:
    """With the model's family, if it is a public one."""
    if not run.checkpoints.steps() and run.summary.exists():
        raise InputError(
            f"The checkpoints of {run.path} are gone, so it can't go on. Its model still "
            "translates. For a new run, choose another --out."
        )
    if (run.checkpoints.folder / SETTINGS).exists():
        spec = load_spec(run.checkpoints.folder)
        return spec.vocabularies, spec.family
    return Vocabularies.from_folder(run.checkpoints.folder), ""
