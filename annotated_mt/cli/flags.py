"""The flags that several commands share, and the settings that are made from flags."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from annotated_mt.cli.terminal import terminal
from annotated_mt.config import KEYS, Config, DataConfig, EngineName
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.events import Warn
from annotated_mt.settings import Settings, flatten, load_config, parse_assignments

if TYPE_CHECKING:
    from annotated_mt.corpus.glossary import Glossary

CommandFunction = Callable[..., None]
MODEL = "A run, a model folder, an export, or hf:NAME."  # The help of each MODEL argument.

Src = Annotated[str | None, Option(metavar="LANG", help="The source language, such as en.")]
Tgt = Annotated[str | None, Option(metavar="LANG", help="The target language, such as de.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="auto (the default), cpu, cuda, cuda:N or mps.")
]
PrecisionChoice = Annotated[
    str, Option(metavar="NAME", help="auto, fp32, bf16, fp16 or int8. On the CPU, auto is fp32.")
]
EngineChoice = Annotated[
    EngineName, Option(help="auto is torch, except for a CTranslate2 export or int8.")
]
BatchTokens = Annotated[int | None, Option(min=1, metavar="N", help="Tokens in a batch.")]
OutputFormat = Annotated[
    Literal["text", "jsonl"], Option(help="jsonl adds the source, scores and warnings.")
]
OutputFile = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="By default, standard output.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text that is not UTF-8 and has no byte-order mark.")
]
Columns = Annotated[
    str | None, Option(metavar="SOURCE,TARGET", help="A table's columns, by name or number.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="SECTION.KEY=VALUE", help="Set a config key.")
]
GlossaryFile = Annotated[
    Path | None, Option(metavar="FILE", help="A table of terms and their set translations.")
]
MemoryData = Annotated[
    list[str] | None,
    Option(metavar="DATA", help="Approved translations, to reuse and imitate. May be repeated."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a page for a browser.")]


def overrides(assignments: list[str] | None, **sections: dict[str, Any]) -> Settings:
    """The config keys that the command line sets, by `--set` and by flags such as `--src`.

    `sections` holds the flags' values by section and key, as in `data={"src": "en"}`. A flag that
    was not given is None. If a key gets two values, a warning is shown and the last counts. Flags
    count after `--set`.
    """
    given = [parse_assignments([assignment]).popitem() for assignment in assignments or []]
    given += [(key, value) for key, value in flatten(sections).items() if value not in (None, [])]
    settings = dict(given)
    overridden = dict.fromkeys(key for key, value in given if value != settings[key])
    for key in overridden:
        terminal(Warn(f"{key} is set more than once. Only {settings[key]!r} counts."))
    return settings


def reading_config(assignments: list[str] | None, *sections: str, **data_flags: Any) -> Config:
    """The config of a command that reads a corpus but trains nothing.

    It is made from the `--set` `assignments`, and from `data_flags`, the values of flags such as
    `--src`. It takes keys of `[data]` and of the other `sections`. Any other key would have no
    effect, so it raises an error.
    """
    config = load_config(None, overrides(assignments, data=data_flags))
    allowed = ("data", *sections)
    for key in KEYS:
        if config.gives(key) and key.partition(".")[0] not in allowed:
            raise InputError(
                f"{key} has no effect here. This command takes keys of {' and '.join(allowed)}."
            )
    return config


def load_glossary(
    path: Path | None, src: str, tgt: str, encoding: str | None = None
) -> "Glossary | None":
    """The terms of the file that `--glossary` names, or None if the flag was not given."""
    from annotated_mt.corpus.glossary import read_glossary

    if not path:
        return None
    return read_glossary(path, DataConfig(src=src, tgt=tgt, encoding=encoding or ""), terminal)


def search_flags(*without: str, **defaults: Any) -> Callable[[CommandFunction], CommandFunction]:
    """A decorator that turns a command's parameter `search` into a flag for each field of `Search`.

    `without` names the fields that get no flag, and `defaults` changes the defaults of others.
    Typer makes a command's flags from its signature, so the decorator gives it a new one.
    """
    flags = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=defaults.get(field.name, field.default),
            annotation=Annotated[
                field.type, Option(f"--{field.name.replace('_', '-')}", **field.metadata)
            ],
        )
        for field in fields(Search)
        if field.metadata and field.name not in without
    ]

    def decorate(command: CommandFunction) -> CommandFunction:
        """Wrap a command in a function whose signature has the flags in place of `search`."""

        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            """Gather the flags' values into one `Search`, and call the command with that."""
            search = Search(**{flag.name: arguments.pop(flag.name) for flag in flags})
            command(search=search, **arguments)

        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            parameters += flags if parameter.name == "search" else [parameter]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return with_flags

    return decorate
