"""`amt export`: write a model for another runtime."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import printable, terminal


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help=flags.MODEL)],
    to: Annotated[Literal["ctranslate2", "huggingface"], Option(help="The runtime.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    quantize: Annotated[
        Literal["int8"] | None, Option(help="Smaller and faster weights, for ctranslate2.")
    ] = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
) -> None:
    """Write a model for another runtime."""
    from annotated_mt.convert.export import export
    from annotated_mt.convert.language_names import DirectionRequest

    export(model, to, out, quantize, DirectionRequest(src, tgt, report=terminal))
    show(printable(f"Wrote {out}."))
