from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import printable


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run or model folder.")],
    to: Annotated[Literal["ctranslate2", "huggingface"], Option(help="The runtime.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    quantize: Annotated[
        Literal["int8"] | None, Option(help="Smaller and faster weights, for ctranslate2.")
    ] = None,
) -> None:
    """Write a model for another runtime."""
    from annotated_mt.convert.export import export

    export(model, to, out, quantize)
    show(printable(f"Wrote {out}."))
