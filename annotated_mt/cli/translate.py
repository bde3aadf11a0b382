from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import options
from annotated_mt.cli.streams import input_windows, write_windows
from annotated_mt.cli.terminal import json_line, terminal
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.files import check_output


def command(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL", help="A run or model folder. Several are an ensemble."),
    ],
    input: Annotated[
        Path | None, Option("--input", "-i", metavar="FILE", help="By default, standard input.")
    ] = None,
    output: options.Output = None,
    format: options.Format = "text",
    beam: options.Beam = None,
    nbest: Annotated[int, Option(metavar="N", help="Translations of each line.")] = 1,
    temperature: Annotated[
        float | None, Option(metavar="T", help="Sample. Below 1 is tamer than the model.")
    ] = None,
    top_k: Annotated[int, Option(metavar="K", help="Sample among the K likeliest pieces.")] = 0,
    top_p: Annotated[
        float, Option(metavar="P", help="Sample among the likeliest pieces that add up to P.")
    ] = 1.0,
    seed: Annotated[int, Option(metavar="N", help="The seed for sampling.")] = 1,
    mbr: Annotated[
        int, Option(metavar="N", help="Draw N samples, and give the most typical by chrF.")
    ] = 0,
    no_repeat: Annotated[int, Option(metavar="N", help="Never repeat a run of N pieces.")] = 0,
    split: options.Split = None,
    batch_tokens: options.BatchTokens = None,
    engine: options.Engine = "auto",
    device: options.Device = None,
    precision: options.Precision = "auto",
    encoding: options.Encoding = None,
) -> None:
    """Translate text: one line out for each line in."""
    search = Search(
        beam, nbest, temperature, top_k, top_p, seed, mbr, no_repeat, split, batch_tokens
    )
    if nbest > 1 and format == "text":
        raise InputError("Plain text has one line for each input. For --nbest, add --format jsonl.")
    if output:
        check_output(output, [input or Path("/dev/stdin"), *options.files_of(models)])
    lines, total = input_windows(input, encoding or "")

    from annotated_mt.translation.splitting import Hypothesis
    from annotated_mt.translation.translator import Translator

    def show(source: str, hypotheses: list[Hypothesis]) -> str:
        if format == "text":
            return hypotheses[0].text
        return json_line({"source": source, "hypotheses": [each._asdict() for each in hypotheses]})

    translator = Translator.load(
        models, engine=engine, device=device or "auto", precision=precision, report=terminal
    )
    found = translator._stream(lines, search, total, terminal)
    write_windows(output, ([show(*each) for each in window] for window in found))
