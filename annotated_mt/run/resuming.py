"""Whether a command continues the run in its folder, and from where."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from annotated_mt.config import AUTO_KEYS, BUDGET_KEYS, KEYS
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, silent
from annotated_mt.run.budget import Budget
from annotated_mt.run.inputs import Inputs
from annotated_mt.storage.checkpoints import Checkpoint, TrainingState
from annotated_mt.storage.model_files import saved_scores
from annotated_mt.storage.run_folder import Plan, RunFolder
from annotated_mt.storage.weights import load_weights
from annotated_mt.training.distributed import World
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
FORMER_DEFAULTS = {
    "training.weight_decay": (0.05, 0.2),
    "model.positions": ("sinusoidal",),
    "model.norm_type": ("layer",),
    "model.biases": (True,),
}


def continued_plan(plan: Plan, inputs: Inputs, run: RunFolder) -> Plan:
    """The run's plan with its free keys updated. Any other difference is refused."""
    old, new, differences = plan.config, inputs.config, []
    for name in KEYS:
        before, is_given = old[name], new.gives(name)
        now = "automatic" if name in AUTO_KEYS and not is_given else new[name]
        # A run from before a key was added, or its default changed, never asked for its value.
        if not is_given and (not old.gives(name) or before in FORMER_DEFAULTS.get(name, ())):
            continue
        if name in plan.digests and name in inputs.digests:  # Files may move, but not change.
            if plan.digests[name] != inputs.digests[name]:
                moved = f"was {before!r}, is now {now!r}" if before != now else repr(now)
                differences.append(f"{name}: {moved}, with different content")
        elif name not in FREE_KEYS and now != before and (is_given or name not in plan.chosen):
            differences.append(f"{name}: was {before!r}, is now {now!r}")
    if differences:
        raise InputError(
            f"{run.path} holds a different run:\n  " + "\n  ".join(differences) + "\n"
            "To go on with it, give its own settings and data. For a new run, choose another --out."
        )
    taken = {*filter(new.gives, FREE_KEYS), *inputs.digests}  # The files may have moved.
    if not taken.isdisjoint(BUDGET_KEYS):  # A new budget replaces all of the old one.
        taken.update(BUDGET_KEYS)
    changes: dict[str, dict[str, Any]] = defaultdict(dict)
    for section, _, key in (name.partition(".") for name in taken):
        changes[section][key] = new[f"{section}.{key}"]
    chosen = sorted({*plan.chosen, *(name for name in AUTO_KEYS if not old.gives(name))})
    return plan._replace(config=old.update(**changes).complete(), chosen=chosen)


def extends(before: Plan, now: Plan, summary: Mapping[str, Any]) -> bool:
    """Whether the new plan asks a finished run for more than it has done."""
    old, new = before.config, now.config
    budget = Budget.of(new.training)
    seconds = summary["train_seconds"] + summary["valid_seconds"]
    if budget.spent(seconds, summary["steps"], summary["epochs"]) >= 1:
        return False
    patience = new.validation.patience
    more_patient = not patience or patience > old.validation.patience
    return budget != Budget.of(old.training) or (
        summary["stopped_by"] == "patience" and more_patient
    )


def restore(
    run: RunFolder, plan: Plan, updater: Updater, world: World, report: Report
) -> TrainingState:
    """Put the model and the optimisers where the run left off, if it has begun."""

    def choose() -> TrainingState | None:
        checkpoint = starting_point(run, Budget.of(plan.config.training), report)
        state = checkpoint.state if checkpoint else TrainingState()
        if checkpoint:
            load(checkpoint)
        if state.step in state.validated and not saved_scores(run.model):
            state.validated.remove(state.step)  # Validating again will save a model.
        run.summary.unlink(missing_ok=True)
        run.write_plan(plan)
        run.rewind(state.step, state.metrics_bytes)
        return state if checkpoint else None

    def load(checkpoint: Checkpoint) -> None:
        load_weights(updater.model, checkpoint.weights, checkpoint.path)
        updater.optimizer.load_state(checkpoint.optimizer)

    state = world.on_rank_zero(choose)
    if state and world.rank:
        load(run.checkpoints.load(state.step))
    return state or TrainingState(processes=world.size)


def starting_point(run: RunFolder, budget: Budget, report: Report) -> Checkpoint | None:
    """The newest checkpoint or, if the budget has grown, the last before the cool-down."""
    checkpoint = run.checkpoints.newest(report)
    if checkpoint is None:
        return None
    state = checkpoint.state
    spent = budget.spent(state.seconds, state.step, state.epochs)
    if state.budget != list(budget) and spent < 1:
        if state.cooled_from is not None:
            if earlier := next(run.checkpoints.whole([state.cooled_from], silent), None):
                report(Note("The budget has changed, so we go back to before the cool-down."))
                checkpoint = earlier
            else:
                report(Warn("The checkpoint from before the cool-down is lost; using the newest."))
        checkpoint.state.cooled_from, checkpoint.state.stale = None, 0
    report(Note(f"Resuming from step {checkpoint.state.step:,}."))
    return checkpoint
