"""From a TOML file, flags and `--set` to a checked `Config`.

Until they become a `Config`, settings are one flat mapping, such as
`{"model.d_model": 256}`. That keeps what the user gave apart from what we choose.
"""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from annotated_mt.config import BUDGET_KEYS, KEYS, Config, DataConfig, ModelConfig
from annotated_mt.errors import InputError

Settings = dict[str, Any]


def gather(config: str | Path | None, overrides: Mapping[str, Any]) -> Settings:
    """The settings of a config file, with `overrides` laid over them."""
    check_keys(overrides, "")
    given = read_config(find_config(config)) if config else {}
    if any(name in overrides for name in BUDGET_KEYS):
        given = {name: value for name, value in given.items() if name not in BUDGET_KEYS}
    if "data.train" in overrides:
        # Neither the file's weights nor the demo's made-up sentences suit another corpus.
        given.pop("data.weights", None)
        for name in ("data.valid", "data.test"):
            if given.get(name, "").startswith("synthetic:"):
                del given[name]
    return {**given, **overrides}


def shipped_configs() -> dict[str, Path]:
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_config(name: str | Path) -> Path:
    shipped = shipped_configs()
    if Path(name).is_file():
        return Path(name)
    if str(name) in shipped:
        return shipped[str(name)]
    raise InputError(
        f"There is no config file {name}. Give a TOML file, or one of: {', '.join(shipped)}."
    )


def read_config(path: Path) -> Settings:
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
    for name, value in settings.items():
        word = re.escape(name.rpartition(".")[2])
        found = re.search(rf"^[ \t]*(\w+\.)?{word}[ \t]*=", text, re.MULTILINE)
        line = text.count("\n", 0, found.start()) + 1 if found else 0
        where = f"{path}, line {line}: " if line else f"{path}: "
        check_keys([name], where)
        make_config({name: value}, where)
    return settings


def parse_assignments(assignments: Iterable[str]) -> Settings:
    """Read `section.key=value`, where the value is TOML or, for a text key, bare text."""
    settings: Settings = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment} has no value. Write --set section.key=value.")
        check_keys([name], "--set: ")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = {"True": True, "False": False}.get(text, text)
        is_text = KEYS[name].annotation is str
        settings[name] = text if is_text and not isinstance(value, str) else value
    return settings


def check_keys(names: Iterable[str], where: str) -> None:
    for name in names:
        if name in KEYS:
            continue
        word = name.rpartition(".")[2]
        close = [known for known in KEYS if known.endswith(f".{word}")]
        close = close or difflib.get_close_matches(name, KEYS, n=1)
        hint = f"Did you mean {close[0]}?" if close else "docs/config.md lists them all."
        raise InputError(f"{where}{name} is not a setting. {hint}")


def flatten(tables: Mapping[str, Any]) -> Settings:
    settings: Settings = {}
    for section, table in tables.items():
        if isinstance(table, dict):
            settings |= {f"{section}.{name}": value for name, value in table.items()}
        else:
            settings[section] = table
    return settings


def make_config(settings: Mapping[str, Any], where: str = "") -> Config:
    tables: dict[str, Settings] = {}
    for name, value in settings.items():
        section, _, field = name.partition(".")
        tables.setdefault(section, {})[field] = value
    try:
        config = Config.model_validate(tables)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][:2]))
        problem = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise InputError(f"{where}{name} is {first['input']!r}, but {problem}.") from error
    if config.training.time:
        seconds(config.training.time, f"{where}training.time")
    seconds(config.training.save_every, f"{where}training.save_every")
    return config


def check_shape(model: ModelConfig) -> None:
    if model.d_model % 2:
        raise InputError(
            f"model.d_model is {model.d_model}, but positions come in pairs of a sine and a "
            "cosine. Choose an even number that model.heads divides."
        )
    if model.d_model % model.heads and not model.head_size:
        fitting = [str(n) for n in range(1, 33) if model.d_model % n == 0]
        raise InputError(
            f"model.heads ({model.heads}) must divide model.d_model ({model.d_model}). "
            f"Set model.heads to one of {', '.join(fitting)}, or set model.head_size."
        )
    if model.positions == "rotary" and model.d_k % 2:
        raise InputError(
            f"Rotary positions turn pairs of values, but a head has {model.d_k}. Set "
            "model.head_size to an even number."
        )
    if model.positions == "rotary" and model.attention == "xl":
        raise InputError(
            "model.attention = xl has relative positions of its own. Set model.positions to "
            "sinusoidal, learned or none."
        )
    if model.attention_dropout and model.attention in ("linear", "performer"):
        raise InputError(
            f"model.attention = {model.attention} never forms the weights that "
            "model.attention_dropout would drop. Set that to 0."
        )


def seconds(duration: str, name: str = "The duration") -> float:
    """`90`, `90s`, `10m`, `1.5h` or `1h30m`, in seconds."""
    units = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
    number, text = r"\d+(?:\.\d+)?", duration.replace(" ", "").lower()
    if re.fullmatch(rf"{number}|(?:{number}(?:sec|min|[smhd]))+", text):
        parts = re.findall(rf"({number})([a-z]*)", text)
        if total := sum(float(amount) * units[unit] for amount, unit in parts):
            return total
    raise InputError(f"{name} is {duration!r}, but should be a time such as 90s, 10m or 1h30m.")


def data_config(keys: Mapping[str, Any]) -> DataConfig:
    settings = {f"data.{name}": value for name, value in keys.items()}
    check_keys(settings, "")
    return make_config(settings).data
