"""Whether a command continues the run in its folder, and from where."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import AUTO_KEYS, BUDGET_KEYS, KEYS, Config
from annotated_mt.corpus.pair import Pair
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
    "data.least_reverse_bleu",  # It has had its effect before the run's last stage.
}


class Change(NamedTuple):
    """A key in which a command differs from the recorded run."""

    key: str
    description: str
    is_in_place: bool = False  # The command names the same file, but that has other content now.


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
    binding = [name for name in KEYS if name not in {*FREE_KEYS, *request.made_by_stages}]
    check_same_run(before, inputs, binding, folder, report)
    record = with_free_keys(before, inputs)

    summary = folder.read_summary()
    if summary and not extends(before, record, summary) and has_model(folder, report):
        return as_finished(folder, summary, report)
    if summary:
        check_can_go_on(folder)
    folder.tidy()
    made = {name: inputs.digests[name] for name in request.made_by_stages if name in inputs.digests}
    if any(made[name] != record.digests.get(name) for name in made):
        record = record._replace(digests=record.digests | made)
        record, store = store_new_text(record, inputs, context)
    else:
        store = reopen_store(record, inputs, context)
    return ready_to_train(record, store, inputs, runtime)


def as_finished(folder: RunFolder, summary: dict[str, Any], report: Report) -> dict[str, Any]:
    """Tell the user that there is nothing to do, and return the run's `summary`."""
    report(Note(f"{folder.path} is finished. A larger budget would extend it."))
    return summary


def check_can_go_on(folder: RunFolder) -> None:
    """Refuse to extend a finished run that has no checkpoint to go on from."""
    if not folder.checkpoints.steps():
        raise InputError(
            f"The checkpoints of {folder.path} are gone, so it can't go on. Its model still "
            "translates. For a new run, choose another --out."
        )


def with_inherited_keys(config: Config, before: RunRecord) -> Config:
    """A fine-tuning run took its languages, and perhaps its precision, from its base model. That
    may be gone by now, so they come from the record."""
    if not config.training.init:
        return config
    config = config.with_defaults(data=before.config.data.model_dump(include={"src", "tgt"}))
    if "training.precision" in before.chosen:
        config = config.with_defaults(training={"precision": before.config.training.precision})
    return config


def check_same_run(
    before: RunRecord, inputs: Inputs, keys: Iterable[str], folder: RunFolder, report: Report
) -> None:
    """Refuse a command that differs in any of these `keys` from the one-model run in `folder`."""
    changes = changes_since(before, inputs.config, inputs.digests, keys)
    if folder.checkpoints.steps() or folder.summary.exists():  # It has its own weights by now.
        changes = without_replaced_model("training.init", changes, report)
    refuse_changes(folder, changes)


def changes_since(
    before: RunRecord, config: Config, digests: Mapping[str, list[str]], keys: Iterable[str]
) -> list[Change]:
    """Each of these `keys` in which a command differs from the recorded run.

    Files and models are compared by their content, so they may move. A key that our rules chose
    differs only if the command now gives another value.
    """
    changes = []
    for name in keys:
        old, is_given = before.config[name], config.gives(name)
        new = "automatic" if name in AUTO_KEYS and not is_given else config[name]
        was_and_is = f"was {old!r}, is now {new!r}"
        if name in before.digests and name in digests:
            if before.digests[name] != digests[name]:
                names = repr(new) if old == new else was_and_is
                changes.append(Change(name, f"{names}, with different content", old == new))
        elif name == "data.general" and old and name not in before.digests:
            continue  # An earlier release took no fingerprint of it, and the run has its own copy.
        elif new != old and (is_given or name not in before.chosen):
            changes.append(Change(name, was_and_is))
    return changes


def without_replaced_model(key: str, changes: list[Change], report: Report) -> list[Change]:
    """The `changes`, but with only a warning if other weights now lie at the path that `key` names.

    This is for a model that the run has finished with, which may since have been trained further.
    """
    replaced = [change for change in changes if change.key == key and change.is_in_place]
    for change in replaced:
        report(
            Warn(
                f"{key} is {change.description}. The run keeps what it has learned from the "
                "earlier model. To use the new one, choose another --out."
            )
        )
    return [change for change in changes if change not in replaced]


def refuse_changes(folder: RunFolder, changes: list[Change]) -> None:
    """Raise if there are any `changes`, with the ways forward. New data calls for fine-tuning."""
    if not changes:
        return
    remedy = "To go on with it, give its own settings and data, or only --out."
    if any(change.is_in_place for change in changes):
        remedy = "To go on with it, put back the files that it began with, and give only --out."
    if any(change.key == "data.train" for change in changes) and folder.model.exists():
        init = shlex.quote(str(folder.path))
        remedy += f" To teach its model the new data, give --init {init} and another --out."
    listing = "".join(f"  {change.key}: {change.description}\n" for change in changes)
    raise InputError(
        f"{folder.path} holds a different run:\n{listing}"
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
    preparation = Preparation(replace(inputs, config=config), report, resumed=record)
    store = preparation.store(folder.vocabularies(), record, folder, replayed_pairs(config, folder))
    if store.digest() != record.store_digest:
        outcome = "differ" if record.store_digest else "may differ"
        report(
            Warn(
                f"The tokenised text of {folder.path} was gone, so its files were read again. "
                f"The pairs {outcome} from those that it began with, and it goes on with them."
            )
        )
    return store


def store_new_text(
    record: RunRecord, inputs: Inputs, context: RunContext
) -> tuple[RunRecord, TokenStore]:
    """Tokenise the text that earlier stages have made since the run began, and record which pairs
    are held out of it. The run's weights, vocabulary and place in the schedule stay."""
    folder, config = context.folder, record.config
    context.report(Note("The earlier stages have made new text, and training goes on with that."))
    preparation = Preparation(replace(inputs, config=config), context.report)
    record = record._replace(held_out=preparation.held_out.nonzero()[0].tolist())
    store = preparation.store(folder.vocabularies(), record, folder, replayed_pairs(config, folder))
    return record, store


def replayed_pairs(config: Config, folder: RunFolder) -> Sequence[Pair]:
    """The general pairs that the run trains on beside its own, if it is fine-tuning a model."""
    return ReplayData.load(folder, required=True).pairs if config.training.replay else []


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
