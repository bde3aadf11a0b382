"""Whether a command continues the run in its folder, and from where."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import AUTO_KEYS, BUDGET_KEYS, KEYS, Config
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.run.budget import Budget
from annotated_mt.run.context import RunContext, TrainingRequest
from annotated_mt.run.finetune.replay import ReplayData
from annotated_mt.run.inputs import Inputs, open_inputs
from annotated_mt.run.preparation import Preparation
from annotated_mt.run.starting import PreparedRun, ready_to_train, training_runtime
from annotated_mt.storage.checkpoints import Checkpoint, TrainingState
from annotated_mt.storage.model_files import load_model, saved_scores
from annotated_mt.storage.run_folder import RunFolder, RunRecord
from annotated_mt.storage.weights import load_weights
from annotated_mt.training.updater import Updater

# What may change when a run goes on. None of it changes what is being learned.
FREE_KEYS = {
    *BUDGET_KEYS,
    "training.device",
    "training.precision",
    "training.compile",
    "training.cuda_graphs",
    "training.checkpoint_activations",
    "training.log_every",
    "training.save_every",
    "training.tensorboard",
    "validation.patience",
    "validation.samples",
    "data.store",
    "data.general",  # The run has its own copy.
}


def resume_run(
    before: RunRecord, request: TrainingRequest, context: RunContext
) -> PreparedRun | dict[str, Any]:
    """Prepare to go on with the run whose record is `before`. If it is finished, and the command
    asks for no more than it has done, return its summary instead."""
    folder, report = context.folder, context.report
    if not request.names_text():
        request = request._replace(file=folder.config)
    config = with_inherited_keys(request.config(), before)
    runtime = training_runtime(config.training, context)
    inputs = open_inputs(config, report)
    binding = [name for name in KEYS if name not in FREE_KEYS]
    refuse_changes(folder, changes_since(before, inputs.config, inputs.digests, binding))
    record = with_free_keys(before, inputs)

    summary = folder.read_summary()
    if summary and not extends(before, record, summary) and has_model(folder, report):
        report(Note(f"{folder.path} is finished. A larger budget would extend it."))
        return summary
    if summary and not folder.checkpoints.steps():
        raise InputError(
            f"The checkpoints of {folder.path} are gone, so it can't go on. Its model still "
            "translates. For a new run, choose another --out."
        )
    folder.tidy()
    return ready_to_train(record, reopen_store(record, inputs, context), inputs, runtime)


def with_inherited_keys(config: Config, before: RunRecord) -> Config:
    """A fine-tuning run took its languages, and perhaps its precision, from its base model. That
    may be gone by now, so they come from the record."""
    if not config.training.init:
        return config
    config = config.with_defaults(data=before.config.data.model_dump(include={"src", "tgt"}))
    if "training.precision" in before.chosen:
        config = config.with_defaults(training={"precision": before.config.training.precision})
    return config


def changes_since(
    before: RunRecord, config: Config, digests: Mapping[str, list[str]], keys: Iterable[str]
) -> list[str]:
    """A line for each of these `keys` in which a command differs from the recorded run.

    Files are compared by their content, so they may move. A key that our rules chose differs only
    if the command now gives another value.
    """
    changes = []
    for name in keys:
        old, is_given = before.config[name], config.gives(name)
        new = "automatic" if name in AUTO_KEYS and not is_given else config[name]
        if name in before.digests and name in digests:
            if before.digests[name] != digests[name]:
                moved = f"was {old!r}, is now {new!r}" if old != new else repr(new)
                changes.append(f"{name}: {moved}, with different content")
        elif new != old and (is_given or name not in before.chosen):
            changes.append(f"{name}: was {old!r}, is now {new!r}")
    return changes


def refuse_changes(folder: RunFolder, changes: list[str]) -> None:
    """Raise if there are any `changes`, with the ways forward. New data calls for fine-tuning."""
    if not changes:
        return
    remedy = "To go on with it, give its own settings and data, or only --out."
    if any(change.startswith("data.train") for change in changes):
        init = shlex.quote(str(folder.path))
        remedy += f" To teach its model the new data, give --init {init} and another --out."
    raise InputError(
        f"{folder.path} holds a different run:\n  " + "\n  ".join(changes) + "\n"
        f"{remedy} For a new run, choose another --out."
    )


def with_free_keys(before: RunRecord, inputs: Inputs) -> RunRecord:
    """The record, with the command's free keys and with the paths at which its files now are."""
    taken = {*filter(inputs.config.gives, FREE_KEYS), *inputs.digests}
    if not taken.isdisjoint(BUDGET_KEYS):  # A new budget replaces all of the old one.
        taken.update(BUDGET_KEYS)
    sections: dict[str, dict[str, Any]] = defaultdict(dict)
    for name in taken:
        section, _, key = name.partition(".")
        sections[section][key] = inputs.config[name]
    return before._replace(config=before.config.update(**sections).complete())


