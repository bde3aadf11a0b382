"""What a command asks for, and what every part of its run works with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import Config
from annotated_mt.convert.hub import is_on_hub
from annotated_mt.events import Report
from annotated_mt.model.build import CHOICES
from annotated_mt.run.budget import Stopwatch
from annotated_mt.settings import load_config
from annotated_mt.storage.migrations import RETIRED_KEYS
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.training.distributed import World
from annotated_mt.training.schedule import SCHEDULES

# The keys that name a part of the code, with the parts that there are.
NAMED_PARTS = {f"model.{key}": CHOICES[key] for key in CHOICES} | {"training.schedule": SCHEDULES}


class TrainingRequest(NamedTuple):
    file: str | Path | None  # A TOML file, or the name of a shipped config.
    settings: Mapping[str, Any]  # These override the file.
    # The keys that name text which earlier stages have made. It may differ when the run resumes.
    made_by_stages: tuple[str, ...] = ()

    def config(self) -> Config:
        """Read and check the config that the user asks for, with only the given keys set. The paths
        of `--init` and `--teacher` are made absolute, so that they work from anywhere."""
        config = load_config(self.file, self.settings, NAMED_PARTS, ignored=RETIRED_KEYS)
        for key in ("init", "teacher"):
            name = config[f"training.{key}"]
            if name and not is_on_hub(name):
                config = config.update(training={key: str(Path(name).expanduser().resolve())})
        return config

    def names_text(self) -> bool:
        """Whether the command gives a config file or text to train on. One with neither, such as
        `amt train --out RUN`, can only mean to resume with the run's own settings."""
        text = (self.settings.get(name) for name in ("data.train", "data.mono"))
        return bool(self.file) or any(value is not None for value in text)


class RunContext(NamedTuple):
    folder: RunFolder
    world: World
    stopwatch: Stopwatch
    report: Report
