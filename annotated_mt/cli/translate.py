import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from annotated_mt.cli import options
from annotated_mt.cli.terminal import json_line, terminal
from annotated_mt.data.text import decode, read_lines, split_lines, unpack
from annotated_mt.errors import InputError
from annotated_mt.files import check_output, write_lines


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run folder, or its model/ folder.")],
    input: Annotated[
        Path | None, Option("--input", "-i", metavar="FILE", help="By default, standard input.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    beam: options.Beam = None,
    nbest: Annotated[
        int, Option(min=1, metavar="N", help="Translations of each line, with --format jsonl.")
    ] = 1,
    batch_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="Source tokens to translate at once.")
    ] = None,
    format: Annotated[Format, Option(help="jsonl adds the source and the scores.")] = Format.text,
    device: options.Device = None,
    precision: options.Precision = "auto",
    encoding: options.Encoding = None,
) -> None:
    """Translate text: one line out for each line in."""
    if nbest > 1 and format is Format.text:
        raise InputError("Plain text has one line for each input. For --nbest, add --format jsonl.")
    if output:
        check_output(output, [input] if input else [])

    from annotated_mt.decoding.translator import Translator

    translator = Translator.load(
        model, device=device or "auto", precision=precision, report=terminal
    )
    if input:
        sources = list(read_lines(input, encoding or "", terminal))
    else:
        name = "standard input"
        chunks = decode(unpack(cast(Any, sys.stdin.buffer)), name, encoding or "", terminal)
        sources = list(split_lines(chunks, name))
    found = translator.search(
        sources, beam, nbest=nbest, batch_tokens=batch_tokens, report=terminal
    )
    if format is Format.text:
        lines = [hypotheses[0].text for hypotheses in found]
    else:
        lines = [
            json_line({"source": source, "hypotheses": [h._asdict() for h in hypotheses]})
            for source, hypotheses in zip(sources, found, strict=True)
        ]
    if output:
        write_lines(output, lines)
    else:
        sys.stdout.writelines(line + "\n" for line in lines)