def extends(before: RunRecord, now: RunRecord, summary: Mapping[str, Any]) -> bool:
    """Whether the settings `now` ask a finished run for more than it has done."""
    old, new = before.config, now.config
    trained = summary["train_seconds"] + summary["valid_seconds"]
    budget = Budget.of(new.training)
    available = budget.less(summary["seconds"] - trained)
    if available.spent(trained, summary["steps"], summary["epochs"]) >= 1:
        return False
    patience = new.validation.patience
    is_more_patient = not patience or patience > old.validation.patience
    ran_out_of_patience = summary["stopped_by"] == "patience"
    return budget != Budget.of(old.training) or (ran_out_of_patience and is_more_patient)


def has_model(folder: RunFolder, report: Report) -> bool:
    """Whether a finished run's model still loads. If not, resuming makes it again."""
    try:
        load_model(folder.model)
    except InputError as error:
        if not folder.checkpoints.steps():
            raise InputError(
                f"{folder.model} is missing or damaged, and so are the checkpoints. Restore it, or "
                "train again in another --out."
            ) from error
        lost = "If its weights are lost, the last ones stand in for the best."
        report(Warn(f"{folder.model} is missing or damaged, and is made again. {lost}"))
        return False
    return True


def reopen_store(record: RunRecord, inputs: Inputs, context: RunContext) -> TokenStore:
    """The run's tokenised text. If that is gone, it is made again from the same files, and the
    user is warned unless the pairs are known to be the same."""
    folder, report, config = context.folder, context.report, record.config
    if store := TokenStore.open(folder.stores(config.data) / record.store):
        return store
    replayed = ReplayData.load(folder, required=True).pairs if config.training.replay else []
    preparation = Preparation(replace(inputs, config=config), report, resumed=record)
    store = preparation.store(folder.vocabularies(), record, folder, replayed)
    if store.digest() != record.store_digest:
        outcome = "differ" if record.store_digest else "may differ"
        report(
            Warn(
                f"The tokenised text of {folder.path} was gone, so its files were read again. "
                f"The pairs {outcome} from those that it began with, and it goes on with them."
            )
        )
    return store


def restore(record: RunRecord, updater: Updater, context: RunContext) -> TrainingState:
    """Put the model and the optimisers where the run left off, if it has begun."""
    folder, world = context.folder, context.world

    def rewind_folder() -> TrainingState | None:
        checkpoint = starting_point(folder, Budget.of(record.config.training), context.report)
        state = checkpoint.state if checkpoint else TrainingState()
        if checkpoint:
            load(checkpoint)
        if state.step in state.validated and not saved_scores(folder.model):
            state.validated.remove(state.step)  # Validating again will save a model.
        folder.summary.unlink(missing_ok=True)
        folder.write_record(record)
        folder.rewind(state.step, state.metrics_bytes)
        return state if checkpoint else None

    def load(checkpoint: Checkpoint) -> None:
        load_weights(updater.model, checkpoint.weights, checkpoint.path)
        updater.optimizer.load_state(checkpoint.optimizer)

    state = world.on_rank_zero(rewind_folder)
    if state and world.rank:
        load(folder.checkpoints.load(state.step))
    return state or TrainingState(processes=world.size)


def starting_point(folder: RunFolder, budget: Budget, report: Report) -> Checkpoint | None:
    """The newest checkpoint or, if the budget has grown, the last before the cool-down."""
    checkpoint = folder.checkpoints.newest(report)
    if checkpoint is None:
        return None
    state = checkpoint.state
    spent = budget.less(state.setup_seconds).spent(state.seconds, state.step, state.epochs)
    if state.budget != list(budget) and spent < 1:
        if state.cooled_from is not None:
            if earlier := next(folder.checkpoints.readable([state.cooled_from], silent), None):
                report(Note("The budget has changed, so we go back to before the cool-down."))
                checkpoint = earlier
            else:
                report(Warn("The checkpoint from before the cool-down is lost; using the newest."))
        checkpoint.state.cooled_from, checkpoint.state.stale = None, 0
    report(Note(f"Resuming from step {checkpoint.state.step:,}."))
    return checkpoint
