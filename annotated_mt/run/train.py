"""What `amt train` calls."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from annotated_mt.events import Report, silent, warnings_only
from annotated_mt.run.one_model import train_model
from annotated_mt.run.stages.plan import has_stages
from annotated_mt.run.stages.runner import train_in_stages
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
    run, settings = RunFolder(Path(out)), settings or {}
    with join_world() as world:
        is_staged = world.on_rank_zero(lambda: has_stages(run, config, settings))
        carry_out = train_in_stages if is_staged else train_model
        return carry_out(run, config, settings, world, report if world.rank == 0 else silent)
