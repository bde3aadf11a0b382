"""What `amt train` calls."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from annotated_mt.events import Report, silent, warnings_only
from annotated_mt.files import check_utf8
from annotated_mt.run.budget import Stopwatch
from annotated_mt.run.context import RunContext, TrainingRequest
from annotated_mt.run.one_model import train_model
from annotated_mt.run.stages.runner import train_in_stages
from annotated_mt.run.stages.starting import has_stages
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.training.distributed import join_world


def train(
    config: str | Path | None = None,
    *,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    report: Report = warnings_only,
) -> dict[str, Any]:
    """Train a model in the folder `out`, or go on with the run there. Returns its summary.

    `config` is a TOML file or the name of a shipped one. `settings` overrides it, by the
    keys of `docs/config.md`: `{"data.src": "en", "training.time": "10m"}`.
    """
    return carry_out(TrainingRequest(config, settings or {}), Path(out), Stopwatch(), report)


def carry_out(
    request: TrainingRequest, out: Path, stopwatch: Stopwatch, report: Report
) -> dict[str, Any]:
    """Train as the request asks in the folder `out`, and return the run's summary.

    A run with a teacher or with back-translation goes in stages. A budget in time is counted from
    the start of the `stopwatch`, so that the command can include its own start-up.
    """
    check_utf8(out.absolute())
    folder = RunFolder(out)
    with join_world() as world:
        context = RunContext(folder, world, stopwatch, report if world.rank == 0 else silent)
        if world.on_rank_zero(lambda: has_stages(folder, request)):
            return train_in_stages(request, context)
        return train_model(request, context)
