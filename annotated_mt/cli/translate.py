from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import options
from annotated_mt.cli.streams import input_windows, write_windows
from annotated_mt.cli.terminal import json_line, terminal
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.files import check_output
from annotated_mt.translation.segment import Segment


@options.search_flags()
def command(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL", help=f"{options.MODEL} Several are an ensemble."),
    ],
    *,
    input: Annotated[
        Path | None, Option("--input", "-i", metavar="FILE", help="By default, standard input.")
    ] = None,
    output: options.Output = None,
    src: options.Src = None,
    tgt: options.Tgt = None,
    format: options.Format = "text",
    search: Search,
    engine: options.Engine = "auto",
    device: options.Device = None,
    precision: options.Precision = "auto",
    encoding: options.Encoding = None,
) -> None:
    """Translate text: one line out for each line in."""
    if search.nbest > 1 and format == "text":
        raise InputError("Plain text has one line for each input. For --nbest, add --format jsonl.")
    if output:
        check_output(output, [input if input and str(input) != "-" else Path("/dev/stdin")])
    lines, total = input_windows(input, encoding or "")

    from annotated_mt.translation.pipeline import translate_windows
    from annotated_mt.translation.translator import Translator

    def show(source: str, segment: Segment) -> str:
        if format == "text":
            return segment.translations[0].text
        hypotheses = [each._asdict() for each in segment.translations]
        return json_line({"source": source, "hypotheses": hypotheses})

    translator = Translator.load(
        models, src=src, tgt=tgt, engine=engine, device=device, precision=precision, report=terminal
    )
    search = replace(search, scores=format == "jsonl")
    found = translate_windows(lines, translator.engine, search, total, terminal)
    write_windows(output, ([show(*each) for each in window] for window in found))
