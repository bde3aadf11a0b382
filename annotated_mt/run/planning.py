"""All that comes before the first step: check the input, settle the plan, prepare the data."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import Config
from annotated_mt.data.pair import Pair
from annotated_mt.data.tokenizer import Tokenizers
from annotated_mt.errors import InputError
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Note, Report
from annotated_mt.files import explain_write_errors, write_bytes
from annotated_mt.model.build import build_model
from annotated_mt.run.budget import Budget
from annotated_mt.run.finetuning import check_needs_init, inherited_settings, load_base
from annotated_mt.run.inputs import open_inputs
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.recipe import choose_settings
from annotated_mt.run.resuming import continued_plan, extends
from annotated_mt.run.tensorboard import require_tensorboard
from annotated_mt.runtime import Runtime, choose_runtime
from annotated_mt.settings import Settings, check_shape, flatten, gather, make_config
from annotated_mt.storage.run_folder import Plan, RunFolder
from annotated_mt.training.distributed import Team
from annotated_mt.training.freezing import freeze


class Prepared(NamedTuple):
    plan: Plan
    store: Path
    valid: list[Pair]
    test: list[Pair]
    device: str
    precision: str


def prepare_run(
    run: RunFolder,
    config: str | Path | None,
    settings: Mapping[str, Any],
    team: Team,
    stack: ExitStack,
    report: Report,
) -> Prepared | dict[str, Any]:
    """What training needs, or the summary of a run that is finished. `stack` gets the lock."""
    run.check_is_ours()
    is_new = not run.record.exists()
    if not is_new:
        stack.enter_context(run.lock())
    before = run.read_plan()
    if before and not config and "data.train" not in settings:
        config = run.path / "config.toml"
    given, base, inherited = gather(config, settings), None, {}
    if init := make_config(given).training.init:
        given["training.init"] = str(Path(init).expanduser().resolve())
        if before:  # The model that it started from may be gone by now.
            inherited = {name: before.settings[name] for name in ("data.src", "data.tgt")}
        else:
            base = load_base(given["training.init"])
            inherited = inherited_settings(base, given)
    given = inherited | given
    asked = make_config(given)
    check_needs_init(asked)
    if "model.d_model" in given and "model.heads" in given:
        check_shape(asked.model)
    if asked.training.tensorboard:
        require_tensorboard()
    device, precision = asked.training.device, asked.training.precision
    runtime = choose_runtime(device, precision, report, training=True, process=team.process)
    inputs = open_inputs(asked, report)
    given |= inputs.paths
    Scorer(asked.data.tgt, asked.validation.tokenize, fallback=report)
    preparation = Preparation(inputs, asked, report)

    if before:
        plan = continued_plan(before, given, inputs, run)
        if (summary := run.read_summary()) and not extends(before, plan, summary):
            report(Note(f"{run.path} is finished. A larger budget would extend it."))
            return summary
        tokenizers = saved_tokenizers(run)
    else:
        plan = new_plan(given, preparation, runtime, team, report)
        plan = plan._replace(chosen=sorted({*plan.chosen, *inherited}))
        tokenizers = preparation.tokenizers(plan.config, base.tokenizers if base else None)
        if is_new:  # Only now that the input has proved good do we make the folder.
            stack.enter_context(run.lock())
            if run.record.exists():
                raise InputError(f"Another run has started in {run.path}. Choose another --out.")
        start_folder(run, plan, tokenizers)
    run.tidy()
    store = preparation.store(tokenizers, Path(plan.config.data.store or run.path / "data"))
    return Prepared(plan, store, inputs.valid, inputs.test, device, runtime.precision)


def new_plan(
    given: Settings, preparation: Preparation, runtime: Runtime, team: Team, report: Report
) -> Plan:
    chosen = choose_settings(given, preparation.facts(), runtime, team.size)
    config = make_config(given | chosen)
    check_shape(config.model)
    check_recipe(config)
    if parts := config.training.freeze:  # A wrong name should not wait for the data.
        freeze(build_model(config.model, 1, None if config.tokenizer.joint else 1), parts)
    if chosen:
        report(Note("Chosen from the corpus, the device and the budget (--set changes any):"))
    for section, _ in config:
        keys = [name for name in chosen if name.startswith(f"{section}.")]
        if values := [f"{name.partition('.')[2]}={chosen[name]:g}" for name in keys]:
            report(Note(f"  {section:<11}{' '.join(values)}"))
    return Plan(flatten(config.model_dump()), sorted(chosen), preparation.inputs.digests)


def check_recipe(config: Config) -> None:
    training, model = config.training, config.model
    if training.cooldown and not any(Budget.of(training)):
        raise InputError(
            "training.cooldown needs to know when the run ends. Give --time, --steps or --epochs."
        )
    if training.two_way_epochs and not config.tokenizer.is_joint:
        raise InputError(
            "training.two_way_epochs needs one vocabulary for both languages. Set it to 0, or "
            "use a joint vocabulary."
        )
    if training.rdrop and not (model.dropout or model.attention_dropout or model.ff_dropout):
        raise InputError(
            "training.rdrop compares two passes under dropout, but this run has no dropout. Set "
            "model.dropout to 0.1 or more, or training.rdrop to 0."
        )


def start_folder(run: RunFolder, plan: Plan, tokenizers: Tokenizers) -> None:
    run.write_plan(plan)
    with explain_write_errors(run.path):
        run.checkpoints.folder.mkdir(exist_ok=True)
        for earlier in run.checkpoints.folder.glob("*.model"):  # Of an attempt that saved nothing.
            earlier.unlink()
    for name, content in tokenizers.files().items():
        write_bytes(run.checkpoints.folder / name, content)


def saved_tokenizers(run: RunFolder) -> Tokenizers:
    if not run.checkpoints.steps() and run.summary.exists():
        raise InputError(
            f"The checkpoints of {run.path} are gone, so it can't go on. Its model still "
            "translates. For a new run, choose another --out."
        )
    return Tokenizers.from_folder(run.checkpoints.folder)
