"""The edge at which a TOML file, flags and `--set` become a `Config`, which is all the rest sees.

Here, a key is written with its section, as users write it: `{"model.d_model": 256}`.
"""

import difflib
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from annotated_mt.config import BUDGET_KEYS, KEYS, PRESETS, Config
from annotated_mt.errors import InputError

Settings = dict[str, Any]
# The deadline that goes with each phase's length.
DEADLINES = {
    "training.warmup": "training.warmup_deadline",
    "training.curriculum": "training.curriculum_deadline",
    "training.two_way_epochs": "training.two_way_deadline",
}


def load_config(
    file: str | Path | None,
    overrides: Mapping[str, Any],
    choices: Mapping[str, Collection[str]] | None = None,
    ignored: Collection[str] = (),
) -> Config:
    """The config in `file`, with `overrides` laid over it. An override of None is no override.

    Some keys name a part of the code, such as an activation. `choices` has those that exist.
    `ignored` keys are left out, rather than refused as unknown.
    """
    overrides = {
        name: as_toml_value(value) for name, value in overrides.items() if value is not None
    }
    # For messages, `origins` says where in the file each key is written.
    given, origins = read_config(find_config(file)) if file else ({}, {})
    origins |= dict.fromkeys(overrides, "")
    tables: dict[str, Settings] = {}
    for name, value in overridden(given, overrides).items():
        if name not in ignored:
            check_key(name, origins[name])
            section, _, field = name.partition(".")
            tables.setdefault(section, {})[field] = value
    config = Config.parse(tables, origins)
    for name, known in (choices or {}).items():
        if config[name] not in known:
            raise InputError(
                f"{origins.get(name, '')}{name} is {config[name]!r}, but should be one of: "
                f"{', '.join(known)}."
            )
    return config


def overridden(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings:
    """`settings` with `overrides` laid over them. A new budget replaces all of the old one, and a
    new training corpus drops the settings that belonged to the old."""
    replaced: set[str] = set()
    if any(name in overrides for name in BUDGET_KEYS):
        replaced.update(BUDGET_KEYS)
    if "model.preset" in overrides:  # A run's config.toml spells out the blocks of its preset.
        blocks = flatten({"model": PRESETS.get(str(settings.get("model.preset")), {})})
        replaced.update(name for name in blocks if settings.get(name) == blocks[name])
    replaced.update(DEADLINES[name] for name in DEADLINES if name in overrides)
    if "data.train" in overrides:
        # Neither the old corpora's weights nor the demo's made-up sentences suit another corpus.
        replaced.add("data.weights")
        for name in ("data.valid", "data.test"):
            if str(settings.get(name)).startswith("synthetic:"):
                replaced.add(name)
    return {name: settings[name] for name in settings if name not in replaced} | dict(overrides)


def as_toml_value(value: Any) -> Any:
    """A Python caller's value as TOML would give it: a path or a device becomes a string."""
    if isinstance(value, list | tuple):
        return [as_toml_value(item) for item in value]
    is_device = type(value).__name__ == "device"  # Reading settings must not import torch.
    return str(value) if isinstance(value, PurePath) or is_device else value


def shipped_configs() -> dict[str, Path]:
    """The paths of the configs that come with amt, by name. They lie inside the package once it is
    installed, and beside it in a clone."""
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_config(name: str | Path) -> Path:
    """The path of a config, given as a file or as the name of a shipped one. Raises otherwise."""
    shipped = shipped_configs()
    if Path(name).is_file():
        return Path(name)
    if str(name) in shipped:
        return shipped[str(name)]
    raise InputError(
        f"There is no config file {name}. Give a TOML file, or one of: {', '.join(shipped)}."
    )


def read_config(path: Path) -> tuple[Settings, dict[str, str]]:
    """Read a TOML file. Returns its settings by `section.key`, and for each the words that begin a
    message about it, such as `run.toml, line 3: `."""
    try:
        raw = path.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        settings = flatten(tomllib.loads(text))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Settings look like `d_model = 256` or "
            '`time = "10m"`, under a heading such as `[model]`.'
        ) from error
    origins = {}
    for name in settings:
        word = re.escape(name.rpartition(".")[2])
        match = re.search(rf"^[ \t]*(\w+\.)?{word}[ \t]*=", text, re.MULTILINE)
        line = text.count("\n", 0, match.start()) + 1 if match else 0
        origins[name] = f"{path}, line {line}: " if line else f"{path}: "
    return settings, origins


def parse_assignments(assignments: Iterable[str]) -> Settings:
    """The settings that the `--set section.key=value` flags give. A value is TOML or, for a text
    key, bare text. Refuses an unknown key."""
    settings: Settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment} has no value. Write --set section.key=value.")
        check_key(name, "--set: ")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = {"True": True, "False": False}.get(text, text)
        is_text = KEYS[name].annotation is str
        settings[name] = text if is_text and not isinstance(value, str) else value
    return settings


def check_key(name: str, where: str) -> None:
    """Refuse a key that does not exist, and suggest a like one. `where` begins the message."""
    if name not in KEYS:
        word = name.rpartition(".")[2]
        close = [known for known in KEYS if known.endswith(f".{word}")]
        close = close or difflib.get_close_matches(name, KEYS, n=1)
        hint = f"Did you mean {close[0]}?" if close else "docs/config.md lists them all."
        raise InputError(f"{where}{name} is not a setting. {hint}")


def flatten(tables: Mapping[str, Any]) -> Settings:
    """{"model": {"heads": 8}} -> {"model.heads": 8}"""
    settings: Settings = {}
    for section, table in tables.items():
        if isinstance(table, dict):
            settings |= {f"{section}.{name}": value for name, value in table.items()}
        else:
            settings[section] = table
    return settings
