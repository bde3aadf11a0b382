"""The options that several commands share."""

from typing import Annotated, Any

from typer import Option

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


def overrides(assignments: list[str] | None, **sections: dict[str, Any]) -> Settings:
    """The settings from `--set` and from those flags that were given."""
    return parse_assignments(assignments or []) | {
        f"{section}.{name}": value
        for section, flags in sections.items()
        for name, value in flags.items()
        if value not in (None, [])
    }


def only_sections(settings: Settings, *sections: str) -> Settings:
    for name in settings:
        if name.partition(".")[0] not in sections:
            raise InputError(
                f"{name} has no effect here. This command takes keys of {' and '.join(sections)}."
            )
    return settings
