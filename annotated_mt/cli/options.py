"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from annotated_mt.decoding import options
from annotated_mt.errors import InputError
from annotated_mt.settings import Settings, parse_assignments

Src = Annotated[str | None, Option(metavar="LANG", help="The source language, such as en.")]
Tgt = Annotated[str | None, Option(metavar="LANG", help="The target language, such as de.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="auto (the default), cpu, cuda, cuda:N or mps.")
]
Precision = Annotated[
    str, Option(metavar="NAME", help="auto, fp32, bf16 or fp16. On the CPU, auto is fp32.")
]
Beam = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The beam size; 1 is greedy. By default the model's own."),
]
Engine = Annotated[
    options.EngineName, Option(help="auto is torch, except for a CTranslate2 export.")
]
Split = Annotated[
    options.Split | None,
    Option(help="Split lines into sentences. auto splits those that are long for the model."),
]
BatchTokens = Annotated[int | None, Option(min=1, metavar="N", help="Tokens in a batch.")]
Format = Annotated[Literal["text", "jsonl"], Option(help="jsonl adds the source and the scores.")]
Output = Annotated[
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
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a page for a browser.")]


def files_of(models: list[Path]) -> list[Path]:
    """What an output must not replace in these run or model folders."""
    ours = {".json", ".jsonl", ".toml", ".model", ".safetensors", ".bin"}
    inside = (path for model in models for depth in ("*", "*/*") for path in model.glob(depth))
    return [path for path in inside if path.suffix in ours]


def overrides(assignments: list[str] | None, **sections: dict[str, Any]) -> Settings:
    """The settings from `--set` and from those flags that were given."""
    return parse_assignments(assignments or []) | {
        f"{section}.{name}": value
        for section, flags in sections.items()
        for name, value in flags.items()
        if value not in (None, [])
    }


def data_keys(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Keys of the `[data]` section, for a command that takes no others."""
    settings = only_sections(overrides(assignments, data=flags), "data")
    return {name.removeprefix("data."): value for name, value in settings.items()}


def only_sections(settings: Settings, *sections: str) -> Settings:
    for name in settings:
        if name.partition(".")[0] not in sections:
            raise InputError(
                f"{name} has no effect here. This command takes keys of {' and '.join(sections)}."
            )
    return settings
