"""The options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from annotated_mt.cli.terminal import terminal
from annotated_mt.config import KEYS, Config, EngineName
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.events import Warn
from annotated_mt.settings import Settings, flatten, load_config, parse_assignments

Command = Callable[..., None]
Src = Annotated[str | None, Option(metavar="LANG", help="The source language, such as en.")]
Tgt = Annotated[str | None, Option(metavar="LANG", help="The target language, such as de.")]
MODEL = "A run, a model folder, an export, or hf:NAME."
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
    str | None, Option(metavar="NAME", help="The encoding of text that is not UTF-8 or UTF-16.")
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
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a page for a browser.")]


def overrides(assignments: list[str] | None, **sections: dict[str, Any]) -> Settings:
    """The settings from `--set` and from those flags that were given."""
    given = [*(parse_assignments([each]).popitem() for each in assignments or [])]
    given += [(name, value) for name, value in flatten(sections).items() if value not in (None, [])]
    settings = dict(given)
    for name in dict.fromkeys(name for name, value in given if value != settings[name]):
        terminal(Warn(f"{name} is set more than once. Only {settings[name]!r} counts."))
    return settings


def reading_config(assignments: list[str] | None, *sections: str, **flags: Any) -> Config:
    """For a command that takes keys of `[data]` and of these `sections`, and no others."""
    config, sections = load_config(None, overrides(assignments, data=flags)), ("data", *sections)
    for name in filter(config.gives, KEYS):
        if name.partition(".")[0] not in sections:
            raise InputError(
                f"{name} has no effect here. This command takes keys of {' and '.join(sections)}."
            )
    return config


def search_flags(*without: str, **defaults: Any) -> Callable[[Command], Command]:
    """Turn a command's parameter `search` into a flag for each option of `Search`."""
    flags = [
        inspect.Parameter(
            option.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=defaults.get(option.name, option.default),
            annotation=Annotated[
                option.type, Option(f"--{option.name.replace('_', '-')}", **option.metadata)
            ],
        )
        for option in fields(Search)
        if option.metadata and option.name not in without
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            search = Search(**{flag.name: given.pop(flag.name) for flag in flags})
            command(search=search, **given)

        own = inspect.signature(command).parameters.values()
        shown = [each for p in own for each in (flags if p.name == "search" else [p])]
        with_flags.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in shown}
        return with_flags

    return decorate
